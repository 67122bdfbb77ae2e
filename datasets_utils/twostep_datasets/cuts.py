"""Choosing the boxes of one image that become crops."""

from typing import NamedTuple

import numpy as np

from twostep.base.boxes import Floats, Indices, clip, intersection, iou
from twostep.base.crops import CropStyle, crop_windows
from twostep.base.detections import Detections
from twostep.base.transforms import jitter_boxes

BACKGROUND_ID = -1
MATCH_IOU = 0.5
BACKGROUND_IOU = 0.4  # from here up to a match, a box is too near an object to be called either
MAX_FALSE_POSITIVES = 32  # an image, the most confident first
_PATCH_TRIES = 50


class Cut(NamedTuple):
    """A box to crop, in pixels. `box` is the labelled object's place in its file, counted from 0."""

    xyxy: Floats
    class_id: int
    origin: str
    box: int | None = None
    confidence: float | None = None


def labelled_cuts(xyxy: Floats, class_id: Indices) -> list[Cut]:
    return [Cut(xyxy[box], index, "label", box) for box, index in enumerate(class_id.tolist())]


def jittered_cuts(
    xyxy: Floats, class_id: Indices, copies: Floats, image_size: tuple[int, int], rng: np.random.Generator
) -> list[Cut]:
    """`copies[class]` of each box, a fraction standing for the chance of one more."""
    boxes = np.repeat(np.arange(len(xyxy)), (copies[class_id] + rng.random(len(xyxy))).astype(int))
    moved = clip(jitter_boxes(xyxy[boxes], rng), *image_size)
    return [
        Cut(one, int(class_id[box]), "jitter", box) for one, box in zip(moved, boxes.tolist(), strict=True)
    ]


def mined_cuts(found: Detections, xyxy: Floats, class_id: Indices) -> list[Cut]:
    """A detector's boxes, each under the true class of the object that it lies on."""
    found = found[np.argsort(-found.confidence, kind="stable")]
    matches, strays = [], []
    for box, confidence, overlaps in zip(
        found.xyxy, found.confidence.tolist(), iou(found.xyxy, xyxy), strict=True
    ):
        overlap = overlaps.max(initial=0)
        if overlap >= MATCH_IOU:
            nearest = int(overlaps.argmax())
            matches.append(Cut(box, int(class_id[nearest]), "detector", nearest, confidence))
        elif overlap < BACKGROUND_IOU:
            strays.append(Cut(box, BACKGROUND_ID, "detector", None, confidence))
    return matches + strays[:MAX_FALSE_POSITIVES]


def patch_cuts(
    objects: Floats,
    sizes: Floats,
    count: int,
    image_size: tuple[int, int],
    style: CropStyle,
    rng: np.random.Generator,
) -> list[Cut]:
    """Up to `count` boxes of `sizes` (fractions of the image) whose whole crop touches none of `objects`."""
    size = sizes[rng.integers(len(sizes), size=count * _PATCH_TRIES)]
    corner = rng.random(size.shape) * (1 - size)
    boxes = (np.concatenate([corner, corner + size], axis=1) * (image_size * 2)).astype(np.float32)
    windows = crop_windows(boxes, *image_size, style).astype(np.float32)
    free = ~intersection(windows, objects).any(axis=1)
    return [Cut(box, BACKGROUND_ID, "patch") for box in boxes[free][:count]]
