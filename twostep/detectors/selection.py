"""Choosing detections among a detector's candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twostep.base import boxes
from twostep.base.detections import Detections
from twostep.base.errors import TwostepError, suggestion
from twostep.detectors import Candidates

OVERLAPS: dict[str, boxes.Overlap] = {"iou": boxes.iou, "diou": boxes.distance_iou}

_CANDIDATES_A_BOX = 100  # bounds the work of NMS when thresholds are low


@dataclass(frozen=True)
class Selection:
    conf_thres: float = 0.25
    iou_thres: float = 0.45
    agnostic: bool = False
    nms: str = "iou"
    max_det: int = 1000
    every_class: bool = False
    """List a box under each class that it may be, as mAP wants, and not only under its best."""

    def __post_init__(self) -> None:
        for name in ("conf_thres", "iou_thres"):
            if not 0 <= getattr(self, name) <= 1:
                raise TwostepError(f"{name} must be from 0 to 1, not {getattr(self, name)}")
        if self.max_det < 1:
            raise TwostepError(f"max_det must be at least 1, not {self.max_det}")
        if self.nms not in OVERLAPS:
            raise TwostepError(f"unknown nms '{self.nms}'; {suggestion(self.nms, OVERLAPS)}")

    @property
    def max_candidates(self) -> int:
        return _CANDIDATES_A_BOX * max(self.max_det, 300)

    def above_threshold(self, candidates: Candidates, names: Sequence[str]) -> Detections:
        """Each candidate under its best class, or under every class, best first."""
        xyxy, scores = candidates
        if self.every_class:
            row, class_id = np.nonzero(scores > self.conf_thres)
        else:
            row = np.flatnonzero(scores.max(axis=1) > self.conf_thres)
            class_id = scores[row].argmax(axis=1)
        order = np.argsort(-scores[row, class_id], kind="stable")[: self.max_candidates]
        row, class_id = row[order], class_id[order]
        return Detections.from_detector(xyxy[row], scores[row, class_id], class_id, names)

    def suppress(self, found: Detections) -> Detections:
        classes = None if self.agnostic else found.class_id
        return found[
            boxes.nms(found.xyxy, found.confidence, self.iou_thres, classes, self.max_det, OVERLAPS[self.nms])
        ]


class ClassView(NamedTuple):
    """The classes that a detector's boxes are selected under."""

    names: Sequence[str]
    folding: boxes.Floats | None = None
    """Sums the detector's own scores into these classes."""
    wanted: Sequence[int] | None = None

    def least_score(self, selections: Sequence[Selection]) -> float:
        """Scores that are each under the threshold may pass it once they are summed."""
        largest_group = 1 if self.folding is None else int(self.folding.sum(axis=0).max())
        return min(selection.conf_thres for selection in selections) / largest_group
