"""Fitting an image to a detector's input, and taking boxes back to the image. Sizes are (width, height)."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from twostep.base.boxes import Floats
from twostep.base.crops import PAD_GREY
from twostep.base.images import Pixels

Size = tuple[int, int]


@dataclass(frozen=True)
class Placement:
    """An image of size `source`, scaled to `inner` and laid at `offset` on a grey `canvas`."""

    source: Size
    inner: Size
    canvas: Size
    offset: tuple[int, int] = (0, 0)

    @classmethod
    def stretched(cls, image: Pixels, size: Size) -> Self:
        return cls((image.shape[1], image.shape[0]), size, size)

    @classmethod
    def letterboxed(cls, image: Pixels, size: Size, stride: int | None = None) -> Self:
        """Scaled to fit `size`, and padded: to `size`, or only to a multiple of `stride`."""
        height, width = image.shape[:2]
        ratio = min(size[0] / width, size[1] / height)
        inner = max(round(width * ratio), 1), max(round(height * ratio), 1)
        canvas = (inner[0] + -inner[0] % stride, inner[1] + -inner[1] % stride) if stride else size
        return cls((width, height), inner, canvas, ((canvas[0] - inner[0]) // 2, (canvas[1] - inner[1]) // 2))

    @property
    def scale(self) -> tuple[float, float]:
        return self.inner[0] / self.source[0], self.inner[1] / self.source[1]

    @property
    def covered(self) -> tuple[int, int, int, int]:
        """The image's corners on the canvas."""
        left, top = self.offset
        return left, top, left + self.inner[0], top + self.inner[1]

    def draw(self, image: Pixels) -> Pixels:
        if self.inner != self.source:
            image = cv2.resize(image, self.inner, interpolation=cv2.INTER_LINEAR)
        if self.inner == self.canvas:
            return image
        left, top, right, bottom = self.covered
        sides = top, self.canvas[1] - bottom, left, self.canvas[0] - right
        return cv2.copyMakeBorder(image, *sides, cv2.BORDER_CONSTANT, value=(PAD_GREY,) * 3)

    def to_input(self, xyxy: Floats) -> Floats:
        return xyxy * np.array(self.scale * 2, np.float32) + np.array(self.offset * 2, np.float32)

    def to_image(self, xyxy: Floats) -> Floats:
        return np.divide(xyxy - np.array(self.offset * 2, np.float32), np.array(self.scale * 2, np.float32))


def letterbox(image: Pixels, size: Size, stride: int | None = None) -> tuple[Pixels, Placement]:
    placement = Placement.letterboxed(image, size, stride)
    return placement.draw(image), placement
