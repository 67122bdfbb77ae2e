"""Build a graph from a darknet `.cfg`, in which each section after the first is a layer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from twostep.base.errors import TwostepError, listing
from twostep.base.schema import refusing
from twostep.networks.cards import MAX_SIDE, Head
from twostep.networks.darknet_sections import Section, read_sections
from twostep.networks.graph import INPUT, Activation, Builder, Graph

_NORM_EPSILON = 1e-5
_ACTIVATIONS: dict[str, Activation] = {
    "leaky": "leaky",
    "linear": "linear",
    "logistic": "sigmoid",
    "mish": "mish",
    "relu": "relu",
    "swish": "silu",
}
# Keys that change what a layer computes and are not built here, with the value that leaves them unused.
_UNSUPPORTED = {
    "antialiasing": "0",
    "binary": "0",
    "channels": "3",
    "coordconv": "0",
    "dilation": "1",
    "dontload": "0",
    "dontloadscales": "0",
    "flipped": "0",
    "maxpool_depth": "0",
    "scale": "1",
    "share_index": "",
    "stride_x": "",
    "stride_y": "",
    "weights_type": "none",
    "xnor": "0",
}


class Description(NamedTuple):
    graph: Graph
    heads: tuple[Head, ...]
    class_count: int
    input_size: tuple[int, int]
    letterboxed: bool
    mirrored: bool


class _Lowering:
    """Turns each section into nodes. A method returns the node that its layer ends in."""

    def __init__(self) -> None:
        self.builder = Builder()
        self.ends: list[int] = []
        self.heads: dict[int, Head] = {}
        self.class_counts: set[int] = set()

    @property
    def last(self) -> int:
        return self.ends[-1] if self.ends else INPUT

    def earlier(self, section: Section, key: str) -> list[int]:
        numbers = section.integers(key)
        if not all(-len(self.ends) <= number < len(self.ends) for number in numbers):
            raise ValueError(f"{key}={section.values[key]} names no earlier layer")
        return [self.ends[number] for number in numbers]

    def convolutional(self, section: Section) -> int:
        kernel, groups = section.integer("size", 1), section.integer("groups", 1)
        padding = kernel // 2 if section.is_on("pad") else section.integer("padding", 0, least=0)
        return self.builder.conv(
            self.last,
            section.integer("filters", 1),
            kernel,
            section.integer("stride", 1),
            padding=(padding, padding),
            groups=groups,
            norm=section.is_on("batch_normalize") or section.is_on("cbn"),
            norm_epsilon=_NORM_EPSILON,
            activation=_activation(section, "logistic"),
        )

    def maxpool(self, section: Section) -> int:
        step = section.integer("stride", 1)
        kernel = section.integer("size", step)
        padding = section.integer("padding", kernel - 1, least=0)
        return self.builder.maxpool(self.last, kernel, step, (padding // 2, padding - padding // 2))

    def upsample(self, section: Section) -> int:
        return self.builder.upsample(self.last, section.integer("stride", 2))

    def route(self, section: Section) -> int:
        sources = self.earlier(section, "layers")
        if (parts := section.integer("groups", 1)) > 1:
            part = section.integer("group_id", 0, least=0)
            sources = [self.builder.slice(source, parts, part) for source in sources]
        return self.builder.concat(sources) if len(sources) > 1 else sources[0]

    def shortcut(self, section: Section) -> int:
        sources = [self.last, *self.earlier(section, "from")]
        return self.builder.add(sources, activation=_activation(section, "linear"))

    def dropout(self, _section: Section) -> int:
        return self.last

    def yolo(self, section: Section) -> int:
        sides, classes = section.numbers("anchors"), section.integer("classes", 20)
        anchors = list(zip(sides[::2], sides[1::2], strict=False))
        mask = section.integers("mask") if "mask" in section.values else range(section.integer("num", 1))
        if len(sides) % 2 or not all(0 <= index < len(anchors) for index in mask):
            raise ValueError(f"its mask does not fit its {len(sides) / 2:g} anchors")
        node, needed = self.builder.nodes[self.last], len(mask) * (5 + classes)
        if node.channels != needed:
            raise ValueError(
                f"{classes} classes need filters={needed} in the layer before, not {node.channels}"
            )
        is_squared = section.is_on("new_coords")
        if is_squared and node.activation == "sigmoid":  # the decoder applies it, to candidates only
            self.builder.nodes[self.last] = node.model_copy(update={"activation": "linear"})
        self.class_counts.add(classes)
        self.heads[self.last] = Head(
            stride=node.stride,
            anchors=tuple(anchors[index] for index in mask),
            centre_scale=section.numbers("scale_x_y", 1)[0],
            size_coding="squared" if is_squared else "exponential",
            scores_lone_class=True,
        )
        return self.last


_LAYERS: dict[str, Callable[[_Lowering, Section], int]] = {
    "convolutional": _Lowering.convolutional,
    "conv": _Lowering.convolutional,
    "maxpool": _Lowering.maxpool,
    "max": _Lowering.maxpool,
    "upsample": _Lowering.upsample,
    "route": _Lowering.route,
    "shortcut": _Lowering.shortcut,
    "dropout": _Lowering.dropout,
    "yolo": _Lowering.yolo,
}


def read_cfg(path: Path) -> Description:
    net, *layers = read_sections(path)
    lowering = _Lowering()
    with _reading(net, path):
        size = net.integer("width", most=MAX_SIDE), net.integer("height", most=MAX_SIDE)
        letterboxed, mirrored = net.is_on("letter_box"), net.is_on("flip", 1)
    for section in layers:
        with _reading(section, path):
            if section.kind not in _LAYERS:
                raise ValueError(f"the supported layers are {listing(_LAYERS)}")
            lowering.ends.append(_LAYERS[section.kind](lowering, section))
    if len(lowering.class_counts) != 1:
        problem = "its [yolo] layers differ in classes" if lowering.heads else "has no [yolo] layer"
        raise TwostepError(f"{path}: {problem}")
    graph, heads = lowering.builder.graph(list(lowering.heads)), tuple(lowering.heads.values())
    return Description(graph, heads, lowering.class_counts.pop(), size, letterboxed, mirrored)


@contextmanager
def _reading(section: Section, path: Path) -> Iterator[None]:
    """Refuse its unsupported keys, and name its line in any error."""
    with refusing(f"{path}, line {section.line}: [{section.kind}]"):
        for key, unused in _UNSUPPORTED.items():
            if section.values.get(key, unused) != unused:
                raise ValueError(f"{key}={section.values[key]} is not supported")
        yield


def _activation(section: Section, default: str) -> Activation:
    if (name := section.values.get("activation", default)) not in _ACTIVATIONS:
        raise ValueError(f"the activation {name} is not one of {listing(_ACTIVATIONS)}")
    return _ACTIVATIONS[name]
