"""How many objects of each class a dataset has, and how large they are."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from twostep.base.boxes import Floats, Indices, area
from twostep.base.dataset import Dataset
from twostep.base.labels import Labels
from twostep_datasets.inputs import Data, Progress, quietly, read_entries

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
    entries = read_entries(dataset, progress)

    def per_class(ids: list[int]) -> Indices:
        return np.bincount(ids, minlength=len(dataset.names))

    boxes = {
        split: per_class([row.class_id for entry in entries if entry.split == split for row in entry.rows])
        for split in dataset.splits
    }
    everything = Labels.from_rows([row for entry in entries for row in entry.rows])
    in_class_order = np.sqrt(area(everything.xyxy))[np.argsort(everything.class_id)]
    sizes = [
        np.percentile(of_class if len(of_class) else [np.nan], SIZE_PERCENTILES)
        for of_class in np.split(in_class_order, np.cumsum(sum(boxes.values()))[:-1])
    ]
    return Stats(
        names=dataset.names,
        images=dict(Counter(entry.split for entry in entries)),
        boxes=boxes,
        images_with=per_class([index for entry in entries for index in {row.class_id for row in entry.rows}]),
        sizes=np.array(sizes),
        empty_images=sum(not entry.rows for entry in entries),
        clipped=everything.clipped,
    )
