"""The detector's loss. Objectness learns the overlap that a box achieves, so that better boxes rank first."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from twostep.detectors.decode import OBJECTNESS
from twostep.detectors.torch_decode import by_anchor
from twostep.networks.cards import Head
from twostep.training.detector.assignment import Targets, assign, find_candidates
from twostep.training.detector.overlap import paired_overlap

_BOX_WEIGHT = 5.0


def detection_losses(grids: Sequence[Tensor], heads: Sequence[Head], targets: Targets) -> dict[str, Tensor]:
    """Each is a mean over the matched predictions."""
    levels = [by_anchor(grid, head) for grid, head in zip(grids, heads, strict=True)]
    candidates = find_candidates(levels, heads, targets)
    matched = assign(candidates, targets).nonzero(as_tuple=True)
    owner = matched[0]
    iou, generalised_iou = paired_overlap(candidates.boxes[matched], targets.boxes[owner])

    objectness = torch.cat([level[..., OBJECTNESS].flatten() for level in levels]).float()
    quality = torch.zeros_like(objectness).index_put((candidates.slot[matched],), iou.detach())
    sums = {
        "box": _BOX_WEIGHT * (1 - generalised_iou).sum(),
        "object": binary_cross_entropy_with_logits(objectness, quality, reduction="sum"),
    }
    classes = candidates.logits[matched][:, 1:]
    if classes.shape[1] > 1:  # a lone class's score is its objectness
        wanted = one_hot(targets.class_id[owner], classes.shape[1]).to(classes)
        sums["class"] = binary_cross_entropy_with_logits(classes, wanted, reduction="sum")
    return {name: total / max(len(owner), 1) for name, total in sums.items()}
