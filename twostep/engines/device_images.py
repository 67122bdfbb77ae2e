"""Images on a torch device, letterboxed and cropped there in batches.

The geometry comes from `base`, and the arithmetic is OpenCV's fixed-point one, so the pixels are the CPU's.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from twostep.base.boxes import Floats, Indices
from twostep.base.crops import PAD_GREY, CropStyle, crop_places, crop_windows
from twostep.base.images import Pixels
from twostep.base.letterbox import Placement, Size

_WHOLE = 2048  # a weight of one


class DeviceImages:
    """They lie end to end in one tensor, so that one gather reads from images of any sizes."""

    def __init__(self, images: Sequence[Pixels], device: str) -> None:
        self._sizes = np.array([image.shape[1::-1] for image in images])
        areas = self._sizes.prod(axis=1)
        self._starts = areas.cumsum() - areas
        self._pixels = torch.cat([torch.tensor(image.reshape(-1, 3), device=device) for image in images])

    def placed(self, image: Indices, placements: Sequence[Placement]) -> Tensor:
        """What `Placement.draw` gives for these images, which share a canvas size."""
        windows = np.array([(0, 0, *placement.source) for placement in placements])
        places = np.array([placement.covered for placement in placements])
        return self._resample(image, windows, places, placements[0].canvas)

    def crops(self, image: Indices, xyxy: Floats, size: Size, style: CropStyle) -> Tensor:
        """What `cut_crops` gives; `image` says which image each box is in."""
        windows = crop_windows(xyxy, self._sizes[image, 0], self._sizes[image, 1], style)
        return self._resample(image, windows, crop_places(windows, size, style), size)

    def _resample(self, image: Indices, windows: Indices, places: Indices, size: Size) -> Tensor:
        """Each window, scaled bilinearly into its place on a grey canvas: uint8 `(N, H, W, 3)`."""
        across, down = (_taps(windows[:, axis::2], places[:, axis::2], size[axis]) for axis in (0, 1))
        down[:2] = self._starts[image, None] + down[:2] * self._sizes[image, :1]
        left, right, x_weight, x_inside = self._pixels.new_tensor(across, dtype=torch.int64)[:, :, None, :]
        top, bottom, y_weight, y_inside = self._pixels.new_tensor(down, dtype=torch.int64)[:, :, :, None]
        x_weight, y_weight = x_weight[..., None].int(), y_weight[..., None].int()

        def line(row: Tensor, weight: Tensor) -> Tensor:
            mixed = self._pixels[row + left] * (_WHOLE - x_weight) + self._pixels[row + right] * x_weight
            return (mixed >> 4) * weight >> 16

        pixels = (line(top, _WHOLE - y_weight) + line(bottom, y_weight) + 2 >> 2).byte()
        return pixels.where((x_inside & y_inside).bool()[..., None], PAD_GREY)


def _taps(window: Indices, place: Indices, length: int) -> Indices:
    """For each output pixel along an axis: two sources, the second's weight, and whether it is covered."""
    (first, last), (start, end), at = window.T[..., None], place.T[..., None], np.arange(length)
    position = ((at - start + 0.5) * ((last - first) / (end - start)) - 0.5).astype(np.float32)
    below = np.floor(position)
    sources = [(first + below + step).clip(first, last - 1) for step in (0, 1)]
    weight = np.rint((position - below) * _WHOLE)
    return np.array([*sources, weight, (at >= start) & (at < end)], np.int64)
