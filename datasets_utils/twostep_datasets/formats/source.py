"""The files to convert."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from twostep.base.dataset import checked_names
from twostep.base.dataset_layout import CLASS_LIST, SPLIT_SPELLINGS
from twostep.base.errors import TwostepError
from twostep.base.files import read_lines, read_text
from twostep_datasets.formats.finder import ImageFinder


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
        path = self.folder / CLASS_LIST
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
