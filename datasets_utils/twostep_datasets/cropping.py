"""Cutting a classifier's training set out of a detection dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from twostep.base.boxes import Floats, to_centres
from twostep.base.crops import CropStyle
from twostep.base.dataset import SPLIT_SPELLINGS, Dataset, Sample
from twostep.base.errors import ImageError
from twostep.base.files import write_csv
from twostep.base.labels import Labels
from twostep.base.progress import Progress, quietly
from twostep.base.yamlfile import write_yaml
from twostep.config.routing import BACKGROUND
from twostep_datasets.cuts import BACKGROUND_ID
from twostep_datasets.cutter import MANIFEST, Cutter
from twostep_datasets.inputs import Data, Location, class_id, class_ids, every_split, require
from twostep_datasets.output import building

if TYPE_CHECKING:
    from twostep.pipeline import Pipeline

MAX_SIDE = 4096
MAX_BALANCE_FACTOR = 10  # further copies of the same few objects teach nothing new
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
        clash = f"{dataset.root}: a class is named '{BACKGROUND}', as the crops without an object would be"
        require(BACKGROUND not in labels.values(), clash)
        labels[BACKGROUND_ID] = BACKGROUND
    chosen = [SPLIT_SPELLINGS.get(split, split) for split in splits or every_split(dataset)]
    report = CropReport([], {split: Counter() for split in chosen})

    def manifest_rows(folder: Path, detector: Pipeline | None) -> Iterator[Sequence[Any]]:
        for split, counts in report.counts.items():
            pairs = dataset.labelled(split)
            train = split == "train"
            extra = (_factors(factors, dataset.names, pairs, labels) * (1 + copies) - 1) * train
            sizes = to_centres(np.concatenate([objects.xyxy for _, objects in pairs]))[:, 2:]
            cutter = Cutter(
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
        report.labels = [name for index, name in labels.items() if index != BACKGROUND_ID or total[name]]
        settings = {"input_size": list(size), "crop": style.model_dump(), "mirrored": flip}
        write_yaml(folder / "crops.yml", {"format": 1, "labels": report.labels, **settings})
    return report


def _detector(weights: Location, img_size: int | None, conf_thres: float) -> Pipeline:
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
        largest = max(counts[index] for index in labels if index != BACKGROUND_ID)
        return (largest / np.maximum(counts, 1)).clip(1, MAX_BALANCE_FACTOR)
    factors = np.ones(len(names))
    for name, factor in (given or {}).items():
        require(1 <= factor <= 1000, f"the factor of '{name}' must be from 1 to 1000, not {factor:g}")
        factors[class_id(name, names)] = factor
    return factors
