"""Taking out what a dataset has too much of: doubled boxes, and photos of over-represented classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from twostep.base.boxes import nms
from twostep.base.dataset import Dataset
from twostep.base.labels import Labels, Row
from twostep.base.progress import Progress, quietly
from twostep_datasets.inputs import Data, Entry, Location, class_id, class_ids, read_entries, require
from twostep_datasets.output import building, write_entries

_RIVALS_AT_ONCE = 64  # a call of NMS costs more than its work on a few boxes


class Thinned(NamedTuple):
    """Boxes by class name, and the number of images left out."""

    before: Counter[str]
    after: Counter[str]
    images_removed: int = 0


def dedupe(
    data: Data,
    out: Location,
    *,
    classes: Iterable[str | int] | None = None,
    iou_thres: float = 0.8,
    progress: Progress = quietly,
) -> Thinned:
    """Of the boxes of `classes` that overlap by more than `iou_thres`, keep that of the class named first.

    With no classes named, only boxes of the same class are compared.
    """
    require(0 < iou_thres < 1, f"the IoU threshold must be between 0 and 1, not {iou_thres:g}")
    dataset = Dataset.load(data)
    preferred = [class_id(one, dataset.names) for one in classes or ()]
    with building(out, dataset) as folder:
        entries = list(read_entries(dataset, progress))
        kept = _without_doubles(entries, preferred, iou_thres)
        write_entries(folder, progress(kept, "Writing", len(kept)), dataset)
    return Thinned(_boxes(entries, dataset.names), _boxes(kept, dataset.names))


def _without_doubles(entries: list[Entry], preferred: list[int], iou_thres: float) -> list[Entry]:
    kept = list(entries)
    for rivals in _rivals(entries, preferred):
        contest, images, rows = zip(*rivals, strict=True)
        rank = np.array([preferred.index(row.class_id) if preferred else 0 for row in rows], float)
        winners = nms(Labels.from_rows(rows).xyxy, -rank, iou_thres, np.array(contest))
        for loser in set(range(len(rows))).difference(winners.tolist()):
            entry = kept[images[loser]]
            kept[images[loser]] = entry._replace(rows=[row for row in entry.rows if row is not rows[loser]])
    return kept


def _rivals(entries: list[Entry], preferred: list[int]) -> Iterator[list[tuple[int, int, Row]]]:
    """Runs of (contest, image, row), where the rows of one contest are to be compared."""
    run: list[tuple[int, int, Row]] = []
    for image, entry in enumerate(entries):
        contests = defaultdict(list)
        for row in entry.rows:
            if row.class_id in preferred or not preferred:
                contests[None if preferred else row.class_id].append(row)
        for rows in contests.values():
            if len(rows) > 1:
                run += [(len(run), image, row) for row in rows]
            if len(run) >= _RIVALS_AT_ONCE:
                yield run
                run = []
    if run:
        yield run


def downsample(
    data: Data,
    out: Location,
    *,
    classes: Iterable[str | int] | None = None,
    boxes: int | None = None,
    seed: int = 0,
    progress: Progress = quietly,
) -> Thinned:
    """Leave out training photos that hold only `classes` (or any), while each class keeps `boxes` boxes.

    `boxes` defaults to the median class's count. The counts returned are those of `train`; the other
    splits are kept whole.
    """
    require(seed >= 0 and (boxes is None or boxes > 0), "boxes must be positive, and the seed not negative")
    dataset = Dataset.load(data)
    require(
        "train" in dataset.splits, f"{dataset.root}: has no train split, the only one that is downsampled"
    )
    spare = set(class_ids(classes, dataset.names))
    with building(out, dataset) as folder:
        entries = list(read_entries(dataset, progress))
        train = [entry for entry in entries if entry.split == "train"]
        left = Counter(row.class_id for entry in train for row in entry.rows)
        floor = boxes or np.median(list(left.values()))
        kept = []
        for place in np.random.default_rng(seed).permutation(len(train)):
            held = Counter(row.class_id for row in train[place].rows)
            if held and all(index in spare and left[index] - count >= floor for index, count in held.items()):
                left.subtract(held)
            else:
                kept.append(train[place])
        everything = kept + [entry for entry in entries if entry.split != "train"]
        write_entries(folder, progress(everything, "Writing", len(everything)), dataset)
    return Thinned(_boxes(train, dataset.names), _boxes(kept, dataset.names), len(train) - len(kept))


def _boxes(entries: list[Entry], names: Sequence[str]) -> Counter[str]:
    return Counter(names[row.class_id] for entry in entries for row in entry.rows)
