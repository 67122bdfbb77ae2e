"""The files to convert, and what a reader makes of them."""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from twostep.base.dataset import SPLIT_SPELLINGS, checked_names
from twostep.base.errors import TwostepError
from twostep.base.files import read_lines, read_text
from twostep_datasets.formats.finder import ImageFinder

NOT_BOXES = "annotations that are not boxes"
CROWDS = "crowd or group-of boxes"

_TITLE_ROWS = 10  # that may stand above a table's header


class Box(NamedTuple):
    name: str
    xyxy: Sequence[float]


@dataclass
class Record:
    """What `file` says of one image. `size` is the (width, height) that it claims, if any."""

    file: Path
    image: str
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None
    split: str | None = None
    in_fractions: bool = False
    path: Path | None = None
    """The image's file, once it is known."""


@dataclass
class Annotations:
    """`names` are the classes in the order that the files give, if they give one."""

    records: list[Record] = field(default_factory=list)
    names: Sequence[str] = ()
    left_out: Counter[str] = field(default_factory=Counter)


class Lenient(BaseModel):
    """The keys that we need of a JSON object; tools add many more."""

    model_config = ConfigDict(
        defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )


class Source:
    """A folder, or one annotation file, and the images that go with it."""

    def __init__(self, path: Path, images: Path | None = None) -> None:
        if not path.exists():
            raise TwostepError(f"{path}: no such file or folder")
        self.path = path.absolute()
        self.folder = self.path if path.is_dir() else self.path.parent
        beside = self.folder.parent if self.folder.name.lower() == "annotations" else self.folder
        self.image_folder = images.absolute() if images else beside
        self._json: dict[Path, Any] = {}

    @cached_property
    def images(self) -> ImageFinder:
        return ImageFinder(self.image_folder)

    @cached_property
    def _files(self) -> list[Path]:
        if self.path.is_file():
            return [self.path]
        start = len(self.path.parts)
        found = (
            path for path in self.path.rglob("*") if not any(part[0] == "." for part in path.parts[start:])
        )
        return sorted(found, key=str)

    def files(self, suffix: str) -> Iterator[Path]:
        return (path for path in self._files if path.suffix.lower() == suffix and not path.is_dir())

    def json(self, path: Path) -> Any:
        """Parsed once, however many formats ask."""
        if path not in self._json:
            try:
                self._json[path] = json.loads(read_text(path), object_pairs_hook=_json_object)
            except (ValueError, RecursionError) as error:
                raise TwostepError(f"{path}: not valid JSON: {str(error)[:200]}") from None
        return self._json[path]

    def listed_names(self) -> tuple[str, ...]:
        """The classes in a `classes.txt` at the top, for formats that have no list of their own."""
        path = self.folder / "classes.txt"
        return checked_names(read_lines(path), path) if path.is_file() else ()

    def split_of(self, path: Path) -> str | None:
        """The split that the nearest of a path's names speaks of, as `val2017` or `test_labels.csv` do."""
        top = self.folder if path.is_relative_to(self.folder) else self.image_folder
        for part in reversed(path.relative_to(top).parts):
            words = re.findall("[a-z]+", part.lower())
            if len(splits := {SPLIT_SPELLINGS[word] for word in words if word in SPLIT_SPELLINGS}) == 1:
                return splits.pop()
        return None


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError(f"the key '{Counter(key for key, _ in pairs).most_common(1)[0][0]}' is repeated")
    content.pop("segmentation", None)  # most of a COCO file's memory
    return content


def numbers(texts: Iterable[str | None], where: object) -> list[float]:
    values = []
    for text in texts:
        try:
            values.append(float(text or ""))
        except ValueError:
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise TwostepError(f"{where}: expected a number such as 12 or 12.5, not {(text or '')[:40]!r}")
    return values


def csv_rows(path: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """Line numbers and stripped cells, without empty rows. Read as a stream: such files reach gigabytes."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield reader.line_num, cells
        except UnicodeDecodeError:
            raise TwostepError(f"{path}: not UTF-8 text; save it as UTF-8") from None
        except csv.Error as error:
            raise TwostepError(f"{path}, line {reader.line_num}: {error}") from None


def table(path: Path, columns: Collection[str]) -> Iterator[tuple[str, dict[str, str]]] | None:
    """Each row's place and its cells by lower-case heading, or None if the file lacks one of `columns`."""
    for delimiter in ",;\t":
        rows = csv_rows(path, delimiter)
        for _, cells in islice(rows, _TITLE_ROWS + 1):
            if set(columns) <= set(header := [cell.lower() for cell in cells]):
                return _by_heading(path, header, rows)
    return None


def _by_heading(
    path: Path, header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[str, dict[str, str]]]:
    if repeated := [name for name, uses in Counter(header).items() if name and uses > 1]:
        raise TwostepError(f"{path}: two columns are named '{repeated[0]}'")
    for line, cells in rows:
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise TwostepError(f"{path}, line {line}: has {len(cells)} fields, and the header {len(header)}")
        yield f"{path}, line {line}", dict(zip(header, cells, strict=False))
