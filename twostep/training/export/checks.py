"""Holding an exported model to its source."""

from typing import NamedTuple

import cv2
import numpy as np

from twostep.base.errors import TwostepError
from twostep.base.images import Pixels


class AccuracyLost(TwostepError):
    """A quantised model scored too far below its source, and was not kept."""


class Exported(NamedTuple):
    """What the check found."""

    difference: float | None = None
    """The largest gap between the two models' outputs, each from 0 to 1."""
    scores: dict[str, tuple[float, float]] | None = None
    """For int8: each validation score, of the source and of the export."""

    def __str__(self) -> str:
        if self.scores is None:
            return f"outputs within {self.difference:.1g} of the source's"
        return ", ".join(f"val {name} {old:.1%} → {new:.1%}" for name, (old, new) in self.scores.items())


def probe_images(size: tuple[int, int], count: int = 2) -> Pixels:
    """Random patches of colour, which excite a network more as a photo does than noise would."""
    patches = np.random.default_rng(0).integers(0, 256, (count, 8, 8, 3), np.uint8)
    return np.stack([cv2.resize(patch, size) for patch in patches])


def require_same(source: np.ndarray, exported: np.ndarray, tolerance: float, out: object) -> Exported:
    difference = float(np.abs(source - exported).max())
    if not difference <= tolerance:
        raise TwostepError(f"{out}: not written; its outputs differ from the source's by {difference:.2g}")
    return Exported(difference)


def require_accuracy(
    source: dict[str, float], exported: dict[str, float], max_drop: float, out: object
) -> Exported:
    result = Exported(scores={name: (score, exported[name]) for name, score in source.items()})
    if not all(exported[name] >= score - max_drop for name, score in source.items()):
        raise AccuracyLost(f"{out}: not written; int8 loses more than {100 * max_drop:g} points ({result})")
    return result
