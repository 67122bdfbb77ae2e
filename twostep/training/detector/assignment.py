"""Which predictions answer for which object. It is decided anew each step, from how well they do now.

An object's candidates are the anchors, in the cells around its centre, that can reach it. It takes as many
of the best as their overlaps add up to, as in YOLOX (Ge and others, 2021).
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from twostep.detectors.decode import OBJECTNESS
from twostep.detectors.torch_decode import decode_boxes
from twostep.networks.cards import Head
from twostep.training.detector.anchors import MAX_GROWTH
from twostep.training.detector.overlap import paired_overlap

_MAX_MATCHES = 10
_OVERLAP_POWER = 6  # against the score's 1


class Targets(NamedTuple):
    """The objects of a batch. `boxes` are centres and sizes in input pixels."""

    image: Tensor
    class_id: Tensor
    boxes: Tensor


class Candidates(NamedTuple):
    """Each is `(objects, candidates, ...)`. A `slot` is a place among all the batch's predictions."""

    slot: Tensor
    usable: Tensor
    misfit: Tensor
    boxes: Tensor
    logits: Tensor
    """Objectness, then the classes."""


def find_candidates(levels: Sequence[Tensor], heads: Sequence[Head], targets: Targets) -> Candidates:
    """`levels` are the grids as `by_anchor` gives them."""
    parts, first_slot = [], 0
    for level, head in zip(levels, heads, strict=True):
        part = _level_candidates(level, head, targets)
        parts.append(part._replace(slot=part.slot + first_slot))
        first_slot += level.shape[:4].numel()
    return Candidates(*(torch.cat(column, dim=1) for column in zip(*parts, strict=True)))


def _level_candidates(level: Tensor, head: Head, targets: Targets) -> Candidates:
    _, height, width, count, _ = level.shape
    anchors = targets.boxes.new_tensor(head.anchors)
    centre = targets.boxes[:, None, :2] / head.stride - 0.5  # in cells, from the first one's middle
    cell = centre.floor() + centre.new_tensor([[0, 0], [1, 0], [0, 1], [1, 1]])
    inside = cell.clamp(min=0).minimum(centre.new_tensor([width - 1, height - 1]))
    near = ((cell == inside) & ((cell - centre).abs() <= head.centre_scale / 2)).all(dim=2)
    column, row = inside.long().unbind(dim=2)
    image = targets.image[:, None]
    slot = ((image * height + row) * width + column)[..., None] * count + torch.arange(count).to(row)

    raw = level[image, row, column].float()
    boxes = decode_boxes(raw, inside[:, :, None], anchors, head)
    misfit = (targets.boxes[:, None, None, 2:] / anchors).log().abs().amax(dim=3).exp()
    columns = slot, near[..., None].expand_as(slot), misfit.expand_as(slot), boxes, raw[..., OBJECTNESS:]
    return Candidates(*(column.flatten(1, 2) for column in columns))


@torch.no_grad()
def assign(candidates: Candidates, targets: Targets) -> Tensor:
    """A mask of the candidates that are matched. No prediction is matched twice."""
    # An object that no anchor can reach still trains the one that comes nearest.
    reach = candidates.misfit.amin(dim=1, keepdim=True).clamp(min=MAX_GROWTH)
    usable = candidates.usable & (candidates.misfit <= reach)
    iou = paired_overlap(candidates.boxes, targets.boxes[:, None])[0] * usable
    score = candidates.logits[..., 0].sigmoid()
    if candidates.logits.shape[2] > 2:
        score = score * candidates.logits[torch.arange(len(score)), :, 1 + targets.class_id].sigmoid()
    merit = torch.where(usable, score.sqrt() * iou ** (_OVERLAP_POWER / 2), -1)

    wanted = iou.topk(min(_MAX_MATCHES, iou.shape[1])).values.sum(dim=1, keepdim=True).round().clamp(min=1)
    chosen = usable & (merit.argsort(dim=1, descending=True).argsort(dim=1) < wanted)

    # Where objects want the same prediction, the one that it overlaps most has it.
    claims = chosen.flatten().nonzero()[:, 0]
    claims = claims[iou.flatten()[claims].argsort(descending=True, stable=True)]
    slots, order = candidates.slot.flatten()[claims].sort(stable=True)
    beaten = claims[order][1:][slots[1:] == slots[:-1]]
    return chosen.flatten().index_fill(0, beaten, False).view_as(chosen)
