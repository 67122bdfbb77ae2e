"""YOLO label files: a row per object, as `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...`, in fractions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from twostep.base.boxes import Floats, Indices, to_centres
from twostep.base.errors import TwostepError
from twostep.base.files import read_text

OVERSHOOT = 0.1  # labelling tools stray this far outside the image; any further and the unit is wrong
_ROUNDING = 1e-5


class Row(NamedTuple):
    """One object, with the text that follows its class, so that it can be written again unchanged."""

    line: int
    class_id: int
    xyxy: tuple[float, float, float, float]
    geometry: str


@dataclass(frozen=True, eq=False)
class Labels:
    """The objects of one image. `xyxy` is in fractions of the upright image; `clipped` boxes stuck out."""

    class_id: Indices
    xyxy: Floats
    clipped: int = 0

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> Self:
        xyxy = np.array([row.xyxy for row in rows], np.float64).reshape(-1, 4)
        inside = xyxy.clip(0.0, 1.0)
        clipped = int(np.count_nonzero((abs(xyxy - inside) > _ROUNDING).any(axis=1)))
        return cls(np.array([row.class_id for row in rows], np.int64), inside, clipped)

    def __len__(self) -> int:
        return len(self.class_id)

    def in_pixels(self, width: int, height: int) -> Floats:
        return (self.xyxy * (width, height, width, height)).astype(np.float32)


def read_labels(path: Path, class_count: int) -> Labels:
    """An image's objects; a polygon gives its bounds, and a missing file has none."""
    return Labels.from_rows(read_rows(path, class_count))


def read_rows(path: Path, class_count: int) -> list[Row]:
    rows = []
    for number, line in enumerate(_text_of(path).splitlines(), 1):
        if any(fields := split_row(line)):
            try:
                rows.append(Row(number, *_parse(fields, class_count), " ".join(fields[1:])))
            except ValueError as error:
                raise TwostepError(f"{path}, line {number}: {error}") from None
    return rows


def _text_of(path: Path) -> str:
    try:
        with path.open("rb", buffering=0) as file:  # a text stream would take longer than the parsing
            return file.read().decode("utf-8-sig")
    except OSError, UnicodeDecodeError:
        # `read_text` words the cause. A broken link is a lost file, not an image without objects.
        return read_text(path) if path.exists() or path.is_symlink() else ""


def split_row(line: str) -> list[str]:
    """By commas or by spaces, never both, so that decimal commas are not taken for further fields."""
    return [field.strip() for field in line.split(",")] if "," in line else line.split()


def _parse(fields: list[str], class_count: int) -> tuple[int, tuple[float, float, float, float]]:
    try:
        class_id, *values = map(float, fields)
    except ValueError:
        found = " | ".join(fields)[:80]
        raise ValueError(f"expected numbers with decimal points, 'class cx cy w h', not {found!r}") from None
    if len(values) < 4 or (len(values) > 5 and len(values) % 2):
        raise ValueError(f"expected 'class cx cy w h' or a polygon, not {len(fields)} fields")
    if not (class_id.is_integer() and 0 <= class_id < class_count):
        raise ValueError(f"unknown class {fields[0]}; the dataset's ids run from 0 to {class_count - 1}")
    if len(values) == 5 and not 0 <= values.pop() <= 1:
        raise ValueError(f"the sixth field, {fields[5]}, is not a confidence from 0 to 1")
    for value in values:
        if not -OVERSHOOT <= value <= 1 + OVERSHOOT:
            raise ValueError(
                f"{value:g} is not a fraction of the image from 0 to 1; "
                "'twostep data convert' reads rows of 'class x1 y1 x2 y2' in pixels"
            )
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return int(class_id), (min(xs), min(ys), max(xs), max(ys))
    x, y, width, height = values
    if width < 0 or height < 0:
        raise ValueError("the width or height is negative")
    return int(class_id), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def format_labels(class_id: Indices, xyxy_fractions: Floats, confidence: Floats | None = None) -> str:
    """The text of a label file, with a sixth column if `confidence` is given."""
    columns: list[Any] = [to_centres(np.asarray(xyxy_fractions, np.float64))]
    if confidence is not None:
        columns.append(confidence)
    rows = zip(np.asarray(class_id).tolist(), np.column_stack(columns).tolist(), strict=True)
    return "".join(f"{index} {' '.join(f'{value:.6f}' for value in values)}\n" for index, values in rows)
