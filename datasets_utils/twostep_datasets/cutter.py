"""Writing the crops of one split, on every core."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from twostep.base.boxes import Floats
from twostep.base.crops import CropStyle, cut_crops
from twostep.base.dataset import Sample
from twostep.base.errors import ImageError
from twostep.base.files import safe_name
from twostep.base.images import Pixels, encode_image, read_image
from twostep.base.labels import Labels
from twostep.base.parallel import ordered_map
from twostep_datasets.cuts import Cut, jittered_cuts, labelled_cuts, mined_cuts, patch_cuts
from twostep_datasets.inputs import image_of

if TYPE_CHECKING:
    from twostep.pipeline import Pipeline, Result

MANIFEST = (
    "file",
    "split",
    "class",
    "image",
    "box",
    "origin",
    "mirrored",
    "x1",
    "y1",
    "x2",
    "y2",
    "confidence",
)


@dataclass(frozen=True)
class Cutter:
    root: Path
    split: str
    labels: dict[int, str]
    size: tuple[int, int]
    style: CropStyle
    copies: Floats
    flip: bool
    patches: int
    patch_sizes: Floats
    seed: int

    def cut_all(
        self, pairs: list[tuple[Sample, Labels]], detector: Pipeline | None
    ) -> Iterator[list[Sequence[Any]] | ImageError]:
        """Each image's manifest rows, or why it has none."""
        paths = [image_of(sample) for sample, _ in pairs]
        folders = [self.root / self.split / safe_name(name) for name in self.labels.values()]
        for folder in folders:
            folder.mkdir(parents=True)  # fails where the disk would mix up `Car` and `car`
        results = detector.stream(paths) if detector else repeat(None, len(pairs))
        jobs = enumerate(zip(pairs, results, strict=True))
        yield from ordered_map(lambda job: self._cut(job[0], *job[1][0], job[1][1]), jobs)
        for folder in (*folders, self.root / self.split):
            if not any(folder.iterdir()):
                folder.rmdir()

    def _cut(
        self, number: int, sample: Sample, objects: Labels, result: Result | None
    ) -> list[Sequence[Any]] | ImageError:
        if result and result.error:
            return ImageError(result.error)
        if not (result or self.patches or self.labels.keys() & objects.class_id.tolist()):
            return []
        try:
            pixels = (
                read_image(image_of(sample)) if result is None or result.pixels is None else result.pixels
            )
        except ImageError as error:
            return error
        image_size = pixels.shape[1], pixels.shape[0]
        boxes = objects.in_pixels(*image_size), objects.class_id
        rng = np.random.default_rng([self.seed, number, *self.split.encode()])
        cuts = mined_cuts(result.detections, *boxes) if result else labelled_cuts(*boxes)
        if self.copies.any():
            cuts += jittered_cuts(*boxes, self.copies, image_size, rng)
        if self.patches:
            cuts += patch_cuts(boxes[0], self.patch_sizes, self.patches, image_size, self.style, rng)
        # The number keeps `a/1.jpg`, `b/1.jpg` and `1.png` apart.
        stem = f"{number:06d}_{safe_name(Path(sample.name).stem)[:48]}"
        return list(
            self._save(pixels, [cut for cut in cuts if cut.class_id in self.labels], stem, sample.name)
        )

    def _save(self, pixels: Pixels, cuts: list[Cut], stem: str, image: str) -> Iterator[Sequence[Any]]:
        for index, cut in enumerate(cuts):
            name = self.labels[cut.class_id]
            (patch,) = cut_crops(pixels, cut.xyxy[None], self.size, self.style)
            confidence = cut.confidence and round(cut.confidence, 4)
            for mirrored in range(1 + self.flip):
                file = f"{self.split}/{safe_name(name)}/{stem}_{index}{'m' * mirrored}.png"
                (self.root / file).write_bytes(encode_image(patch[:, ::-1] if mirrored else patch, ".png"))
                yield file, self.split, name, image, cut.box, cut.origin, mirrored, *cut.xyxy, confidence
