"""A detector as a flat list of plain operations, and the builder that descriptions write it with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from twostep.base.schema import Schema
from twostep.networks.cards import DetectorCard

type Weights = dict[str, np.ndarray]
type Activation = Literal["linear", "relu", "leaky", "silu", "mish", "hardswish", "sigmoid"]

INPUT = 0
MAX_NODES = 5_000
MAX_CHANNELS = 1_000_000
MAX_STRIDE = 256
MAX_KERNEL = 63
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


class Node(Schema):
    """One operation. A `conv` may be followed by batch norm; any node may be followed by an activation."""

    op: Literal["input", "conv", "maxpool", "upsample", "concat", "add", "slice"]
    inputs: tuple[int, ...] = ()
    channels: int
    stride: int
    """Input pixels per cell of this node's output."""
    kernel: int = 1
    step: int = 1
    padding: tuple[int, int] = (0, 0)
    """Cells added before and after, on both axes."""
    groups: int = 1
    first_channel: int = 0
    """Where a `slice` starts."""
    norm: bool = False
    norm_epsilon: float = 1e-3
    activation: Activation = "linear"
    slope: float = 0.1
    origin: str = ""
    """The layer's name in the file that it was read from."""


class Graph(Schema):
    """Node 0 is the RGB image, scaled to 0-1. Outputs are raw `(N, anchors × (5 + classes), H, W)` grids."""

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Every array that the graph needs, under the name that `Network.weights` and torch both use."""
        shapes: dict[str, tuple[int, ...]] = {}
        for index, node in enumerate(self.nodes):
            if node.op == "conv":
                depth = self.nodes[node.inputs[0]].channels // node.groups
                shapes[f"{index}.conv.weight"] = (node.channels, depth, node.kernel, node.kernel)
                vectors = [f"norm.{part}" for part in NORM_PARTS] if node.norm else ["conv.bias"]
                shapes |= {f"{index}.{vector}": (node.channels,) for vector in vectors}
        return shapes

    def weight_count(self) -> int:
        return sum(map(math.prod, self.weight_shapes().values()))


@dataclass(frozen=True)
class Network:
    """A whole detector. Readers of model files return one; engines and the trainer take one."""

    graph: Graph
    weights: Weights
    card: DetectorCard

    def __post_init__(self) -> None:
        for name, shape in self.graph.weight_shapes().items():
            found = self.weights[name].shape if name in self.weights else "nothing"
            if found != shape:
                raise ValueError(f"the layer list needs {shape} for {name}, but the file holds {found}")
        for output, head in zip(self.graph.outputs, self.card.heads, strict=True):
            classes = self.graph.nodes[output].channels // len(head.anchors) - 5
            if classes != len(self.card.names):
                raise ValueError(f"it predicts {classes} classes but names {len(self.card.names)}")

    def folded_conv(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A convolution's float32 kernel and bias, with its batch norm folded in."""
        node, kernel = self.graph.nodes[index], self.weights[f"{index}.conv.weight"]
        if not node.norm:
            return kernel.astype(np.float32), self.weights[f"{index}.conv.bias"].astype(np.float32)
        norm = [self.weights[f"{index}.norm.{part}"] for part in NORM_PARTS]
        return fold_norm(kernel, norm, node.norm_epsilon)


def fold_norm(
    kernel: np.ndarray, norm: Sequence[np.ndarray], epsilon: float
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias equal to a convolution followed by batch norm (`norm` is in NORM_PARTS order)."""
    gain, shift, mean, variance = (part.astype(np.float32) for part in norm)
    scale = gain / np.sqrt(variance + epsilon)
    return kernel * scale[:, None, None, None], shift - mean * scale


class Builder:
    """Appends nodes, tracking channels and stride. Methods take and return node numbers."""

    def __init__(self) -> None:
        self.nodes = [Node(op="input", channels=3, stride=1)]

    def channels(self, source: int) -> int:
        return self.nodes[source].channels

    def conv(self, source: int, channels: int, kernel: int = 1, step: int = 1, **settings: Any) -> int:
        settings = {"padding": (kernel // 2, kernel // 2), "norm": True} | settings
        stride = self.nodes[source].stride * step
        return self._add(
            "conv", [source], channels=channels, stride=stride, kernel=kernel, step=step, **settings
        )

    def maxpool(self, source: int, kernel: int, step: int, padding: tuple[int, int] = (0, 0)) -> int:
        stride = self.nodes[source].stride * step
        return self._add("maxpool", [source], stride=stride, kernel=kernel, step=step, padding=padding)

    def upsample(self, source: int, factor: int) -> int:
        stride = self.nodes[source].stride
        if factor < 1 or stride % factor:
            raise ValueError(f"a grid of stride {stride} cannot be enlarged {factor} times")
        return self._add("upsample", [source], stride=stride // factor, step=factor)

    def concat(self, sources: Sequence[int]) -> int:
        return self._add("concat", sources, channels=sum(map(self.channels, sources)))

    def slice(self, source: int, parts: int, part: int) -> int:
        """One of `parts` equal runs of channels."""
        channels, rest = divmod(self.channels(source), parts)
        if rest or not 0 <= part < parts:
            raise ValueError(f"{self.channels(source)} channels have no part {part} of {parts} equal ones")
        return self._add("slice", [source], channels=channels, first_channel=part * channels)

    def add(self, sources: Sequence[int], **settings: Any) -> int:
        if len(set(map(self.channels, sources))) > 1:
            raise ValueError("it adds layers that differ in channels")
        return self._add("add", sources, **settings)

    def graph(self, outputs: Sequence[int]) -> Graph:
        return Graph(nodes=tuple(self.nodes), outputs=tuple(outputs))

    def _add(self, op: str, sources: Sequence[int], **settings: Any) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise ValueError(f"it has more than the limit of {MAX_NODES:,} operations")
        if len({self.nodes[source].stride for source in sources}) > 1:
            raise ValueError("it joins layers that differ in resolution")
        first = self.nodes[sources[0]]
        inherited = {"op": op, "inputs": sources, "channels": first.channels, "stride": first.stride}
        self.nodes.append(node := Node.model_validate(inherited | settings))
        _check_sizes(node, first.channels)
        return len(self.nodes) - 1


def _check_sizes(node: Node, input_channels: int) -> None:
    for name, most in ("channels", MAX_CHANNELS), ("stride", MAX_STRIDE), ("kernel", MAX_KERNEL):
        if not 1 <= getattr(node, name) <= most:
            raise ValueError(f"its {name} must be from 1 to {most:,}, not {getattr(node, name):,}")
    if node.groups < 1 or node.channels % node.groups or input_channels % node.groups:
        raise ValueError(f"its channels do not divide into {node.groups} groups")
    if not max(node.kernel - node.step, 0) <= sum(node.padding) < node.kernel:
        raise ValueError("its padding does not keep the grid's size, which is not supported")
