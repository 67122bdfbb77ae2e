"""Test-time augmentation: one detector's candidates over several scales and a mirror."""

from typing import Any

import cv2
import numpy as np

from twostep.base.boxes import mirrored
from twostep.base.errors import TwostepError
from twostep.detectors import Candidates, Frame

_VIEWS = ((1.0, False), (0.83, True), (0.67, False))  # scale, and whether to mirror


class AugmentedDetector:
    def __init__(self, detector: Any) -> None:
        if not hasattr(detector, "scaled"):
            raise TwostepError(
                "--augment needs a detector that runs at any input size, and this one does not"
            )
        self._detector = detector
        self.names = detector.names
        # A model that never saw mirrored images may have left and right classes.
        may_mirror = getattr(detector, "mirrored", False)
        self._views = [(detector.scaled(scale), mirror and may_mirror) for scale, mirror in _VIEWS]

    @property
    def workers(self) -> int:
        return self._detector.workers

    @property
    def description(self) -> str:
        return f"{self._detector.description}, {len(self._views)} views"

    def for_stream(self) -> AugmentedDetector:
        return AugmentedDetector(self._detector.for_stream())

    def detect(self, frame: Frame, threshold: float) -> Candidates:
        views = []
        for detector, mirror in self._views:
            pixels = cv2.flip(frame.pixels, 1) if mirror else frame.pixels
            xyxy, scores = detector.detect(Frame(frame.name, pixels), threshold)
            # A plugin may answer with plain lists.
            xyxy, scores = np.reshape(xyxy, (-1, 4)), np.reshape(scores, (len(xyxy), len(self.names)))
            views.append(Candidates(mirrored(xyxy, pixels.shape[1]) if mirror else xyxy, scores))
        return Candidates(*(np.concatenate(column) for column in zip(*views, strict=True)))
