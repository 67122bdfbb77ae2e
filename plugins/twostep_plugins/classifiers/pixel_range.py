"""The `scale`, `mean` and `std` options that the built-in classifiers share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twostep.base.boxes import Floats
from twostep.base.images import Pixels

type PerChannel = float | Sequence[float]


@dataclass(frozen=True)
class PixelRange:
    """A model's input is `(pixel × scale − mean) / std`. The default leaves 0-255 as it is."""

    scale: PerChannel = 1.0
    mean: PerChannel = 0.0
    std: PerChannel = 1.0

    def __call__(self, crops: Pixels) -> Floats:
        values = crops.astype(np.float32)
        if self == PixelRange():
            return values
        scale, mean, std = (np.asarray(part, np.float32) for part in (self.scale, self.mean, self.std))
        return (values * scale - mean) / std

    def as_shift_and_divisor(self) -> tuple[list[float], list[float]]:
        """The same as `(pixel − shift) / divisor`, for each channel."""
        scale, mean, std = (np.broadcast_to(part, 3) for part in (self.scale, self.mean, self.std))
        return (mean / scale).tolist(), (std / scale).tolist()
