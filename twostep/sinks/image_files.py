"""The files written for each image: its annotated copy, its YOLO labels and its crops."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from errno import ENAMETOOLONG
from pathlib import Path, PurePosixPath

from twostep.base.crops import CropStyle, crop_windows
from twostep.base.detections import Detections
from twostep.base.errors import ImageError, TwostepError
from twostep.base.files import safe_name, write_file, write_lines
from twostep.base.image_names import IMAGE_SUFFIXES
from twostep.base.images import Pixels, write_image
from twostep.base.labels import format_labels
from twostep.pipeline import Result
from twostep.sinks.drawing import annotate


@dataclass(frozen=True)
class Saving:
    pictures: bool = True
    labels: bool = False
    confidence: bool = False
    crops: bool = False
    on_screen: bool = False

    @property
    def takes_time(self) -> bool:
        return self.pictures or self.labels or self.crops or self.on_screen


def distinct_stems(names: Sequence[str]) -> dict[str, str]:
    """Each name without its suffix, or with it where `1.jpg` and `1.png` would otherwise collide."""
    stems = {name: _stem(name) for name in names}
    while True:
        uses = Counter(stem.casefold() for stem in stems.values())
        clashing = [name for name, stem in stems.items() if uses[stem.casefold()] > 1 and stem != name]
        if not clashing:
            return stems
        stems |= {name: name for name in clashing}


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def label_text(found: Detections, size: tuple[int, ...], with_confidence: bool) -> str:
    """The YOLO label file of an image of this (width, height)."""
    return format_labels(
        found.class_id, found.xyxy / (size * 2), found.confidence if with_confidence else None
    )


class ImageFiles:
    """Writes under `folder`, mirroring the source tree. `save` may run on several threads."""

    def __init__(self, folder: Path, saving: Saving, images: Sequence[str]) -> None:
        self.folder, self.saving = folder, saving
        stems = distinct_stems(images) if saving.labels or saving.crops else {}
        self._keep_suffix = {name for name, stem in stems.items() if stem == name}

    def prepare(self, class_names: Sequence[str], to_do: Collection[str]) -> None:
        # Not only for labels: saved results need the whole list to stand in for their detector.
        write_lines(self.folder / "classes.txt", class_names)
        if self.saving.crops:
            self._remove_earlier_crops(to_do)

    def save(self, result: Result) -> Result:
        """Write one result's files. Its pixels become the annotated ones, or None if those are not needed."""
        pixels, result.pixels = result.pixels, None
        if pixels is None or result.error:
            return result
        try:
            with result.timing("write"):
                self._save(result, pixels)
        except TwostepError as error:
            # A full disk ends the job; what concerns only this image does not.
            if not isinstance(error, ImageError) and getattr(error.__cause__, "errno", 0) != ENAMETOOLONG:
                raise
            result.fail(f"{result.image}: {error}")
        return result

    def _save(self, result: Result, pixels: Pixels) -> None:
        stem = f"{_video_name(result)}/{result.frame:06}" if result.moment else self._stem(result.image)
        if self.saving.labels:
            rows = label_text(result.detections, pixels.shape[1::-1], self.saving.confidence)
            write_file(self.folder / "labels" / f"{stem}.txt", rows)
        if self.saving.crops:
            self._save_crops(stem, pixels, result.detections)
        if self.saving.pictures or self.saving.on_screen:
            result.pixels = annotate(pixels, result.detections)
        if self.saving.pictures and result.pixels is not None and not result.moment:
            keeps_format = PurePosixPath(result.image).suffix.lower() in IMAGE_SUFFIXES - {".gif"}
            write_image(
                self.folder / (result.image if keeps_format else f"{result.image}.jpg"), result.pixels
            )

    def video_path(self, result: Result) -> Path:
        name = _video_name(result)
        return self.folder / (name if name.lower().endswith(".mp4") else f"{name}.mp4")

    def _stem(self, name: str) -> str:
        return name if name in self._keep_suffix else _stem(name)

    def _save_crops(self, stem: str, pixels: Pixels, found: Detections) -> None:
        windows = crop_windows(found.xyxy, pixels.shape[1], pixels.shape[0], CropStyle(mode="stretch"))
        for row, (name, (x1, y1, x2, y2)) in enumerate(zip(found.class_name, windows, strict=True)):
            write_image(self.folder / "crops" / safe_name(name) / f"{stem}_{row}.jpg", pixels[y1:y2, x1:x2])

    def _remove_earlier_crops(self, names: Collection[str]) -> None:
        """A rerun into the same folder may give a box another class, which must not leave it under both."""
        crops, stems, videos = self.folder / "crops", set(map(self._stem, names)), set(names)
        for path in crops.glob("*/**/*.jpg"):
            stem = re.sub(r"_\d+\.jpg$", "", "/".join(path.relative_to(crops).parts[1:]))
            if stem in stems or stem.rpartition("/")[0] in videos:
                path.unlink()


def _video_name(result: Result) -> str:
    is_address = result.moment and result.moment.live
    return re.sub(r"\W+", "_", result.image)[:100] if is_address else result.image
