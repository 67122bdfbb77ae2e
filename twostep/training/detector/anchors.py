"""Anchors that suit a dataset's boxes. Sizes are `(N, 2)` widths and heights in input pixels."""

from collections.abc import Sequence

import numpy as np

from twostep.base.boxes import Floats
from twostep.networks.cards import Head

MAX_GROWTH = 4.0  # the most that a head can enlarge its anchor

_ROUNDS = 30
_MAX_SIZES = 20_000
_MIN_REACHED = 0.98


def fit_anchors(heads: Sequence[Head], sizes: Floats) -> tuple[Head, ...]:
    """Cluster the sizes by ratio, and give the smallest anchors to the finest grid."""
    count = sum(len(head.anchors) for head in heads)
    logs = np.log(_sample(sizes))
    centres = logs[np.linspace(0, len(logs), 2 * count + 1)[1::2].astype(int)]
    for _ in range(_ROUNDS):
        nearest = ((logs[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        for cluster in np.unique(nearest):
            centres[cluster] = logs[nearest == cluster].mean(axis=0)
    anchors = iter(np.exp(centres[centres.sum(axis=1).argsort()]).round(1).tolist())
    fitted = list(heads)
    for place in np.argsort([head.stride for head in heads], kind="stable"):
        own = tuple(tuple(next(anchors)) for _ in heads[place].anchors)
        fitted[place] = heads[place].model_copy(update={"anchors": own})
    return tuple(fitted)


def anchors_suit(heads: Sequence[Head], sizes: Floats) -> bool:
    """Whether nearly every box is within some anchor's reach."""
    ratios = _sample(sizes)[:, None] / np.concatenate([head.anchors for head in heads])
    misfit = np.maximum(ratios, 1 / ratios).max(axis=2).min(axis=1)
    return bool((misfit < MAX_GROWTH).mean() >= _MIN_REACHED)


def _sample(sizes: Floats) -> Floats:
    """An even sample, from small to large."""
    ordered = np.maximum(sizes[sizes.prod(axis=1).argsort()], 2, dtype=np.float64)
    return ordered[:: 1 + len(ordered) // _MAX_SIZES]
