"""An annotated image as the writers take it: found, measured, and with its boxes on the upright picture."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from twostep.base.boxes import Floats, area
from twostep.base.errors import ImageError
from twostep.base.images import MAX_PIXELS, encode_image, read_image, read_image_size
from twostep.base.labels import Labels
from twostep_datasets.formats.records import Record
from twostep_datasets.output import link

# For each EXIF orientation that swaps width and height: whether x and y then run backwards.
_REVERSED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}
_SAME_SHAPE = 0.02  # the most that resizing, with its rounding, changes the ratio of the sides
_SLACK = 1.001  # pixels by which tools differ over where an image ends


@dataclass(frozen=True)
class Photo:
    """`name` is unique within the split, even without its suffix."""

    split: str
    name: str
    image: Path
    size: tuple[int, int]
    labels: Labels

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0]

    def boxes(self, decimals: int) -> Iterable[tuple[int, list[float]]]:
        """Class ids and corners in pixels."""
        corners = (self.labels.xyxy * (self.size * 2)).round(decimals)
        return zip(self.labels.class_id.tolist(), corners.tolist(), strict=True)

    def place_upright(self, target: Path) -> None:
        """Link the image, or store it turned, since the other formats' readers mostly ignore EXIF."""
        target.parent.mkdir(parents=True, exist_ok=True)
        if orientation(self.image) == 1:
            link(self.image, target)
        else:
            target.write_bytes(encode_image(read_image(self.image), target.suffix))


def orientation(path: Path) -> int:
    with Image.open(path) as image:
        tag = image.getexif().get(ExifTags.Base.Orientation, 1)
    return tag if tag in range(1, 9) else 1


def measure(
    record: Record, image: Path, class_ids: dict[str, int]
) -> tuple[tuple[int, int], Labels, Counter[str]]:
    """The image's upright size, the record's boxes on it, and a count of what had to be mended."""
    size = read_image_size(image)
    xyxy: Floats = np.array([box.xyxy for box in record.boxes], np.float64).reshape(-1, 4)
    notes: Counter[str] = Counter()
    if (xyxy[:, 2:] < xyxy[:, :2]).any():
        raise ImageError(f"{record.file}: a box of '{record.image}' ends before it starts")
    if abs(xyxy).max(initial=0) > (2 if record.in_fractions else MAX_PIXELS):
        raise ImageError(f"{record.file}: a box of '{record.image}' lies far outside the image")
    if not record.in_fractions and len(xyxy):
        xyxy = _as_fractions(xyxy, record, image, size, notes)
    if (xyxy[:, :2] > 1).any() or (xyxy[:, 2:] < 0).any():
        raise ImageError(f"{record.file}: a box of '{record.image}' lies outside the image")
    inside = xyxy.clip(0, 1)
    kept = area(inside) > 0
    notes["boxes clipped to the image"] = int((abs(xyxy - inside) * (size * 2) > _SLACK).any(axis=1).sum())
    notes["boxes without area left out"] = int((~kept).sum())
    class_id = np.array([class_ids[box.name] for box in record.boxes], np.int64)
    return size, Labels(class_id[kept], inside[kept]), notes


def _as_fractions(
    xyxy: Floats, record: Record, image: Path, size: tuple[int, int], notes: Counter[str]
) -> Floats:
    if xyxy.max() <= 1 and (xyxy % 1).any():
        raise ImageError(f"{record.file}: the boxes of '{record.image}' are fractions, where pixels belong")
    drawn_on = record.size if record.size and min(record.size) >= 1 else size
    fractions = xyxy / (drawn_on * 2)
    if drawn_on == size:
        return fractions
    # Boxes that do not fit the claimed size show that the claim is wrong, and nothing says what is right.
    if fractions.max() <= 1 + _SLACK / min(drawn_on):
        if drawn_on == size[::-1] and (reverse := _REVERSED.get(orientation(image))):
            notes["images whose boxes were turned upright by EXIF"] = 1
            swapped = fractions[:, [1, 0, 3, 2]]
            return np.where(reverse * 2, 1 - swapped[:, [2, 3, 0, 1]], swapped)
        if abs(drawn_on[0] / drawn_on[1] * size[1] / size[0] - 1) <= _SAME_SHAPE:
            notes["images resized since labelling, whose boxes were scaled"] = 1
            return fractions
    raise ImageError(
        f"{record.file}: gives {drawn_on[0]:g}×{drawn_on[1]:g} as the size of {image}, "
        f"which is {size[0]}×{size[1]}"
    )


def unused(stem: str, taken: set[str]) -> str:
    """`stem`, with a number if it is taken; it is taken from then on, in any case of letters."""
    name = stem
    while name.casefold() in taken:
        name = f"{name}_{len(taken)}"
    taken.add(name.casefold())
    return name
