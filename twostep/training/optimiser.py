"""Muon for the dense kernels and AdamW for the rest, and the schedule of their rates.

Muon (Jordan and others, 2024) makes each update orthogonal, so that a layer learns in all directions at
once. torch's own takes no convolutions and always multiplies in bfloat16, which most CPUs only emulate.
"""

import math
from collections.abc import Iterable, Set
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

WARM_UP = 0.03  # shares of the run
DECAY = 0.75
LAST_RATE = 0.02  # of the peak

_MOMENTUM = 0.9
_MAX_RANK = 512  # orthogonalising a larger kernel would cost more than the rest of the step
# The cost grows with the rows that are made orthogonal to each other, so a large network gets fewer.
_BLOCK_ROWS, _LARGE_NETWORK_BLOCK_ROWS = 128, 32
_LARGE_NETWORK_WEIGHTS = 4_000_000
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_NEWTON_SCHULZ_STEPS = 4
_TINY = 1e-20


class Muon(torch.optim.Optimizer):
    """The rate is a step's length as a share of the kernel's, so it suits new and trained layers alike.

    A kernel keeps its length, which takes the place of weight decay.
    """

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {})
        weights = sum(kernel.numel() for group in self.param_groups for kernel in group["params"])
        self._block_rows = _BLOCK_ROWS if weights < _LARGE_NETWORK_WEIGHTS else _LARGE_NETWORK_BLOCK_ROWS

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if not (state := self.state[kernel]):
                    state["velocity"] = torch.zeros_like(kernel)
                ahead = kernel.grad.lerp(state["velocity"].lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM)
                stored = ahead.permute(0, 2, 3, 1)  # channels last, so flattening copies nothing
                direction = orthogonalised(stored.flatten(1), self._block_rows).reshape(stored.shape)
                length = _length(kernel)
                kernel.addcmul_(
                    direction.permute(0, 3, 1, 2), length / _length(direction), value=-group["lr"]
                )
                kernel *= length / _length(kernel)


def orthogonalised(matrix: Tensor, block_rows: int) -> Tensor:
    """The matrix with the singular values of each block, along its shorter side, brought near 1."""
    rows, columns = matrix.shape
    if rows > columns:
        return orthogonalised(matrix.T, block_rows).T
    count = math.ceil(rows / block_rows)
    if spare := -rows % count:
        matrix = pad(matrix, (0, 0, 0, spare))
    blocks = matrix.reshape(count, -1, columns)

    # Each step multiplies by a polynomial of the Gram matrix, so all can be taken on that small square.
    linear, cubic, quintic = _NEWTON_SCHULZ
    gram = blocks @ blocks.mT
    squared_length = gram.diagonal(dim1=1, dim2=2).sum(dim=1).clamp(min=_TINY)[:, None, None]
    identity = torch.eye(gram.shape[1], device=gram.device)
    product, gram = identity / squared_length.sqrt(), gram / squared_length
    for _ in range(_NEWTON_SCHULZ_STEPS):
        factor = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic).add_(identity, alpha=linear)
        product, gram = factor @ product, factor @ gram @ factor
    return (product @ blocks).flatten(0, 1)[:rows]


def _length(tensor: Tensor) -> Tensor:
    return tensor.norm().clamp(min=_TINY)


def make_optimisers(
    model: nn.Module, muon_rate: float, adam_rate: float, trained: Set[Tensor], trained_share: float
) -> list[torch.optim.Optimizer]:
    """Parameters that are `trained` already learn at `trained_share` of the rates."""
    kernels = {layer.weight for layer in model.modules() if _suits_muon(layer)}

    def groups(for_muon: bool, rate: float) -> list[dict[str, Any]]:
        own = [one for one in model.parameters() if one.requires_grad and (one in kernels) == for_muon]
        return [
            {"params": [one for one in own if (one in trained) == is_gentle], "lr": peak, "peak": peak}
            for is_gentle, peak in ((False, rate), (True, rate * trained_share))
        ]

    adam = torch.optim.AdamW(groups(False, adam_rate), betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    optimisers = Muon(groups(True, muon_rate)), adam
    return [one for one in optimisers if any(group["params"] for group in one.param_groups)]


def _suits_muon(layer: nn.Module) -> bool:
    """A kernel without a bias has batch norm behind it, so its length does not matter."""
    if not isinstance(layer, nn.Conv2d) or layer.groups > 1 or layer.bias is not None:
        return False
    return min(layer.weight.flatten(1).shape) <= _MAX_RANK


def set_rates(optimisers: Iterable[torch.optim.Optimizer], progress: float) -> None:
    """Rise, hold and fall as `progress` goes from 0 to 1."""
    share = max(min(progress / WARM_UP, 1, (1 - progress) / DECAY), LAST_RATE)
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * share
