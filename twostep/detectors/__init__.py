"""The first stage: from an image to candidate boxes, and from candidates to detections."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from twostep.base.boxes import Floats, Indices
from twostep.base.images import Pixels


class Frame(NamedTuple):
    name: str
    pixels: Pixels


class Candidates(NamedTuple):
    """Boxes before suppression: `(N, 4)` corners in the frame's pixels and `(N, classes)` scores."""

    xyxy: Floats
    scores: Floats

    @classmethod
    def of_one_class(cls, xyxy: Floats, confidence: Floats, class_id: Indices, class_count: int) -> Self:
        """Boxes that each have a score for one class only."""
        scores = np.zeros((len(xyxy), class_count), np.float32)
        scores[np.arange(len(xyxy)), class_id] = confidence
        return cls(xyxy, scores)


class Detector(Protocol):
    """What a `twostep.detectors` plugin returns.

    It may also have `suppressed` (true if its boxes need no NMS), `description`, `workers` and
    `for_stream()` (see `Engine`; without `workers` it is never called twice at once), and, for test-time
    augmentation, `scaled(factor)` and `mirrored`.
    """

    @property
    def names(self) -> Sequence[str]: ...

    def detect(self, frame: Frame, threshold: float) -> tuple[Floats, Floats]:
        """`Candidates`, or a plain pair. Boxes that cannot score above `threshold` may be left out."""
