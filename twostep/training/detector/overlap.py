"""Overlap of paired boxes, in torch so that it has a gradient. Boxes end in centre x, y, width, height."""

import torch
from torch import Tensor

_TINY = 1e-7


def paired_overlap(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and generalised IoU, which also falls as boxes that do not touch move apart."""
    lows = first[..., :2] - first[..., 2:] / 2, second[..., :2] - second[..., 2:] / 2
    highs = lows[0] + first[..., 2:], lows[1] + second[..., 2:]
    shared = _area((torch.minimum(*highs) - torch.maximum(*lows)).clamp(min=0))
    enclosing = _area(torch.maximum(*highs) - torch.minimum(*lows)) + _TINY
    union = _area(first[..., 2:]) + _area(second[..., 2:]) - shared + _TINY
    iou = shared / union
    return iou, iou - 1 + union / enclosing


def _area(sizes: Tensor) -> Tensor:
    return sizes[..., 0] * sizes[..., 1]
