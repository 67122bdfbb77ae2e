"""Build a graph from a darknet `.cfg`: `[sections]` of `key=value` lines, each section a layer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from twostep.base.errors import TwostepError, listing
from twostep.base.files import read_text
from twostep.networks.cards import Head
from twostep.networks.graph import INPUT, Activation, Builder, Graph

_NORM_EPSILON = 1e-5
_MAX_WINDOW = 63
_MAX_SIDE = 8192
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
    "deform": "0",
    "dilation": "1",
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


@dataclass
class _Section:
    kind: str
    line: int
    values: dict[str, str] = field(default_factory=dict)

    def numbers(self, key: str, default: object = None) -> list[float]:
        if key not in self.values and default is None:
            raise ValueError(f"{key} is missing")
        text = self.values.get(key, str(default))
        try:
            return [float(item) for item in text.removesuffix(",").split(",")]
        except ValueError:
            raise ValueError(f"{key} must be numeric, not '{text[:40]}'") from None

    def integers(self, key: str, default: object = None) -> list[int]:
        if not all(number.is_integer() for number in self.numbers(key, default)):
            raise ValueError(f"{key} must be whole, not '{self.values[key][:40]}'")
        return [int(number) for number in self.numbers(key, default)]

    def integer(self, key: str, default: int | None = None, least: int = 1, most: int = 1_000_000) -> int:
        number, *others = self.integers(key, default)
        if others or not least <= number <= most:
            raise ValueError(f"{key} must be one number from {least} to {most:,}, not {self.values.get(key)}")
        return number

    def is_on(self, key: str, default: int = 0) -> bool:
        return self.integer(key, default, least=0) > 0

    def activation(self, default: str) -> Activation:
        if (name := self.values.get("activation", default)) not in _ACTIVATIONS:
            raise ValueError(f"the activation {name} is not one of {listing(_ACTIVATIONS)}")
        return _ACTIVATIONS[name]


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

    def earlier(self, section: _Section, key: str) -> list[int]:
        numbers = section.integers(key)
        if not all(-len(self.ends) <= number < len(self.ends) for number in numbers):
            raise ValueError(f"{key}={section.values[key]} names no earlier layer")
        return [self.ends[number] for number in numbers]

    def convolutional(self, section: _Section) -> int:
        kernel, groups = section.integer("size", 1, most=_MAX_WINDOW), section.integer("groups", 1)
        channels = section.integer("filters", 1)
        if channels % groups or self.builder.channels(self.last) % groups:
            raise ValueError(f"its channels do not divide into {groups} groups")
        padding = kernel // 2 if section.is_on("pad") else section.integer("padding", 0, 0, _MAX_WINDOW)
        step = section.integer("stride", 1, most=_MAX_WINDOW)
        _check_window(kernel, step, 2 * padding)
        return self.builder.conv(
            self.last,
            channels,
            kernel,
            step,
            padding=(padding, padding),
            groups=groups,
            norm=section.is_on("batch_normalize"),
            norm_epsilon=_NORM_EPSILON,
            activation=section.activation("logistic"),
        )

    def maxpool(self, section: _Section) -> int:
        step = section.integer("stride", 1, most=_MAX_WINDOW)
        kernel = section.integer("size", step, most=_MAX_WINDOW)
        padding = section.integer("padding", kernel - 1, least=0)
        _check_window(kernel, step, padding)
        return self.builder.maxpool(self.last, kernel, step, (padding // 2, padding - padding // 2))

    def upsample(self, section: _Section) -> int:
        stride = self.builder.nodes[self.last].stride
        return self.builder.upsample(self.last, section.integer("stride", 2, most=stride))

    def route(self, section: _Section) -> int:
        sources = self.earlier(section, "layers")
        if (parts := section.integer("groups", 1)) > 1:
            part = section.integer("group_id", 0, least=0)
            sources = [self.builder.slice(source, parts, part) for source in sources]
        return self.builder.concat(sources) if len(sources) > 1 else sources[0]

    def shortcut(self, section: _Section) -> int:
        sources = [self.last, *self.earlier(section, "from")]
        return self.builder.add(sources, activation=section.activation("linear"))

    def dropout(self, _section: _Section) -> int:
        return self.last

    def yolo(self, section: _Section) -> int:
        sides, classes = section.numbers("anchors"), section.integer("classes", 20)
        anchors = list(zip(sides[::2], sides[1::2], strict=False))
        mask = section.integers("mask", ",".join(map(str, range(section.integer("num", 1)))))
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
        [centre_scale] = section.numbers("scale_x_y", 1)
        self.class_counts.add(classes)
        self.heads[self.last] = Head(
            stride=node.stride,
            anchors=tuple(anchors[index] for index in mask),
            centre_scale=centre_scale,
            size_coding="squared" if is_squared else "exponential",
        )
        return self.last


_LAYERS: dict[str, Callable[[_Lowering, _Section], int]] = {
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


def _check_window(kernel: int, step: int, padding: int) -> None:
    if not kernel - step <= padding < kernel:
        raise ValueError("its padding does not keep the grid's size, which is not supported")


def read_cfg(path: Path) -> Description:
    net, *layers = _read_sections(path)
    lowering, section = _Lowering(), net
    try:
        _refuse_unsupported(net)
        size = net.integer("width", most=_MAX_SIDE), net.integer("height", most=_MAX_SIDE)
        letterboxed, mirrored = net.is_on("letter_box"), net.is_on("flip", 1)
        for section in layers:
            if section.kind not in _LAYERS:
                raise ValueError(f"the supported layers are {listing(_LAYERS)}")
            _refuse_unsupported(section)
            lowering.ends.append(_LAYERS[section.kind](lowering, section))
    except ValueError as error:
        raise TwostepError(f"{path}, line {section.line}: [{section.kind}]: {error}") from None
    if len(lowering.class_counts) != 1:
        problem = "its [yolo] layers differ in classes" if lowering.heads else "has no [yolo] layer"
        raise TwostepError(f"{path}: {problem}")
    graph, heads = lowering.builder.graph(list(lowering.heads)), tuple(lowering.heads.values())
    return Description(graph, heads, lowering.class_counts.pop(), size, letterboxed, mirrored)


def _refuse_unsupported(section: _Section) -> None:
    for key, unused in _UNSUPPORTED.items():
        if section.values.get(key, unused) != unused:
            raise ValueError(f"{key}={section.values[key]} is not supported")


def _read_sections(path: Path) -> list[_Section]:
    sections: list[_Section] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        text = re.sub(r"^\s*;.*|#.*|\s", "", line)
        if heading := re.fullmatch(r"\[(\w+)\]", text):
            sections.append(_Section(heading[1], number))
        elif sections and (setting := re.fullmatch(r"([a-z]\w*)=(.*)", text)):
            sections[-1].values.setdefault(setting[1], setting[2])  # darknet, too, keeps the first
        elif text:
            raise TwostepError(f"{path}, line {number}: expected [section] or key=value, not {text[:40]!r}")
    if not sections or sections[0].kind not in ("net", "network"):
        raise TwostepError(f"{path}: a darknet cfg starts with [net]")
    return sections
