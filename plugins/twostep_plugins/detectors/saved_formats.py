"""Reading saved detections: `results.jsonl`, COCO results, or a folder of YOLO text files."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from twostep.base.dataset_layout import CLASS_LIST, find_label_files
from twostep.base.errors import TwostepError, listing
from twostep.base.files import read_lines, read_text
from twostep.base.images import MAX_PIXELS
from twostep.base.labels import read_rows
from twostep.base.run_files import RESULTS_FILE
from twostep.base.schema import validated

MAX_CLASSES = 100_000
# The ids of the COCO dataset's 80 classes.
_COCO_IDS = [number for number in range(1, 91) if number not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]

_Pixels = Annotated[float, Field(ge=-MAX_PIXELS, le=MAX_PIXELS)]
_Box = tuple[_Pixels, _Pixels, _Pixels, _Pixels]
_ClassId = Annotated[int, Field(ge=0, lt=MAX_CLASSES)]
_Confidence = Annotated[float, Field(ge=0, le=1)]


class Boxes(NamedTuple):
    xyxy: list[_Box]
    confidence: list[float]
    class_id: list[int]
    size: tuple[int, int] | None = None


class Saved(NamedTuple):
    images: dict[str, Boxes]
    names: tuple[str, ...]
    lists_every_image: bool = False
    in_fractions: bool = False


class _Detection(BaseModel):
    xyxy: _Box
    class_id: _ClassId
    confidence: _Confidence
    class_name: str | None = None


class _Record(BaseModel):
    image: str
    detections: list[_Detection]
    width: int | None = None
    height: int | None = None
    error: str | None = None
    frame: int | None = None


class _CocoResult(BaseModel):
    image_id: int | str
    category_id: _ClassId
    bbox: _Box
    score: _Confidence


def read_saved(path: Path) -> Saved:
    if (path / RESULTS_FILE).is_file():
        path /= RESULTS_FILE
    if path.is_dir():
        return _read_text_files(path)
    return _read_coco(path) if path.suffix.lower() == ".json" else _read_results(path)


def _read_results(path: Path) -> Saved:
    images: dict[str, Boxes] = {}
    seen: dict[int, str | None] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        record = validated(_Record, _parse_json(line, path, number), where := f"{path}, line {number}")
        if record.frame is not None:
            raise TwostepError(f"{where}: only results for still images can be played back, not a video's")
        if record.image in images:
            raise TwostepError(f"{where}: {record.image} is listed twice")
        if record.error is None:
            found = record.detections
            size = (record.width, record.height) if record.width and record.height else None
            images[record.image] = Boxes(
                [box.xyxy for box in found],
                [box.confidence for box in found],
                [box.class_id for box in found],
                size,
            )
            seen |= {box.class_id: box.class_name for box in found}
    if not images:
        raise TwostepError(f"{path}: holds no results")
    names = _listed_names(path) or tuple(seen.get(index) or name for index, name in enumerate(_numbers(seen)))
    for index, name in seen.items():
        if index >= len(names) or name not in (None, names[index]):
            raise TwostepError(f"{path}: has class {index} ({name}), which the class list beside it has not")
    return Saved(images, names, lists_every_image=True)


def _read_coco(path: Path) -> Saved:
    content = _parse_json(read_text(path), path, 1)
    if not isinstance(content, list):
        raise TwostepError(f"{path}: expected COCO results: a list of image_id, category_id, bbox and score")
    results = [
        validated(_CocoResult, item, f"{path}: result {number}") for number, item in enumerate(content, 1)
    ]
    used = {result.category_id for result in results}
    names = _listed_names(path) or _numbers(used)
    class_ids = {category: index for index, category in enumerate(_category_ids(path, used, len(names)))}
    images: dict[str, Boxes] = {}
    for result in results:
        x, y, width, height = result.bbox
        boxes = images.setdefault(str(result.image_id), Boxes([], [], []))
        boxes.xyxy.append((x, y, x + width, y + height))
        boxes.confidence.append(result.score)
        boxes.class_id.append(class_ids[result.category_id])
    return Saved(images, names)


def _category_ids(path: Path, used: set[int], count: int) -> Collection[int]:
    """Each class's category id: counted from 0, unless the ids in use rule that out."""
    numberings = [range(count), *([_COCO_IDS] if count == len(_COCO_IDS) else []), range(1, count + 1)]
    fitting = [ids for ids in numberings if used.issubset(ids)]
    if not fitting:
        raise TwostepError(f"{path}: its category ids ({listing(sorted(used))}) do not fit {count} classes")
    return fitting[0]


def _read_text_files(folder: Path) -> Saved:
    if (folder / "labels").is_dir():
        folder /= "labels"
    names = _listed_names(folder / CLASS_LIST) or _listed_names(folder.absolute())
    images = {}
    for file in sorted(find_label_files(folder)):
        rows = read_rows(file, len(names) or MAX_CLASSES)
        fields = [row.geometry.split() for row in rows]
        confidence = [float(values[4]) if len(values) == 5 else 1.0 for values in fields]
        name = file.relative_to(folder).as_posix().removesuffix(".txt")
        images[name] = Boxes([row.xyxy for row in rows], confidence, [row.class_id for row in rows])
    if not images:
        raise TwostepError(f"{folder}: holds neither results.jsonl nor YOLO text files")
    used = {index for boxes in images.values() for index in boxes.class_id}
    return Saved(images, names or _numbers(used), in_fractions=True)


def _listed_names(path: Path) -> tuple[str, ...]:
    """The names in the `.names` file of the same stem, or in the `classes.txt` beside it."""
    files = (path.parent / f"{path.stem}.names", path.parent / CLASS_LIST)
    return next((tuple(read_lines(file)) for file in files if file.is_file()), ())


def _numbers(used: Collection[int]) -> tuple[str, ...]:
    return tuple(map(str, range(max(used, default=0) + 1)))


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise TwostepError(f"{path}, line {first_line + error.lineno - 1}: not JSON: {error.msg}") from None
    except ValueError, RecursionError:
        raise TwostepError(
            f"{path}, line {first_line}: a number is too long, or it is nested too deeply"
        ) from None
