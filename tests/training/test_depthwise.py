import numpy as np
import pytest
import torch
from torch import nn

from twostep.training.depthwise import QuickDepthwise


def gradients(layer, images):
    outputs = layer(images)
    return torch.autograd.grad(outputs.float().square().sum(), (images, layer.weight))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_gradients_are_torchs_own_for_any_geometry(dtype, tolerance):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    for _ in range(60):
        kernel = rng.integers(1, 8, 2)
        step, padding = rng.integers(1, 4, 2), rng.integers(0, kernel // 2 + 1)
        size = np.maximum(kernel - 2 * padding, 1) + rng.integers(0, 6, 2)
        geometry = (tuple(pair.tolist()) for pair in (kernel, step, padding))
        layer = nn.Conv2d(8, 8, *geometry, groups=8, bias=False)
        images = torch.randn(2, *size, 8).permute(0, 3, 1, 2).requires_grad_()
        expected = gradients(layer, images)
        with QuickDepthwise(dtype):
            assert "Depthwise" in layer(images).grad_fn.name()
            found = gradients(layer, images)
        for ours, oracle in zip(found, expected, strict=True):
            torch.testing.assert_close(ours, oracle, rtol=0, atol=tolerance * oracle.abs().max().item())


@pytest.mark.parametrize("other", [{"bias": True}, {"dilation": 2}, {"padding": "same"}, {"groups": 4}])
def test_other_convolutions_are_left_alone(other):
    layer, images = nn.Conv2d(8, 8, 3, **{"groups": 8, "bias": False} | other), torch.randn(1, 8, 7, 7)
    expected = layer(images)
    with QuickDepthwise(torch.bfloat16):
        assert torch.equal(layer(images), expected)
