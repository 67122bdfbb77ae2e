"""What the second stage would give if it named every found object rightly."""

import numpy as np

from twostep.base.boxes import iou
from twostep.base.detections import Detections
from twostep.config.naming import Naming
from twostep.evaluation.classes import UNSCORED, Alignment
from twostep.evaluation.coco import Truth
from twostep.evaluation.operating_point import MATCH_IOU


class PerfectClassifier:
    """A box on an object of its group takes the true class and the detector's score.

    Boxes on nothing keep what the real second stage gave them: rejecting those as well would hide the
    detector's false positives, and the figure would no longer say which stage to improve.
    """

    def __init__(self, naming: Naming, alignment: Alignment) -> None:
        self._names = alignment.names
        self._may_be = np.zeros((len(naming.members), len(alignment.names)), bool)
        for merged_id, members in enumerate(naming.members):
            ids = alignment.dataset_id[list(members)]
            self._may_be[merged_id, ids[ids != UNSCORED]] = True
        # A class that the configuration never mentions must be in one of the groups.
        is_group = alignment.dataset_id[naming.unclassified] == UNSCORED
        self._may_be[is_group] |= ~self._may_be.any(axis=0)

    def __call__(self, proposals: Detections, ranked: Detections, truth: Truth) -> Detections:
        if not len(truth.xyxy):
            return ranked

        def overlaps(found: Detections) -> np.ndarray:
            return iou(found.xyxy, truth.xyxy) * self._may_be[found.detector_class_id][:, truth.class_id]

        proposed = overlaps(proposals)
        on_object = proposed.max(axis=1) >= MATCH_IOU
        on_nothing = overlaps(ranked).max(axis=1) < MATCH_IOU
        true_class = truth.class_id[proposed[on_object].argmax(axis=1)]
        return Detections.from_detector(
            np.concatenate([proposals.xyxy[on_object], ranked.xyxy[on_nothing]]),
            np.concatenate([proposals.confidence[on_object], ranked.confidence[on_nothing]]),
            np.concatenate([true_class, ranked.class_id[on_nothing]]),
            self._names,
        )
