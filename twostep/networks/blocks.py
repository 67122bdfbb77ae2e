"""The blocks that a layer list may name, each lowered to plain operations.

A block's arguments, and the names of its parts, are those of the checkpoints that use it.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from twostep.networks.graph import Activation, Builder

_TORCH_ACTIVATIONS: dict[str, Activation] = {
    "Hardswish": "hardswish",
    "Identity": "linear",
    "LeakyReLU": "leaky",
    "Mish": "mish",
    "ReLU": "relu",
    "SiLU": "silu",
}


def activation_settings(torch_name: str, slope: float | None = None) -> dict[str, Any]:
    if torch_name not in _TORCH_ACTIVATIONS:
        raise ValueError(f"the activation {torch_name} is not supported")
    return {"activation": _TORCH_ACTIVATIONS[torch_name], "slope": 0.01 if slope is None else slope}


def _parse_activation(written: bool | str) -> dict[str, Any]:
    """Read `True` (SiLU), `False` or text such as `nn.LeakyReLU(0.1)`, without evaluating it."""
    if not isinstance(written, str):
        return activation_settings("SiLU" if written else "Identity")
    call = re.match(r"(?:nn\.)?(\w*)\(?(?:negative_slope=)?([\d.]+)?", written)
    assert call is not None  # every part of the pattern is optional
    return activation_settings(call[1], float(call[2]) if call[2] else None)


@dataclass(frozen=True)
class Layer:
    """One row of a layer list, as its block sees it."""

    builder: Builder
    name: str
    sources: list[int]
    repeats: int
    width_multiple: float
    activation: bool | str

    @property
    def source(self) -> int:
        return self.sources[0]

    def scaled(self, channels: int) -> int:
        return math.ceil(channels * self.width_multiple / 8) * 8

    def conv(self, part: str, source: int, channels: int, kernel: int = 1, step: int = 1, **more: Any) -> int:
        """A convolution, batch norm and activation, stored in checkpoints under `part` of this layer."""
        settings = _parse_activation(self.activation) | more
        return self.builder.conv(source, channels, kernel, step, origin=self.name + part, **settings)

    def pool(self, source: int, kernel: int, step: int = 1) -> int:
        return self.builder.maxpool(source, kernel, step, (kernel // 2, kernel // 2))


def conv(
    layer: Layer,
    channels: int,
    kernel: int = 1,
    step: int = 1,
    padding: int | None = None,
    groups: int = 1,
    activation: bool | str = True,
) -> int:
    settings: dict[str, Any] = {} if activation is True else _parse_activation(activation)
    if padding is not None:
        settings["padding"] = (padding, padding)
    return layer.conv("", layer.source, layer.scaled(channels), kernel, step, groups=groups, **settings)


def rep_conv(
    layer: Layer,
    channels: int,
    kernel: int = 3,
    step: int = 1,
    padding: int | None = None,
    groups: int = 1,
    activation: bool | str = True,
) -> int:
    """Its parallel branches sum to one convolution, which is how a checkpoint's are read."""
    return conv(layer, channels, kernel, step, padding, groups, activation)


def halving_pool(layer: Layer, kernel: int = 2) -> int:
    return layer.builder.maxpool(layer.source, kernel, kernel)


def spatial_pool(layer: Layer, kernel: int = 3, step: int = 1) -> int:
    return layer.pool(layer.source, kernel, step)


def concat(layer: Layer, _axis: int = 1) -> int:
    return layer.builder.concat(layer.sources)


def upsample(layer: Layer, _size: None = None, factor: int = 2, mode: str = "nearest") -> int:
    if mode != "nearest":
        raise ValueError(f"{mode} upsampling is not supported")
    return layer.builder.upsample(layer.source, factor)


def pooling_pyramid_csp(layer: Layer, channels: int) -> int:
    width = layer.scaled(channels)
    main = layer.source
    for part, kernel in ((".cv1", 1), (".cv3", 3), (".cv4", 1)):
        main = layer.conv(part, main, width, kernel)
    main = layer.builder.concat([main, *(layer.pool(main, kernel) for kernel in (5, 9, 13))])
    for part, kernel in ((".cv5", 1), (".cv6", 3)):
        main = layer.conv(part, main, width, kernel)
    bypass = layer.conv(".cv2", layer.source, width)
    return layer.conv(".cv7", layer.builder.concat([main, bypass]), width)


