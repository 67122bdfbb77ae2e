"""Cutting a classifier's training set out of a detection dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from twostep.base.boxes import Floats, to_centres
from twostep.base.crops import CropStyle, cut_crops
from twostep.base.dataset import SPLIT_SPELLINGS, Dataset, Sample
from twostep.base.errors import ImageError
from twostep.base.files import safe_name, write_csv
from twostep.base.images import Pixels, encode_image, read_image
from twostep.base.labels import Labels
from twostep.base.parallel import ordered_map
from twostep.base.yamlfile import write_yaml
from twostep_datasets.cuts import BACKGROUND, Cut, jittered_cuts, labelled_cuts, mined_cuts, patch_cuts
from twostep_datasets.inputs import (
    Data,
    Location,
    Progress,
    class_id,
    class_ids,
    every_split,
    image_of,
    quietly,
    require,
)
from twostep_datasets.output import building

if TYPE_CHECKING:
    from twostep.pipeline import Pipeline, Result

BACKGROUND_NAME = "background"
MAX_SIDE = 4096
MAX_BALANCE_FACTOR = 10  # further copies of the same few objects teach nothing new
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
_PLAIN = CropStyle()


@dataclass
class CropReport:
    """Crops written by split and label, and a message for each image that could not be read."""

    labels: list[str]
    counts: dict[str, Counter[str]]
    failures: list[str] = field(default_factory=list)


def crop(
    data: Data,
    out: Location,
    *,
    classes: Iterable[str | int] | None = None,
    splits: Iterable[str] | None = None,
    size: tuple[int, int] = (96, 96),
    style: CropStyle = _PLAIN,
    copies: int = 0,
    factors: Mapping[str, float] | Literal["balance"] | None = None,
    flip: bool = False,
    background: int = 0,
    weights: Location | None = None,
    img_size: int | None = None,
    conf_thres: float = 0.05,
    seed: int = 0,
    progress: Progress = quietly,
) -> CropReport:
    """Write `out/SPLIT/CLASS/*.png`, `manifest.csv` and `crops.yml`: a crop for each labelled box.

    With `weights`, that detector's boxes are cropped instead, its false positives as background.
    `background` adds that many patches an image that touch no object. Only `train` is augmented: `copies`
    jittered copies of each labelled box, a class's crops multiplied by its factor, and with `flip` a
    mirror image of every crop.
    """
    dataset = Dataset.load(data)
    require(
        0 < min(size) <= max(size) <= MAX_SIDE,
        f"the crop size must be from 1 to {MAX_SIDE}, not {size[0]}×{size[1]}",
    )
    require(min(copies, background, seed) >= 0, "copies, background and seed cannot be negative")
    labels = {index: dataset.names[index] for index in class_ids(classes, dataset.names)}
    if background or weights:
        clash = (
            f"{dataset.root}: a class is named '{BACKGROUND_NAME}', as the crops without an object would be"
        )
        require(BACKGROUND_NAME not in labels.values(), clash)
        labels[BACKGROUND] = BACKGROUND_NAME
    chosen = [SPLIT_SPELLINGS.get(split, split) for split in splits or every_split(dataset)]
    report = CropReport([], {split: Counter() for split in chosen})

    def manifest_rows(folder: Path, detector: "Pipeline | None") -> Iterator[Sequence[Any]]:
        for split, counts in report.counts.items():
            pairs = dataset.labelled(split)
            train = split == "train"
            extra = (_factors(factors, dataset.names, pairs, labels) * (1 + copies) - 1) * train
            sizes = to_centres(np.concatenate([objects.xyxy for _, objects in pairs]))[:, 2:]
            cutter = _Cutter(
                folder, split, labels, size, style, extra, flip and train, background, sizes, seed
            )
            for rows in progress(cutter.cut_all(pairs, detector), f"Cropping {split}", len(pairs)):
                if isinstance(rows, ImageError):
                    report.failures.append(str(rows))
                else:
                    counts.update(row[MANIFEST.index("class")] for row in rows)
                    yield from rows

    with building(out, dataset) as folder:
        detector = _detector(weights, img_size, conf_thres) if weights else None
        write_csv(folder / "manifest.csv", MANIFEST, manifest_rows(folder, detector))
        total = sum(report.counts.values(), Counter())
        require(
            bool(total), next(iter(report.failures), f"{dataset.root}: no boxes of these classes to crop")
        )
        report.labels = [name for index, name in labels.items() if index != BACKGROUND or total[name]]
        settings = {"input_size": list(size), "crop": style.model_dump(), "mirrored": flip}
        write_yaml(folder / "crops.yml", {"format": 1, "labels": report.labels, **settings})
    return report


def _detector(weights: Location, img_size: int | None, conf_thres: float) -> "Pipeline":
    from twostep.pipeline import Pipeline

    return Pipeline.load(weights, False, img_size=img_size, conf_thres=conf_thres, agnostic_nms=True)


def _factors(
    given: Mapping[str, float] | Literal["balance"] | None,
    names: Sequence[str],
    pairs: list[tuple[Sample, Labels]],
    labels: Iterable[int],
) -> Floats:
    """How many times over each class is cropped."""
    if given == "balance":
        counts = np.bincount(np.concatenate([objects.class_id for _, objects in pairs]), minlength=len(names))
        largest = max(counts[index] for index in labels if index != BACKGROUND)
        return (largest / np.maximum(counts, 1)).clip(1, MAX_BALANCE_FACTOR)
    factors = np.ones(len(names))
    for name, factor in (given or {}).items():
        require(1 <= factor <= 1000, f"the factor of '{name}' must be from 1 to 1000, not {factor:g}")
        factors[class_id(name, names)] = factor
    return factors


@dataclass(frozen=True)
class _Cutter:
    """Writes the crops of one split."""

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
        self, pairs: list[tuple[Sample, Labels]], detector: "Pipeline | None"
    ) -> Iterator[list[Sequence[Any]] | ImageError]:
        """Each image's manifest rows, or why it has none."""
        paths = [image_of(sample) for sample, _ in pairs]
        folders = [self.root / self.split / safe_name(name) for name in self.labels.values()]
        for folder in folders:
            folder.mkdir(parents=True)  # fails where the disk would mix up `Car` and `car`
        results = detector.stream(paths) if detector else repeat(None, len(pairs))
        jobs = enumerate(zip(pairs, results, strict=True))
        yield from ordered_map(lambda job: self._cut(job[0], *job[1][0], job[1][1]), jobs)
        for folder in folders:
            if not any(folder.iterdir()):
                folder.rmdir()

    def _cut(
        self, number: int, sample: Sample, objects: Labels, result: "Result | None"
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
