"""YOLO: a text file per image with boxes in fractions, and a `data.yaml`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from twostep.base.dataset import DATA_FILES, Dataset
from twostep.base.dataset_layout import CLASS_LIST
from twostep.base.labels import format_labels
from twostep_datasets.formats.photos import Photo
from twostep_datasets.formats.records import Annotations, Box, Record
from twostep_datasets.formats.source import Source
from twostep_datasets.inputs import image_of, read_entries
from twostep_datasets.output import YoloWriter


def files(source: Source) -> Iterator[Path]:
    if source.path.is_file():
        yield from (*source.files(".yaml"), *source.files(".yml"))
        return
    yield from filter(Path.is_file, (source.path / name for name in DATA_FILES))
    if any((folder / CLASS_LIST).is_file() for folder in (source.path, source.path / "labels")):
        yield from (path for path in source.files(".txt") if source.images.has(path.stem))


def read(source: Source) -> Annotations:
    dataset = Dataset.load(source.path)
    records = []
    for split, sample, rows in read_entries(dataset):
        boxes = [Box(dataset.names[row.class_id], row.xyxy) for row in rows]
        records.append(Record(sample.label, sample.name, boxes, None, split, True, image_of(sample)))
    return Annotations(records, dataset.names)


def write(folder: Path, names: Sequence[str], photos: Iterator[Photo]) -> None:
    writer = YoloWriter(folder)
    for photo in photos:
        writer.add(
            photo.split, photo.name, format_labels(photo.labels.class_id, photo.labels.xyxy), photo.image
        )
    writer.finish(names)
