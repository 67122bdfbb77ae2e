"""COCO average precision.

It is computed here and not by a library because the bootstrap needs each image's matches, to weigh
images anew without matching them again. The tests hold it to pycocotools.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twostep.base.boxes import Floats, Indices, area, iou
from twostep.base.detections import Detections

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
SIZES = {"all": (0, np.inf), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
MAX_PER_CLASS = 100  # predictions of one class that count in one image

_MISS, _HIT, _IGNORED = 0, 1, 2


class Truth(NamedTuple):
    """One image's labelled objects, in pixels."""

    xyxy: Floats
    class_id: Indices


@dataclass(frozen=True)
class Scores:
    ap: Floats
    """`(classes, IoU thresholds)`, NaN for a class with no labels."""

    @property
    def map50(self) -> float:
        return _mean(self.ap[:, 0])

    @property
    def map50_95(self) -> float:
        return _mean(self.ap)


def _mean(values: Floats) -> float:
    return float(np.nanmean(values)) if not np.isnan(values).all() else float("nan")


def mean_ap(
    truths: Sequence[Truth], predictions: Sequence[Detections], class_count: int, limit: float = MAX_PER_CLASS
) -> Scores:
    return Matches(truths, predictions, class_count, limit).scores()


class Matches:
    """Every prediction judged at each IoU threshold and for each object size, ranked within its class."""

    def __init__(
        self,
        truths: Sequence[Truth],
        predictions: Sequence[Detections],
        class_count: int,
        limit: float = MAX_PER_CLASS,
    ) -> None:
        self.class_count, self.image_count = class_count, len(truths)
        judged = [_judge(truth, found, limit) for truth, found in zip(truths, predictions, strict=True)]
        class_id, confidence, outcome = map(np.concatenate, zip(*judged, strict=True))
        image = np.repeat(np.arange(len(truths)), [len(columns[0]) for columns in judged])
        order = np.lexsort((-confidence, class_id))
        self._image, self._outcome = image[order], outcome[order]
        self._starts = np.searchsorted(class_id[order], np.arange(class_count + 1))
        self._truth_image = np.repeat(np.arange(len(truths)), [len(truth.xyxy) for truth in truths])
        self._truth_class = np.concatenate([truth.class_id for truth in truths])
        self._truth_fits = _fits_sizes(np.concatenate([truth.xyxy for truth in truths]))

    def scores(self, size: str = "all") -> Scores:
        return Scores(self.weighted_ap(np.ones((1, self.image_count)), size)[0])

    def weighted_ap(self, weights: np.ndarray, size: str = "all") -> Floats:
        """`(draws, classes, IoU thresholds)`, where image `i` counts `weights[draw, i]` times."""
        ap = np.full((len(weights), self.class_count, len(IOU_THRESHOLDS)), np.nan)
        for class_id in np.unique(self._truth_class):
            for level in range(len(IOU_THRESHOLDS)):
                recall, precision = self._curve(class_id, level, size, weights)
                # Each hit's precision stands for the recall points that it is the first to reach.
                points = np.diff(np.searchsorted(RECALLS, recall, side="right"), prepend=0)
                total = (points * precision).sum(axis=1) / len(RECALLS)
                ap[:, class_id, level] = np.where(self._labelled(class_id, size, weights) > 0, total, np.nan)
        return ap

    def precision_curve(self, class_id: int) -> Floats:
        """The best precision at each of `RECALLS`, at IoU 0.5."""
        [recall], [precision] = self._curve(class_id, 0, "all", np.ones((1, self.image_count)))
        return np.append(precision, 0)[np.searchsorted(recall, RECALLS)]

    def _labelled(self, class_id: int, size: str, weights: np.ndarray) -> np.ndarray:
        counted = (self._truth_class == class_id) & self._truth_fits[list(SIZES).index(size)]
        return weights[:, self._truth_image[counted]].sum(axis=1)

    def _curve(self, class_id: int, level: int, size: str, weights: np.ndarray) -> tuple[Floats, Floats]:
        """Recall, and the best precision from there on, at each hit."""
        rows = slice(self._starts[class_id], self._starts[class_id + 1])
        outcome = self._outcome[rows, list(SIZES).index(size), level]
        image = self._image[rows][outcome != _IGNORED]
        hits = np.flatnonzero(outcome[outcome != _IGNORED] == _HIT)
        seen = weights[:, image[: hits.max(initial=-1) + 1]].cumsum(axis=1)[:, hits]
        found = weights[:, image[hits]].cumsum(axis=1)
        precision = np.maximum.accumulate((found / np.maximum(seen, 1))[:, ::-1], axis=1)[:, ::-1]
        return found / np.maximum(self._labelled(class_id, size, weights), 1)[:, None], precision


def _fits_sizes(xyxy: Floats) -> np.ndarray:
    areas = area(xyxy.astype(np.float64))
    return np.array([(low <= areas) & (areas <= high) for low, high in SIZES.values()])


def _judge(truth: Truth, found: Detections, limit: float) -> tuple[Indices, Floats, np.ndarray]:
    """The class, confidence and `(sizes, IoU thresholds)` outcomes of one image's predictions."""
    order = np.lexsort((-found.confidence, found.class_id))
    rank = np.arange(len(order)) - np.searchsorted(found.class_id[order], found.class_id[order])
    order = order[rank < limit]
    xyxy, class_id = found.xyxy[order].astype(np.float64), found.class_id[order]
    unmatched = np.where(_fits_sizes(xyxy).T, _MISS, _IGNORED).astype(np.int8)
    outcome = np.repeat(unmatched[:, :, None], len(IOU_THRESHOLDS), axis=2)

    # Reversed, as COCO gives a tie to the later object.
    objects, classes = truth.xyxy[::-1].astype(np.float64), truth.class_id[::-1]
    overlaps = iou(xyxy, objects) * (class_id[:, None] == classes)
    fits = _fits_sizes(objects)
    free = np.ones((len(SIZES), len(IOU_THRESHOLDS), len(objects)), bool)
    for row in np.flatnonzero((overlaps >= IOU_THRESHOLDS[0]).any(axis=1)):
        eligible = free & (overlaps[row] >= IOU_THRESHOLDS[:, None])
        # An object of the size being scored wins over a closer one of another size.
        best = (eligible * (overlaps[row] + fits[:, None])).argmax(axis=2)
        size, level = np.nonzero(eligible.any(axis=2))
        free[size, level, best[size, level]] = False
        outcome[row, size, level] = np.where(fits[size, best[size, level]], _HIT, _IGNORED)
    return class_id, found.confidence[order], outcome
