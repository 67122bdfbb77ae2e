"""A text file per image, named after it, with rows of `class x1 y1 x2 y2` in pixels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from twostep.base.errors import TwostepError
from twostep.base.files import read_text
from twostep.base.labels import OVERSHOOT, split_row
from twostep_datasets.formats.records import Annotations, Box, Record, numbers
from twostep_datasets.formats.source import Source

_MAX_ID = 100_000


def _candidates(source: Source) -> Iterator[Path]:
    return (path for path in source.files(".txt") if source.images.has(path.stem))


def _rows(path: Path) -> Iterator[tuple[str, Box]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if any(fields := split_row(line)):
            where = f"{path}, line {number}"
            # A name may have spaces, but a number among its words could as well be a further column.
            if len(fields) < 5 or any(word.replace(".", "").isdecimal() for word in fields[1:-4]):
                raise TwostepError(
                    f"{where}: expected 'class x1 y1 x2 y2', not {len(fields)} fields; "
                    "part them by commas if a name holds a number"
                )
            yield where, Box(" ".join(fields[:-4]), numbers(fields[-4:], where))


def files(source: Source) -> Iterator[Path]:
    """The first file with rows decides: they are corners if they are in pixels, as YOLO's never are."""
    for path in _candidates(source):
        if rows := [fields for line in read_text(path).splitlines() if len(fields := split_row(line)) >= 5]:
            if any(
                field.replace(".", "", 1).isdecimal() and float(field) > 1 + OVERSHOOT
                for field in rows[0][-4:]
            ):
                yield path
            return


def read(source: Source) -> Annotations:
    names = source.listed_names()
    found = Annotations(names=names)
    for path in _candidates(source):
        image = path.relative_to(source.folder).with_suffix("").as_posix()
        record = Record(path, image, split=source.split_of(path.parent))
        for where, (name, (x1, y1, x2, y2)) in _rows(path):
            if x2 < x1 or y2 < y1:
                raise TwostepError(f"{where}: the box ends before it starts; expected 'class x1 y1 x2 y2'")
            record.boxes.append(Box(_class_name(name, names, where), (x1, y1, x2, y2)))
        found.records.append(record)
    used = {box.name for record in found.records for box in record.boxes}
    if not names and all(name.isdecimal() and int(name) < _MAX_ID for name in used):
        found.names = [
            str(index) for index in range(max(map(int, used), default=-1) + 1)
        ]  # ids stay as they are
    return found


def _class_name(text: str, names: Sequence[str], where: str) -> str:
    number = text.removesuffix(".0")
    if text in names or not (number.isdecimal() and len(number) < 10):
        return text
    if names and int(number) >= len(names):
        raise TwostepError(f"{where}: unknown class {text}; classes.txt has ids from 0 to {len(names) - 1}")
    return names[int(number)] if names else str(int(number))
