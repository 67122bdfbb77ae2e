"""What a user of `detect` would get: hits, confusions, false positives and misses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twostep.base.boxes import Floats, Indices, iou, match
from twostep.base.detections import Detections
from twostep.evaluation.coco import Truth

MATCH_IOU = 0.5


class Mistake(NamedTuple):
    """`truth` is None for a false positive, and `predicted` for a miss."""

    image: int
    xyxy: Floats
    truth: int | None
    predicted: int | None
    confidence: float


@dataclass(frozen=True)
class OperatingPoint:
    confusion: Indices
    """Rows are true classes and columns predicted ones; the last of each is background."""
    mean_iou: float
    mistakes: list[Mistake]

    def counts(self, class_id: int | None = None) -> tuple[int, int, int]:
        """Hits, predictions and labelled objects, of one class or of all."""
        classes = slice(0, -1) if class_id is None else slice(class_id, class_id + 1)
        parts = self.confusion.diagonal()[classes], self.confusion[:, classes], self.confusion[classes]
        hits, predictions, objects = (int(part.sum()) for part in parts)
        return hits, predictions, objects

    def rates(self, class_id: int | None = None) -> dict[str, float]:
        hits, predictions, objects = self.counts(class_id)
        return {
            "precision": _ratio(hits, predictions),
            "recall": _ratio(hits, objects),
            "f1": _ratio(2 * hits, predictions + objects),
        }


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else float("nan")


def judge(truths: Sequence[Truth], predictions: Sequence[Detections], class_count: int) -> OperatingPoint:
    confusion = np.zeros((class_count + 1, class_count + 1), int)
    mistakes, iou_sum = [], 0.0
    for image, (truth, found) in enumerate(zip(truths, predictions, strict=True)):
        overlaps = iou(found.xyxy, truth.xyxy)
        partner = _pair(overlaps, found.class_id[:, None] == truth.class_id)
        for row, column in enumerate(partner.tolist()):
            actual, predicted = int(truth.class_id[column]) if column >= 0 else None, int(found.class_id[row])
            confusion[-1 if actual is None else actual, predicted] += 1
            if actual == predicted:
                iou_sum += float(overlaps[row, column])
            else:
                mistakes.append(
                    Mistake(image, found.xyxy[row], actual, predicted, float(found.confidence[row]))
                )
        for column in sorted(set(range(len(truth.xyxy))).difference(partner.tolist())):
            confusion[truth.class_id[column], -1] += 1
            mistakes.append(Mistake(image, truth.xyxy[column], int(truth.class_id[column]), None, 0.0))
    return OperatingPoint(confusion, _ratio(iou_sum, int(confusion.trace())), mistakes)


def _pair(overlaps: Floats, same_class: np.ndarray) -> Indices:
    """Right answers claim their objects first, so that the diagonal counts the true positives."""
    partner = match(overlaps * same_class, MATCH_IOU)
    rest = overlaps.copy()
    rest[partner >= 0] = 0
    rest[:, partner[partner >= 0]] = 0
    return np.where(partner >= 0, partner, match(rest, MATCH_IOU))
