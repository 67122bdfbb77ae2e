"""How many objects of each class a dataset has, and how large they are."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from twostep.base.boxes import Floats, Indices, area
from twostep.base.dataset import Dataset
from twostep.base.labels import Labels, Row
from twostep.base.progress import Progress, quietly
from twostep_datasets.inputs import Data, read_entries

SIZE_PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True)
class Stats:
    """Arrays have a row per class. A box's size is the root of its share of the image's area."""

    names: tuple[str, ...]
    images: dict[str, int]
    boxes: dict[str, Indices]
    images_with: Indices
    sizes: Floats
    """At each of `SIZE_PERCENTILES`; NaN for a class without boxes."""
    empty_images: int
    clipped: int

    @property
    def total_boxes(self) -> Indices:
        return np.sum(list(self.boxes.values()), axis=0)

    @property
    def median_size(self) -> Floats:
        return self.sizes[:, SIZE_PERCENTILES.index(50)]


def stats(data: Data, *, progress: Progress = quietly) -> Stats:
    """Count from the labels alone; no image is opened."""
    dataset = Dataset.load(data)
    images: Counter[str] = Counter()
    rows: dict[str, list[Row]] = {split: [] for split in dataset.splits}
    present: list[int] = []
    empty_images = 0
    for entry in read_entries(dataset, progress):
        images[entry.split] += 1
        rows[entry.split] += entry.rows
        present += {row.class_id for row in entry.rows}
        empty_images += not entry.rows
    labels = {split: Labels.from_rows(of_split) for split, of_split in rows.items()}
    class_id = np.concatenate([one.class_id for one in labels.values()])
    sides = np.sqrt(np.concatenate([area(one.xyxy) for one in labels.values()]))
    count = len(dataset.names)
    by_class = np.split(sides[np.argsort(class_id)], np.bincount(class_id, minlength=count).cumsum()[:-1])
    return Stats(
        names=dataset.names,
        images=dict(images),
        boxes={split: np.bincount(one.class_id, minlength=count) for split, one in labels.items()},
        images_with=np.bincount(present, minlength=count),
        sizes=np.array([np.percentile(one if len(one) else [np.nan], SIZE_PERCENTILES) for one in by_class]),
        empty_images=empty_images,
        clipped=sum(one.clipped for one in labels.values()),
    )
