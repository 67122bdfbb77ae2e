"""COCO: a JSON file per split, with boxes as left, top, width and height in pixels."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from twostep.base.errors import TwostepError
from twostep.base.files import write_file
from twostep.base.schema import validated
from twostep_datasets.formats.photos import Photo
from twostep_datasets.formats.records import CROWDS, NOT_BOXES, Annotations, Box, Lenient, Record
from twostep_datasets.formats.source import Source


class _Image(Lenient):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(Lenient):
    id: int
    name: str
    supercategory: str | None = None


class _Annotation(Lenient):
    image_id: str
    category_id: int
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    iscrowd: bool | None = False


class _File(Lenient):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def files(source: Source) -> Iterator[Path]:
    for path in source.files(".json"):
        if isinstance(content := source.json(path), dict) and content.keys() >= _File.model_fields.keys():
            yield path


def read(source: Source) -> Annotations:
    found = Annotations()
    for path in files(source):
        content = validated(_File, source.json(path), path)
        split = source.split_of(path)
        records = {
            image.id: Record(path, image.file_name, [], (image.width or 0, image.height or 0), split)
            for image in content.images
        }
        names = {category.id: category.name for category in content.categories}
        if len(records) < len(content.images) or len(names) < len(content.categories):
            raise TwostepError(f"{path}: two images, or two categories, have the same id")
        for place, one in enumerate(content.annotations):
            if one.image_id not in records or one.category_id not in names:
                key = "image_id" if one.category_id in names else "category_id"
                raise TwostepError(f"{path}: annotations: {place}: unknown {key} {getattr(one, key)}")
            if one.iscrowd or not one.bbox:
                found.left_out[CROWDS if one.iscrowd else NOT_BOXES] += 1
                continue
            x, y, width, height = one.bbox
            records[one.image_id].boxes.append(Box(names[one.category_id], (x, y, x + width, y + height)))
        found.records += records.values()
        found.names = list(dict.fromkeys([*found.names, *_class_names(content)]))
    return found


def _class_names(content: _File) -> list[str]:
    """In the order of their ids, without the unused parent of all classes that Roboflow lists first."""
    used = {one.category_id for one in content.annotations}
    parents = {category.supercategory for category in content.categories}
    return [
        category.name
        for category in sorted(content.categories, key=lambda category: category.id)
        if category.id in used or not (category.supercategory == "none" and category.name in parents)
    ]


def write(folder: Path, names: Sequence[str], photos: Iterator[Photo]) -> None:
    categories = [{"id": index, "name": name} for index, name in enumerate(names, 1)]
    splits: dict[str, tuple[list[Any], list[Any]]] = {}
    for image_id, photo in enumerate(photos, 1):
        photo.place_upright(folder / "images" / photo.split / photo.name)
        images, annotations = splits.setdefault(photo.split, ([], []))
        images.append(
            {"id": image_id, "file_name": photo.name, "width": photo.size[0], "height": photo.size[1]}
        )
        for class_id, (x1, y1, x2, y2) in photo.boxes(2):
            width, height = round(x2 - x1, 2), round(y2 - y1, 2)
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": class_id + 1}
            shape = {"bbox": [x1, y1, width, height], "area": round(width * height, 2), "iscrowd": 0}
            annotations.append(ids | shape)
    for split, (images, annotations) in splits.items():
        content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
        write_file(folder / "annotations" / f"instances_{split}.json", json.dumps(content))
