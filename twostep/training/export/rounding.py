"""Rounding a detector's kernels for int8, so that its outputs change least.

Each weight's error is made up for by the weights that are not yet rounded, as far as their inputs vary
together on real images (Frantar and others, 2023). Plain rounding is the larger half of int8's error.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from twostep.base.boxes import Floats
from twostep.base.images import Pixels
from twostep.networks.folding import without_norm
from twostep.networks.graph import Network
from twostep.networks.torch_network import TorchNetwork

_LEVELS = 63.5  # NNCF's steps up to a 7-bit filter's largest weight
_MAX_INPUTS = 2304  # a wider filter would take long, and its errors average out
_PATCHES_AN_IMAGE = 400
_DAMPING = 0.01


def with_rounded_kernels(network: Network, images: Sequence[Pixels]) -> Network:
    """Its dense kernels already lie on the grid that quantising will use."""
    network = without_norm(network)
    weights = dict(network.weights)
    for name, moments in _input_moments(network, images).items():
        kernel = weights[name]
        weights[name] = _rounded(kernel.reshape(len(kernel), -1).T, moments).T.reshape(kernel.shape)
    return replace(network, weights=weights)


@torch.inference_mode()
def _input_moments(network: Network, images: Sequence[Pixels]) -> dict[str, Floats]:
    """For each kernel, the summed outer products of the patches that it reads."""
    module, moments = TorchNetwork.from_network(network), dict[str, Floats]()

    def add(name: str, conv: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        [patches] = nn.Unfold(conv.kernel_size, 1, conv.padding, conv.stride)(inputs[0])  # type: ignore[arg-type]
        patches = patches[:, :: patches.shape[1] // _PATCHES_AN_IMAGE | 1]  # odd, so as to skip no column
        moments[name] = moments.get(name, 0) + (patches @ patches.T).double().numpy()

    for name, layer in module.layers.named_modules():
        if isinstance(layer, nn.Conv2d) and layer.groups == 1 and layer.weight[0].numel() <= _MAX_INPUTS:
            layer.register_forward_pre_hook(partial(add, f"{name}.weight"))
    for image in images:
        module(torch.tensor(image[None]).permute(0, 3, 1, 2) / 255)
    return moments


def _rounded(weights: Floats, moments: Floats) -> Floats:
    """`weights` has a row for each input and a column for each filter."""
    largest = np.abs(weights).max(axis=0)
    step = np.maximum(largest, 1e-12) / _LEVELS
    damping = np.eye(len(moments)) * (_DAMPING * moments.diagonal().mean() + 1e-9)
    spread = np.linalg.cholesky(np.linalg.inv(moments + damping))
    rounded, errors = weights.copy(), np.zeros(weights.shape)
    for row, original in enumerate(weights):
        wanted = original - spread[row, :row] @ errors[:row]
        nearest = np.rint(wanted / step).clip(-int(_LEVELS), int(_LEVELS)) * step
        rounded[row] = np.where(np.abs(original) == largest, original, nearest)  # the largest sets the grid
        errors[row] = (wanted - rounded[row]) / spread[row, row]
    return rounded
