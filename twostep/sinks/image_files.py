"""The files written for each image: its annotated copy, its YOLO labels and its crops."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from twostep.base.crops import CropStyle, crop_windows
from twostep.base.detections import Detections
from twostep.base.files import safe_name, write_file
from twostep.base.images import Pixels, is_image_name, write_image
from twostep.base.labels import format_labels
from twostep.pipeline import Result
from twostep.sinks.drawing import annotate


@dataclass(frozen=True)
class Saving:
    pictures: bool = True
    labels: bool = False
    confidence: bool = False
    crops: bool = False


def distinct_stems(names: Sequence[str]) -> dict[str, str]:
    """Each name without its suffix, or with it where `1.jpg` and `1.png` would otherwise collide."""
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    while True:
        uses = Counter(stem.casefold() for stem in stems.values())
        clashing = [name for name, stem in stems.items() if uses[stem.casefold()] > 1 and stem != name]
        if not clashing:
            return stems
        stems |= {name: name for name in clashing}


class ImageFiles:
    """Writes under `folder`, mirroring the source tree. `save` may run on several threads."""

    def __init__(
        self, folder: Path, saving: Saving, images: Sequence[str], class_names: Sequence[str]
    ) -> None:
        self._folder, self._saving = folder, saving
        self._stems = distinct_stems(images) if saving.labels or saving.crops else {}
        write_file(folder / "classes.txt", "".join(f"{name}\n" for name in class_names))
        if saving.crops:
            self._remove_earlier_crops()

    def save(self, result: Result) -> Result:
        """Write one result's files, and let go of its pixels."""
        pixels, result.pixels = result.pixels, None
        if pixels is None or result.error:
            return result
        with result.timing("write"):
            if self._saving.labels:
                self._save_labels(self._stems[result.image], pixels, result.detections)
            if self._saving.crops:
                self._save_crops(self._stems[result.image], pixels, result.detections)
            if self._saving.pictures:
                name = result.image if is_image_name(Path(result.image).name) else f"{result.image}.jpg"
                write_image(self._folder / name, annotate(pixels, result.detections))
        return result

    def _save_labels(self, stem: str, pixels: Pixels, found: Detections) -> None:
        fractions = found.xyxy / np.array(pixels.shape[1::-1] * 2)
        rows = format_labels(found.class_id, fractions, found.confidence if self._saving.confidence else None)
        write_file(self._folder / "labels" / f"{stem}.txt", rows)

    def _save_crops(self, stem: str, pixels: Pixels, found: Detections) -> None:
        windows = crop_windows(found.xyxy, pixels.shape[1], pixels.shape[0], CropStyle(mode="stretch"))
        for row, (name, (x1, y1, x2, y2)) in enumerate(zip(found.class_name, windows, strict=True)):
            write_image(self._folder / "crops" / safe_name(name) / f"{stem}_{row}.jpg", pixels[y1:y2, x1:x2])

    def _remove_earlier_crops(self) -> None:
        """A rerun into the same folder may give a box another class, which must not leave it under both."""
        crops, stems = self._folder / "crops", set(self._stems.values())
        for path in crops.glob("*/**/*.jpg"):
            if re.sub(r"_\d+\.jpg$", "", "/".join(path.relative_to(crops).parts[1:])) in stems:
                path.unlink()
