"""Fitting an image to a detector's input, and taking boxes back to the image."""

from dataclasses import dataclass

import cv2
import numpy as np

from twostep.base.boxes import Floats
from twostep.base.crops import PAD_GREY
from twostep.base.images import Pixels


@dataclass(frozen=True)
class Placement:
    """Where an image lies in the detector's input: input = image * scale + offset, as (x, y)."""

    scale: tuple[float, float]
    offset: tuple[int, int] = (0, 0)

    def to_input(self, xyxy: Floats) -> Floats:
        return xyxy * np.array(self.scale * 2, np.float32) + np.array(self.offset * 2, np.float32)

    def to_image(self, xyxy: Floats) -> Floats:
        return np.divide(xyxy - np.array(self.offset * 2, np.float32), np.array(self.scale * 2, np.float32))


def letterbox(image: Pixels, size: tuple[int, int], stride: int | None = None) -> tuple[Pixels, Placement]:
    """Scale to fit `size` (width, height) and pad with grey: to `size`, or only to a multiple of `stride`."""
    height, width = image.shape[:2]
    ratio = min(size[0] / width, size[1] / height)
    inner = max(round(width * ratio), 1), max(round(height * ratio), 1)
    pixels, stretched = stretch(image, inner)
    pad_x, pad_y = (-inner[0] % stride, -inner[1] % stride) if stride else np.subtract(size, inner).tolist()
    left, top = pad_x // 2, pad_y // 2
    if pad_x or pad_y:
        sides = top, pad_y - top, left, pad_x - left
        pixels = cv2.copyMakeBorder(pixels, *sides, cv2.BORDER_CONSTANT, value=(PAD_GREY,) * 3)
    return pixels, Placement(stretched.scale, (left, top))


def stretch(image: Pixels, size: tuple[int, int]) -> tuple[Pixels, Placement]:
    """Scale to exactly `size` (width, height)."""
    height, width = image.shape[:2]
    pixels = image if size == (width, height) else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
    return pixels, Placement((size[0] / width, size[1] / height))
