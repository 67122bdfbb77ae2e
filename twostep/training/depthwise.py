"""Quick gradients of depthwise convolutions on the CPU.

oneDNN has fast code for only some of them. The rest fall to code that is up to a hundred times slower, which
would be most of a MobileNet's or an EfficientNet's step. Here they are restated as the fast kinds.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad
from torch.nn.grad import conv2d_input, conv2d_weight
from torch.nn.modules.utils import _pair
from torch.overrides import TorchFunctionMode

type Pair = tuple[int, int]

_FAST_WIDTH = 3


class QuickDepthwise(TorchFunctionMode):
    """Applies to the convolutions called within it, whichever library's layer calls them."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is conv2d and len(args) == 7:
            images, kernel, bias, step, padding, dilation, groups = args
            is_plain = bias is None and _pair(dilation) == (1, 1) and not isinstance(padding, str)
            if is_plain and groups == len(kernel) == images.shape[1]:
                return _Depthwise.apply(
                    images.to(self._dtype), kernel.to(self._dtype), _pair(step), _pair(padding)
                )
        return func(*args, **kwargs or {})


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, kernel: Tensor, step: Pair, padding: Pair) -> Tensor:
        context.save_for_backward(images, kernel)
        context.geometry = step, padding
        return conv2d(images, kernel, None, step, padding, groups=len(kernel))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (images, kernel), (step, padding) = context.saved_tensors, context.geometry
        known = images, kernel, gradient, step, padding
        of_images, of_kernel = context.needs_input_grad[:2]
        return (
            _of_images(*known) if of_images else None,
            _of_kernel(*known) if of_kernel else None,
            None,
            None,
        )


def _of_images(images: Tensor, kernel: Tensor, gradient: Tensor, step: Pair, padding: Pair) -> Tensor:
    """With a step, only float32 is fast."""
    if step != (1, 1):
        kernel, gradient = kernel.float(), gradient.float()
    return conv2d_input(images.shape, kernel, gradient, step, padding, groups=len(kernel))


def _of_kernel(images: Tensor, kernel: Tensor, gradient: Tensor, step: Pair, padding: Pair) -> Tensor:
    """A wide kernel, or one that is wider than the image, goes in narrow strips over a padded image."""
    channels, _, height, width = kernel.shape
    if width <= _FAST_WIDTH <= images.shape[3]:
        return conv2d_weight(images, kernel.shape, gradient, step, padding, groups=channels)
    strips = []
    for first in range(0, width, _FAST_WIDTH):
        columns = min(_FAST_WIDTH, width - first)
        left, right = padding[1] - first, padding[1] - (width - first - columns)  # a negative one cuts
        seen = pad(images, (left, right, padding[0], padding[0]))
        strips.append(conv2d_weight(seen, (channels, 1, height, columns), gradient, step, groups=channels))
    return torch.cat(strips, dim=3)
