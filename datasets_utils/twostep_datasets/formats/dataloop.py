"""Dataloop: a JSON file per item, with boxes as two opposite corners in pixels, and an angle if rotated."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasPath, Field

from twostep.base.schema import validated
from twostep_datasets.formats.records import Annotations, Box, Lenient, Record
from twostep_datasets.formats.source import Source


class _Point(Lenient):
    x: float
    y: float


class _Box(Lenient):
    label: str
    first: _Point = Field(validation_alias=AliasPath("coordinates", 0))
    second: _Point = Field(validation_alias=AliasPath("coordinates", 1))
    angle: Any = Field(default=None, validation_alias=AliasPath("coordinates", 2))


class _Item(Lenient):
    filename: str
    annotations: list[dict[str, Any]]
    width: float | None = Field(default=None, validation_alias=AliasPath("metadata", "system", "width"))
    height: float | None = Field(default=None, validation_alias=AliasPath("metadata", "system", "height"))


def files(source: Source) -> Iterator[Path]:
    for path in source.files(".json"):
        if isinstance(content := source.json(path), dict) and content.keys() >= {"filename", "annotations"}:
            yield path


def read(source: Source) -> Annotations:
    found = Annotations(names=source.listed_names())
    for path in files(source):
        item = validated(_Item, source.json(path), path)
        record = Record(
            path, item.filename, [], (item.width or 0, item.height or 0), source.split_of(path.parent)
        )
        for place, annotation in enumerate(item.annotations):
            if str(annotation.get("type")).strip().lower() != "box":
                found.left_out[f"annotations of the type '{annotation.get('type')}'"] += 1
            elif (box := validated(_Box, annotation, f"{path}: annotations: {place}")).angle:
                found.left_out["rotated boxes"] += 1
            else:
                (x1, x2), (y1, y2) = sorted((box.first.x, box.second.x)), sorted((box.first.y, box.second.y))
                record.boxes.append(Box(box.label, (x1, y1, x2, y2)))
        found.records.append(record)
    return found
