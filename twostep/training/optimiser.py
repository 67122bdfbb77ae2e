"""Muon for the dense kernels and AdamW for the rest, and the schedule of their rates.

Muon (Jordan and others, 2024) makes each update orthogonal, so that a layer learns in all directions at
once. torch's own takes no convolutions and always multiplies in bfloat16, which most CPUs only emulate.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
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
            if group["params"]:
                self._update(group["params"], group["lr"])

    def _update(self, kernels: list[Any], rate: float) -> None:
        """Kernels are taken together where they can be, as a GPU's time goes on launching each operation."""
        for kernel in kernels:
            if not self.state[kernel]:
                self.state[kernel]["velocity"] = torch.zeros_like(kernel)
        ahead, velocities = [one.grad for one in kernels], [self.state[one]["velocity"] for one in kernels]
        torch._foreach_lerp_(velocities, ahead, 1 - _MOMENTUM)
        torch._foreach_lerp_(ahead, velocities, _MOMENTUM)
        weights = list(map(_as_matrix, kernels))
        directions = orthogonalised(list(map(_as_matrix, ahead)), self._block_rows)
        lengths = _lengths(weights)
        for weight, direction, scale in zip(weights, directions, lengths / _lengths(directions), strict=True):
            weight.addcmul_(direction, scale, value=-rate)
        torch._foreach_mul_(weights, (lengths / _lengths(weights)).unbind())


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a channels-last kernel, with its shorter side as the rows."""
    matrix = kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
    return matrix.T if len(matrix) > matrix.shape[1] else matrix


def orthogonalised(matrices: Sequence[Tensor], block_rows: int) -> list[Tensor]:
    """Each matrix with the singular values of each block of its rows brought near 1."""
    blocks = [_in_blocks(matrix, block_rows) for matrix in matrices]
    by_height: dict[int, list[int]] = defaultdict(list)
    for number, one in enumerate(blocks):
        by_height[one.shape[1]].append(number)
    factors: dict[int, Tensor] = {}
    for numbers in by_height.values():
        grams = [blocks[number].bmm(blocks[number].mT) for number in numbers]
        factors.update(zip(numbers, _whitening(torch.cat(grams)).split(list(map(len, grams))), strict=True))
    return [
        factors[number].bmm(blocks[number]).flatten(0, 1)[: len(matrix)]
        for number, matrix in enumerate(matrices)
    ]


def _in_blocks(matrix: Tensor, block_rows: int) -> Tensor:
    count = math.ceil(len(matrix) / block_rows)
    if spare := -len(matrix) % count:
        matrix = pad(matrix, (0, 0, 0, spare))
    return matrix.unflatten(0, (count, -1))


def _whitening(gram: Tensor) -> Tensor:
    """The product of the Newton-Schulz steps, each of which is a polynomial of a block's Gram matrix."""
    linear, cubic, quintic = _NEWTON_SCHULZ
    squared_length = gram.diagonal(dim1=1, dim2=2).sum(dim=1).clamp(min=_TINY)[:, None, None]
    identity = torch.eye(gram.shape[1], device=gram.device)
    product, gram = identity / squared_length.sqrt(), gram / squared_length
    for _ in range(_NEWTON_SCHULZ_STEPS):
        factor = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic).add_(identity, alpha=linear)
        product, gram = factor @ product, factor @ gram @ factor
    return product


def _lengths(tensors: list[Tensor]) -> Tensor:
    return torch.stack(torch._foreach_norm(tensors)).clamp(min=_TINY)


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
