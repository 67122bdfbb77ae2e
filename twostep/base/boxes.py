"""Pure functions on boxes. Boxes are `(N, 4)` arrays of x1, y1, x2, y2 unless named otherwise."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Indices = NDArray[np.integer]
type Overlap = Callable[[Floats, Floats], Floats]

_TINY = 1e-12
_NMS_BLOCK = 128
_NMS_PAIRS = 32_768


def to_corners(cxcywh: Floats) -> Floats:
    centre, half = cxcywh[:, :2], cxcywh[:, 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=1)


def to_centres(xyxy: Floats) -> Floats:
    return np.concatenate([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]], axis=1)


def clip(xyxy: Floats, width: float, height: float) -> Floats:
    return xyxy.clip(0, np.array([width, height, width, height], xyxy.dtype))


def mirrored(xyxy: Floats, width: float) -> Floats:
    """The boxes in an image whose left and right are swapped."""
    swapped = xyxy.copy()
    swapped[:, [0, 2]] = width - xyxy[:, [2, 0]]
    return swapped


def area(xyxy: Floats) -> Floats:
    return (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])


def intersection(first: np.ndarray, second: np.ndarray) -> Floats:
    """The area that each of `first` shares with each of `second`, as `(N, M)`."""
    a, b = first.T[:, :, None], np.ascontiguousarray(second.T)
    width = np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])
    height = np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def touching(xyxy: Floats, box: Floats) -> Indices:
    """The rows that reach into one box. It is quickest if `xyxy` is stored by column."""
    (x1, y1, x2, y2), (left, top, right, bottom) = xyxy.T, box.tolist()
    return np.flatnonzero((x1 < right) & (x2 > left) & (y1 < bottom) & (y2 > top))


def iou(first: Floats, second: Floats) -> Floats:
    shared = intersection(first, second)
    return shared / np.maximum(area(first)[:, None] + area(second) - shared, _TINY)


def distance_iou(first: Floats, second: Floats) -> Floats:
    """IoU less the squared distance of the centres over the squared diagonal of the enclosing box."""
    a, b = first[:, None], second[None]
    offset = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    enclosing = np.maximum(a[..., 2:], b[..., 2:]) - np.minimum(a[..., :2], b[..., :2])
    return iou(first, second) - (offset**2).sum(-1) / np.maximum((enclosing**2).sum(-1), _TINY)


def nms(
    xyxy: Floats,
    scores: Floats,
    threshold: float,
    classes: Indices | None = None,
    limit: int | None = None,
    overlap: Overlap = iou,
) -> Indices:
    """Greedy non-maximum suppression, within each class if given. Returns the kept rows, best first."""
    if len(scores) < 2:
        return np.arange(len(scores))[:limit]

    def suppresses(winners: Indices, others: Indices) -> NDArray[np.bool_]:
        close = overlap(xyxy[winners], xyxy[others]) > threshold
        return close if classes is None else close & (classes[winners, None] == classes[others])

    def spared(winners: Indices, others: Indices) -> NDArray[np.bool_]:
        """Many boxes are halved by place, so that each is compared only with the winners near it."""
        if len(winners) * len(others) <= _NMS_PAIRS or len(others) == 1:
            return np.logical_not(suppresses(winners, others).any(axis=0))
        result, rivals = np.empty(len(others), bool), xyxy[winners]
        for half in _halves_by_place(xyxy[others]):
            near = touching(rivals, _hull(xyxy[others[half]]))
            result[half] = spared(winners[near], others[half])
        return result

    def survivors(ranked: Indices, room: int) -> Indices:
        """The better half, then what it spares of the rest: the one-by-one result in few operations."""
        if len(ranked) <= _NMS_BLOCK:
            beats = np.triu(suppresses(ranked, ranked), 1)
            alive: Any = np.ones(len(ranked), bool)
            while ((unbeaten := ~beats[alive].any(axis=0)) != alive).any():
                alive = unbeaten
            return ranked[alive][:room]
        kept, rest = survivors(ranked[: len(ranked) // 2], room), ranked[len(ranked) // 2 :]
        if len(kept) == room:
            return kept
        return np.concatenate([kept, survivors(rest[spared(kept, rest)], room - len(kept))])

    return survivors(np.argsort(-scores, kind="stable"), len(scores) if limit is None else limit)


def _halves_by_place(xyxy: Floats) -> list[Indices]:
    side = max(xyxy[:, 0], xyxy[:, 1], key=np.ptp)
    return np.split(side.argpartition(len(side) // 2), [len(side) // 2])


def _hull(xyxy: Floats) -> Floats:
    x1, y1, x2, y2 = xyxy.T
    return np.array([x1.min(), y1.min(), x2.max(), y2.max()])


def match(overlaps: Floats, threshold: float) -> Indices:
    """Pair rows with columns one to one: each row in turn takes its best free column, or -1."""
    partner = np.full(len(overlaps), -1)
    free = np.where(overlaps >= threshold, overlaps, -1)
    for row in np.flatnonzero((free >= 0).any(axis=1)):
        column = free[row].argmax()
        if free[row, column] >= 0:
            partner[row] = column
            free[:, column] = -1
    return partner
