"""A larger dataset: altered copies of the training photos, made with the trainer's own transforms."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twostep.base import transforms as change
from twostep.base.dataset import Dataset
from twostep.base.errors import ImageError, suggestion
from twostep.base.images import Pixels, encode_image, read_image
from twostep.base.labels import Labels, format_labels
from twostep.base.parallel import ordered_map
from twostep.base.progress import Progress, quietly
from twostep_datasets.inputs import Data, Entry, Location, image_of, read_entries, require
from twostep_datasets.output import YoloWriter, building, format_rows

TRANSFORMS = ("brightness", "contrast", "equalise", "blur", "perspective")

_LEVEL_RANGE = 0.7, 1.3
_BLUR_RANGE = 0.001, 0.003  # sigma, as a share of the longer side
_OCCASIONALLY = 0.25  # how often a copy is equalised or blurred, where it has other ways to differ
_WARP = {"degrees": 8.0, "scale": 0.2, "translate": 0.08, "shear": 3.0, "perspective": 0.08}
_PLAIN = "plain"


class _Version(NamedTuple):
    labels: str
    image: Path | bytes
    edges: bytes | None


@dataclass
class Augmented:
    """Images written by split, and a message for each that could not be read."""

    images: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)


def augment(
    data: Data,
    out: Location,
    *,
    copies: int = 2,
    transforms: Collection[str] | None = None,
    flip: bool = False,
    gradient: bool = False,
    seed: int = 0,
    progress: Progress = quietly,
) -> Augmented:
    """Write the dataset with `copies` altered copies of each training photo, half of them mirrored if `flip`.

    `gradient` turns every image of every split into its gradient magnitude, for other tools to read.
    The photos go to `out/plain`, where twostep reads them, since its models apply the transform themselves.
    """
    dataset = Dataset.load(data)
    require(min(copies, seed) >= 0, "copies and seed cannot be negative")
    transforms = TRANSFORMS if transforms is None else transforms
    for name in transforms:
        require(name in TRANSFORMS, f"unknown transform '{name}'; {suggestion(name, TRANSFORMS)}")
    require(gradient or "train" in dataset.splits, f"{dataset.root}: has no train split to augment")
    report = Augmented()

    def versions(job: tuple[int, Entry]) -> list[_Version] | ImageError:
        number, (split, sample, rows) = job
        source, wanted = image_of(sample), copies if split == "train" else 0
        if not (wanted or gradient):
            return [_Version(format_rows(rows), source, None)]
        try:
            pixels = read_image(source)
        except ImageError as error:
            return error

        def edges(image: Pixels) -> bytes | None:
            return encode_image(change.gradient_magnitude(image), source.suffix) if gradient else None

        made = [_Version(format_rows(rows), source, edges(pixels))]
        for copy in range(wanted):
            rng = np.random.default_rng([seed, number, copy])
            image, labels = _altered(pixels, Labels.from_rows(rows), transforms, flip, rng)
            made.append(_Version(labels, encode_image(image, source.suffix), edges(image)))
        return made

    with building(out, dataset) as folder:
        entries = list(read_entries(dataset, progress))
        taken = {entry.stem for entry in entries}
        plain = YoloWriter(folder / _PLAIN if gradient else folder, dataset)
        edged = YoloWriter(folder, dataset)
        results = progress(ordered_map(versions, enumerate(entries)), "Augmenting", len(entries))
        for made, entry in zip(results, entries, strict=True):
            if isinstance(made, ImageError):
                report.failures.append(str(made))
                continue
            report.images[entry.split] += len(made)
            for version, name in zip(made, _names(entry, taken), strict=False):
                plain.add(entry.split, name, version.labels, version.image)
                if gradient:
                    edged.add(entry.split, name, version.labels, version.edges)
        require(bool(report.images), next(iter(report.failures), ""))
        plain.finish(dataset.names)
        if gradient:
            edged.finish(dataset.names, transform="gradient", plain=_PLAIN)
    return report


def _names(entry: Entry, taken: set[str]) -> Iterator[str]:
    """The image's own name, then names for its copies that no other image's labels have."""
    yield entry.sample.name
    for copy in count(1):
        if (stem := f"{entry.stem}.aug{copy}") not in taken:
            taken.add(stem)
            yield stem + image_of(entry.sample).suffix


def _altered(
    image: Pixels, labels: Labels, transforms: Collection[str], flip: bool, rng: np.random.Generator
) -> tuple[Pixels, str]:
    """A copy of the image, and the text of its labels."""
    height, width = image.shape[:2]
    xyxy, kept = labels.in_pixels(width, height), np.ones(len(labels), bool)
    chance = 1 if set(transforms) <= {"equalise", "blur"} else _OCCASIONALLY
    if "equalise" in transforms and rng.random() < chance:
        image = change.equalise(image)
    if "brightness" in transforms:
        image = change.adjust_brightness(image, rng.uniform(*_LEVEL_RANGE))
    if "contrast" in transforms:
        image = change.adjust_contrast(image, rng.uniform(*_LEVEL_RANGE))
    if "blur" in transforms and rng.random() < chance:
        image = change.blur(image, max(rng.uniform(*_BLUR_RANGE) * max(width, height), 0.5))
    if flip and rng.random() < 0.5:
        image, xyxy = change.mirror(image, xyxy)
    if "perspective" in transforms:
        image, xyxy, kept = change.random_perspective(image, xyxy, rng, size=None, **_WARP)
    return image, format_labels(labels.class_id[kept], xyxy[kept] / (width, height, width, height))
