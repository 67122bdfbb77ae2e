"""CUB-200-2011: text files of `id value` lines, with boxes as left, top, width and height in pixels."""

from collections.abc import Iterator
from pathlib import Path

from twostep.base.errors import TwostepError
from twostep.base.files import read_lines
from twostep_datasets.formats.records import Annotations, Box, Record, numbers
from twostep_datasets.formats.source import Source

_SPLITS = {"1": "train", "0": "test"}


def files(source: Source) -> Iterator[Path]:
    found = (path for path in source.files(".txt") if path.name == "bounding_boxes.txt")
    return (path for path in found if path.with_name("images.txt").is_file())


class _ById(dict[str, str]):
    """One file's values; it is empty if the file is absent, and names the file if an id is."""

    def __init__(self, path: Path) -> None:
        self._path, self.exists = path, path.is_file()
        for line in read_lines(path) if self.exists else ():
            key, *value = line.split(maxsplit=1)
            if key in self or not value:
                raise TwostepError(f"{path}: expected one line of 'id value' for the id {key[:40]}")
            self[key] = value[0]

    def __missing__(self, key: str) -> str:
        raise TwostepError(f"{self._path}: has no line for the id {key}")


def read(source: Source) -> Annotations:
    found = Annotations()
    for path in files(source):
        images, classes, labels, splits = (
            _ById(path.with_name(f"{name}.txt"))
            for name in ("images", "classes", "image_class_labels", "train_test_split")
        )
        boxes = _ById(path)
        for key in images | boxes:
            if len(box := numbers(boxes[key].split(), f"{path}, id {key}")) != 4:
                raise TwostepError(f"{path}, id {key}: expected 'id x y width height'")
            if splits.exists and splits[key] not in _SPLITS:
                raise TwostepError(f"{path.with_name('train_test_split.txt')}, id {key}: expected 1 or 0")
            x, y, width, height = box
            # Many copies lack the file of labels; the folders are named after the classes.
            name = classes[labels[key]] if labels.exists else Path(images[key]).parent.name
            split = _SPLITS[splits[key]] if splits.exists else None
            found.records.append(
                Record(path, images[key], [Box(name, (x, y, x + width, y + height))], split=split)
            )
        found.names = list(dict.fromkeys([*found.names, *classes.values()]))
    return found
