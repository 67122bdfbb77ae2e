"""A YOLO network's raw grids as boxes, in torch: for training's gradients, and for staying on a GPU."""

import torch
from torch import Tensor

from twostep.detectors.decode import MAX_EXPONENT
from twostep.networks.cards import Head


def by_anchor(grid: Tensor, head: Head) -> Tensor:
    """A raw grid as `(N, H, W, anchors, 5 + classes)`, which copies nothing if it is channels-last."""
    return grid.permute(0, 2, 3, 1).unflatten(3, (len(head.anchors), -1))


def decode_boxes(raw: Tensor, cell: Tensor, anchor: Tensor, head: Head) -> Tensor:
    """Centres and sizes in input pixels, from predictions, their (column, row), and their anchors' sizes."""
    squashed = raw[..., :4].sigmoid()
    centre = (cell + (squashed[..., :2] - 0.5) * head.centre_scale + 0.5) * head.stride
    if head.size_coding == "squared":
        growth = (2 * squashed[..., 2:]) ** 2
    else:
        growth = raw[..., 2:4].clamp(max=MAX_EXPONENT).exp()
    return torch.cat([centre, growth * anchor], dim=-1)
