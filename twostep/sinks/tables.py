"""A run's results again as COCO JSON and as CSV, written a record at a time."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from twostep.base.files import replacing, write_csv
from twostep.base.run_files import COCO_FILE, CSV_FILE
from twostep.sinks.results_file import read_records

_IMAGE_COLUMNS = ("image", "frame", "width", "height")
_BOX_COLUMNS = ("class_id", "class_name", "confidence", "detector_class", "detector_confidence", "track_id")


def write_table(results: Path) -> None:
    """A row for each box. An image with no boxes, or one that failed, has a row too."""
    rows = (
        [*map(record.get, _IMAGE_COLUMNS), *box["xyxy"], *map(box.get, _BOX_COLUMNS), record["error"]]
        for record, _ in read_records(results)
        for box in record["detections"] or [{"xyxy": [None] * 4}]
    )
    write_csv(
        results.with_name(CSV_FILE), [*_IMAGE_COLUMNS, "x1", "y1", "x2", "y2", *_BOX_COLUMNS, "error"], rows
    )


def write_coco(results: Path, names: Sequence[str]) -> None:
    """A COCO dataset whose annotations have scores. An image's id is its line in `results.jsonl`."""
    sections = {
        "categories": ({"id": index, "name": name} for index, name in enumerate(names)),
        "images": _images(results),
        "annotations": ({"id": number} | box for number, box in enumerate(_boxes(results), 1)),
    }
    with replacing(results.with_name(COCO_FILE)) as partial, partial.open("w", encoding="ascii") as file:
        file.write('{"info": {"description": "Model-labelled by twostep"}')
        for key, items in sections.items():
            file.write(f',\n"{key}": [')
            file.writelines(f"{',' if place else ''}\n{json.dumps(item)}" for place, item in enumerate(items))
            file.write("]")
        file.write("}\n")


def _images(results: Path) -> Iterator[dict[str, Any]]:
    for line, (record, _) in enumerate(read_records(results), 1):
        if record["error"] is None:
            sizes = {key: record[key] for key in ("frame", "width", "height") if key in record}
            yield {"id": line, "file_name": record["image"]} | sizes


def _boxes(results: Path) -> Iterator[dict[str, Any]]:
    for line, (record, _) in enumerate(read_records(results), 1):
        for box in record["detections"]:
            x1, y1, x2, y2 = box["xyxy"]
            width, height = round(x2 - x1, 2), round(y2 - y1, 2)
            yield {
                "image_id": line,
                "category_id": box["class_id"],
                "bbox": [x1, y1, width, height],
                "area": round(width * height, 2),
                "iscrowd": 0,
                "score": box["confidence"],
            } | ({"track_id": box["track_id"]} if "track_id" in box else {})
