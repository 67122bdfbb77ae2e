"""From a YOLO network's raw grids to boxes: in float32, and only for cells above the threshold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from twostep.base.boxes import Floats, to_corners
from twostep.base.probability import sigmoid
from twostep.detectors import Candidates
from twostep.networks.cards import Head

OBJECTNESS = 4
MAX_EXPONENT = 8


def objectness_cutoff(threshold: float) -> float:
    """The threshold as a logit, which spares a sigmoid over every cell."""
    threshold = min(max(threshold, 1e-12), 1 - 1e-12)
    return math.log(threshold / (1 - threshold))


def class_scores[Array: Any](squashed: Array, head: Head) -> Array:
    """From predictions after the sigmoid, in NumPy or torch."""
    objectness, classes = squashed[:, OBJECTNESS, None], squashed[:, OBJECTNESS + 1 :]
    return objectness * classes if classes.shape[1] > 1 or head.scores_lone_class else objectness


def decode_grids(grids: Sequence[Floats], heads: Sequence[Head], threshold: float) -> Candidates:
    """Candidates in input pixels, from one image's `(anchors × (5 + classes), H, W)` grids."""
    cutoff = objectness_cutoff(threshold)
    levels = [_decode_level(grid, head, cutoff) for grid, head in zip(grids, heads, strict=True)]
    boxes, scores = (np.concatenate(column) for column in zip(*levels, strict=True))
    return Candidates(to_corners(boxes), scores)


def _decode_level(grid: Floats, head: Head, cutoff: float) -> tuple[Floats, Floats]:
    cells = grid.reshape(len(head.anchors), -1, *grid.shape[-2:])
    anchor, row, column = np.nonzero(cells[:, OBJECTNESS] > cutoff)
    raw = cells[anchor, :, row, column].astype(np.float32, copy=False)
    squashed = sigmoid(raw)
    boxes = np.empty((len(raw), 4), np.float32)
    boxes[:, 0], boxes[:, 1] = column, row
    boxes[:, :2] = (boxes[:, :2] + (squashed[:, :2] - 0.5) * head.centre_scale + 0.5) * head.stride
    if head.size_coding == "squared":
        growth = (2 * squashed[:, 2:4]) ** 2
    else:
        growth = np.exp(np.minimum(raw[:, 2:4], MAX_EXPONENT))
    boxes[:, 2:] = growth * np.array(head.anchors)[anchor]
    return boxes, class_scores(squashed, head)