def tiny_elan(layer: Layer, channels: int) -> int:
    """YOLOv7-tiny's stage: two 1×1 branches, two 3×3 steps along one of them, and all four joined."""
    width = layer.scaled(channels)
    branches = [layer.conv(part, layer.source, width // 2) for part in (".bypass", ".main")]
    for part in (".first", ".second"):
        branches.append(layer.conv(part, branches[-1], width // 2, 3))
    return layer.conv(".join", layer.builder.concat(branches[::-1]), width)


def tiny_pooling_pyramid(layer: Layer, channels: int) -> int:
    """YOLOv7-tiny's neck entry: pools of three sizes, joined with a 1×1 bypass."""
    width = layer.scaled(channels)
    bypass, main = (layer.conv(part, layer.source, width) for part in (".bypass", ".main"))
    pools = [layer.pool(main, kernel) for kernel in (5, 9, 13)]
    main = layer.conv(".pooled", layer.builder.concat([*pools[::-1], main]), width)
    return layer.conv(".join", layer.builder.concat([main, bypass]), width)


def focus(layer: Layer, channels: int, kernel: int = 1) -> int:
    """Stacking each 2×2 square of pixels and convolving is one convolution of twice the size and step."""
    padding = (kernel // 2 * 2,) * 2
    return layer.conv(".conv", layer.source, layer.scaled(channels), 2 * kernel, 2, padding=padding)


def bottleneck(
    layer: Layer, channels: int, shortcut: bool = True, groups: int = 1, share: float = 0.5
) -> int:
    return _residual(layer, "", layer.source, layer.scaled(channels), shortcut, groups, share)


def _residual(
    layer: Layer, part: str, source: int, width: int, shortcut: bool, groups: int, share: float = 1
) -> int:
    narrowed = layer.conv(f"{part}.cv1", source, int(width * share))
    result = layer.conv(f"{part}.cv2", narrowed, width, 3, groups=groups)
    adds = shortcut and layer.builder.channels(source) == width
    return layer.builder.add([source, result]) if adds else result


def _residual_chain(layer: Layer, width: int, shortcut: bool, groups: int) -> int:
    result = layer.conv(".cv1", layer.source, width)
    for number in range(layer.repeats):
        result = _residual(layer, f".m.{number}", result, width, shortcut, groups)
    return result


def cross_stage(
    layer: Layer, channels: int, shortcut: bool = True, groups: int = 1, share: float = 0.5
) -> int:
    """YOLOv5's stage: a chain of bottlenecks, joined with a 1×1 bypass."""
    inner = int(layer.scaled(channels) * share)
    branches = [_residual_chain(layer, inner, shortcut, groups), layer.conv(".cv2", layer.source, inner)]
    return layer.conv(".cv3", layer.builder.concat(branches), layer.scaled(channels))


def early_cross_stage(
    layer: Layer, channels: int, shortcut: bool = True, groups: int = 1, share: float = 0.5
) -> int:
    """The stage of YOLOv5 before its release 4, with one more 1×1 convolution after the chain."""
    inner = int(layer.scaled(channels) * share)
    main = layer.conv(".cv3", _residual_chain(layer, inner, shortcut, groups), inner)
    branches = [main, layer.conv(".cv2", layer.source, inner)]
    return layer.conv(".cv4", layer.builder.concat(branches), layer.scaled(channels))


def pooling_pyramid(layer: Layer, channels: int, kernels: Sequence[int] = (5, 9, 13)) -> int:
    main = layer.conv(".cv1", layer.source, layer.builder.channels(layer.source) // 2)
    pools = [layer.pool(main, kernel) for kernel in kernels]
    return layer.conv(".cv2", layer.builder.concat([main, *pools]), layer.scaled(channels))


def chained_pooling_pyramid(layer: Layer, channels: int, kernel: int = 5) -> int:
    levels = [layer.conv(".cv1", layer.source, layer.builder.channels(layer.source) // 2)]
    for _ in range(3):
        levels.append(layer.pool(levels[-1], kernel))
    return layer.conv(".cv2", layer.builder.concat(levels), layer.scaled(channels))


def inverted_bottleneck(
    layer: Layer, channels: int, expansion: int, kernel_before: int, kernel_after: int, step: int = 1
) -> int:
    """MobileNetV4's block: expand and project, with a depthwise kernel (0 for none) around the expansion."""
    main, depth, width = layer.source, layer.builder.channels(layer.source), layer.scaled(channels)
    if kernel_before:
        first_step = 1 if kernel_after else step
        main = layer.conv(
            ".before", main, depth, kernel_before, first_step, groups=depth, activation="linear"
        )
    main = layer.conv(".expand", main, wide := depth * expansion)
    if kernel_after:
        main = layer.conv(".after", main, wide, kernel_after, step, groups=wide)
    main = layer.conv(".project", main, width, activation="linear")
    return layer.builder.add([main, layer.source]) if (step, depth) == (1, width) else main


BLOCKS: dict[str, Callable[..., int]] = {
    "Bottleneck": bottleneck,
    "BottleneckCSP": early_cross_stage,
    "C3": cross_stage,
    "Concat": concat,
    "Conv": conv,
    "Focus": focus,
    "InvertedBottleneck": inverted_bottleneck,
    "MP": halving_pool,
    "RepConv": rep_conv,
    "SP": spatial_pool,
    "SPP": pooling_pyramid,
    "SPPCSPC": pooling_pyramid_csp,
    "SPPF": chained_pooling_pyramid,
    "TinyELAN": tiny_elan,
    "TinySPP": tiny_pooling_pyramid,
    "nn.Upsample": upsample,
}

REPEATING_BLOCKS = frozenset({"BottleneckCSP", "C3"})
"""Blocks that use `Layer.repeats` themselves; any other is built that many times in a row."""
