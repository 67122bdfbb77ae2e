"""Apple's Create ML: a JSON list of images, with boxes as centre, width and height in pixels."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import AliasChoices, Field

from twostep.base.schema import validated
from twostep_datasets.formats.records import Annotations, Box, Lenient, Record
from twostep_datasets.formats.source import Source

_IMAGE_KEYS = "image", "imagefilename"
_ANNOTATION_KEYS = "annotations", "annotation"


class _Coordinates(Lenient):
    x: float
    y: float
    width: float
    height: float


class _Annotation(Lenient):
    label: str
    coordinates: _Coordinates


class _Image(Lenient):
    image: str = Field(validation_alias=AliasChoices(*_IMAGE_KEYS))
    annotations: list[_Annotation] = Field(validation_alias=AliasChoices(*_ANNOTATION_KEYS))


def files(source: Source) -> Iterator[Path]:
    for path in source.files(".json"):
        first = content[0] if isinstance(content := source.json(path), list) and content else None
        if isinstance(first, dict) and first.keys() & _IMAGE_KEYS and first.keys() & _ANNOTATION_KEYS:
            yield path


def read(source: Source) -> Annotations:
    found = Annotations(names=source.listed_names())
    for path in files(source):
        content = source.json(path)
        # A file that describes one image is named after that image, not after a split.
        split = source.split_of(path if len(content) > 1 else path.parent)
        for place, entry in enumerate(content):
            image = validated(_Image, entry, f"{path}: {place}")
            boxes = [Box(one.label, _corners(one.coordinates)) for one in image.annotations]
            found.records.append(Record(path, image.image, boxes, split=split))
    return found


def _corners(box: _Coordinates) -> tuple[float, ...]:
    return box.x - box.width / 2, box.y - box.height / 2, box.x + box.width / 2, box.y + box.height / 2
