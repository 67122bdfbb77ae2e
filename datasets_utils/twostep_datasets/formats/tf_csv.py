"""The CSV of TensorFlow's object-detection tutorials: a row per box, with corners in pixels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from twostep.base.dataset_layout import CLASS_LIST
from twostep.base.files import FORMULA_SIGNS, write_csv, write_lines
from twostep_datasets.formats.photos import Photo
from twostep_datasets.formats.records import Annotations, Box, Record, numbers
from twostep_datasets.formats.source import Source
from twostep_datasets.formats.tables import table

_SIDES = ("xmin", "ymin", "xmax", "ymax")
COLUMNS = ("filename", "class", *_SIDES)


def files(source: Source) -> Iterator[Path]:
    return (path for path in source.files(".csv") if table(path, COLUMNS))


def read(source: Source) -> Annotations:
    found = Annotations(names=source.listed_names())
    for path in files(source):
        records: dict[str, Record] = {}
        for where, row in table(path, COLUMNS) or ():
            if (name := _as_typed(row["filename"])) not in records:
                width, height = numbers([row.get("width") or "0", row.get("height") or "0"], where)
                records[name] = Record(path, name, [], (width, height), source.split_of(path))
            if any(row[key] for key in ("class", *_SIDES)):  # otherwise an image without objects
                records[name].boxes.append(Box(_as_typed(row["class"]), numbers(map(row.get, _SIDES), where)))
        found.records += records.values()
    return found


def _as_typed(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running the text."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_SIGNS) else cell


def write(folder: Path, names: Sequence[str], photos: Iterator[Photo]) -> None:
    rows: dict[str, list[tuple[object, ...]]] = {}
    for photo in photos:
        photo.place_upright(folder / "images" / photo.split / photo.name)
        boxes = [(photo.name, *photo.size, names[class_id], *corners) for class_id, corners in photo.boxes(2)]
        rows.setdefault(photo.split, []).extend(boxes)
    for split, of_split in rows.items():
        write_csv(folder / f"{split}.csv", ("filename", "width", "height", "class", *_SIDES), of_split)
    write_lines(folder / CLASS_LIST, names)
