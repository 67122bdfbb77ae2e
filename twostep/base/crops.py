"""The crop function. Training sets and the running pipeline both use it, so they see the same pixels."""

from typing import Any, Literal

import cv2
import numpy as np
from pydantic import Field, model_validator

from twostep.base.boxes import Floats, Indices, to_centres, to_corners
from twostep.base.images import Pixels
from twostep.base.schema import Schema

PAD_GREY = 114


class CropStyle(Schema):
    """How a box becomes a classifier's input.

    `margin` is added on each side, as a share of the box's size. `square` widens the box to its longer
    side, `stretch` takes it as it is, and `pad` keeps its shape and fills the rest with grey.
    """

    mode: Literal["square", "stretch", "pad"] = "square"
    margin: float = Field(default=0.0, ge=0, le=10)

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_mode(cls, content: Any) -> Any:
        return {"mode": content} if isinstance(content, str) else content


def crop_windows(xyxy: Floats, width: int | Indices, height: int | Indices, style: CropStyle) -> Indices:
    """The whole pixels that each crop is cut from: inside the image, and never empty."""
    image_size = np.column_stack([width, height])
    boxes = to_centres(np.asarray(xyxy, np.float32).astype(np.float64))
    if style.mode == "square":
        boxes[:, 2:] = boxes[:, 2:].max(axis=1, keepdims=True)
    boxes[:, 2:] *= 1 + 2 * style.margin
    corners = np.rint(to_corners(boxes)).astype(np.int64)
    start = corners[:, :2].clip(0, image_size - 1)
    return np.concatenate([start, corners[:, 2:].clip(start + 1, image_size)], axis=1)


def crop_places(windows: Indices, size: tuple[int, int], style: CropStyle) -> Indices:
    """The part of its crop that each window fills."""
    sides, whole = windows[:, 2:] - windows[:, :2], np.array(size)
    inner = np.broadcast_to(whole, sides.shape)
    if style.mode == "pad":
        inner = np.rint(sides * (whole / sides).min(axis=1, keepdims=True)).astype(np.int64).clip(min=1)
    start = (whole - inner) // 2
    return np.concatenate([start, start + inner], axis=1)


def cut_crops(image: Pixels, xyxy: Floats, size: tuple[int, int], style: CropStyle) -> Pixels:
    """One `(height, width, 3)` crop per box, in order. `size` is (width, height)."""
    crops = np.full((len(xyxy), size[1], size[0], 3), PAD_GREY, np.uint8)
    windows = crop_windows(xyxy, image.shape[1], image.shape[0], style)
    for crop, (x1, y1, x2, y2), (left, top, right, bottom) in zip(
        crops, windows.tolist(), crop_places(windows, size, style).tolist(), strict=True
    ):
        crop[top:bottom, left:right] = cv2.resize(
            image[y1:y2, x1:x2], (right - left, bottom - top), interpolation=cv2.INTER_LINEAR
        )
    return crops
