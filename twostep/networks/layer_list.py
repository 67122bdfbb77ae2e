"""Build a graph from a YOLO layer list: rows of `[from, repeats, block, arguments]`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, validate_call

from twostep.base.errors import blaming, listing
from twostep.base.schema import first_problem, refusing
from twostep.base.yamlfile import read_yaml, typed
from twostep.networks.blocks import BLOCKS, REPEATING_BLOCKS, Layer
from twostep.networks.cards import Head
from twostep.networks.graph import INPUT, Builder, Graph

_HEADS = ("Detect", "IDetect")
type _Row = tuple[int | list[int], int, str, list[Any]]


class _LayerList(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    backbone: list[_Row]
    head: list[_Row]
    depth_multiple: float = 1
    width_multiple: float = 1
    activation: str | None = None


def read_description(path: Path, class_count: int) -> tuple[Graph, tuple[Head, ...]]:
    """The graph and heads that a YAML file describes, for `class_count` classes."""
    description = typed(read_yaml(path))
    with blaming(path, "not a usable layer list"), refusing(path):
        anchors = [np.reshape(level, (-1, 2)) for level in description["anchors"]]
        graph = build_graph(description, len(anchors[0]), class_count)
        return graph, heads_of(graph, anchors)


def heads_of(graph: Graph, anchors: Iterable[np.ndarray]) -> tuple[Head, ...]:
    """A head for each output, given an `(anchors, 2)` array of pixel sizes for each."""
    return tuple(
        Head(stride=graph.nodes[output].stride, anchors=sizes.tolist())
        for output, sizes in zip(graph.outputs, anchors, strict=True)
    )


def build_graph(description: Any, anchors_per_cell: int, class_count: int) -> Graph:
    layers, builder = _LayerList.model_validate(description), Builder()
    ends: list[int] = []
    for number, row in enumerate(layers.backbone + layers.head):
        origins, _, block, _ = row
        try:
            sources = _sources(origins if isinstance(origins, list) else [origins], ends)
            if block in _HEADS:
                channels = anchors_per_cell * (5 + class_count)
                outputs = [
                    builder.conv(source, channels, norm=False, origin=f"model.{number}.m.{level}")
                    for level, source in enumerate(sources)
                ]
                return builder.graph(outputs)
            ends.append(_build_row(row, f"model.{number}", sources, layers, builder))
        except ValueError as error:
            raise ValueError(f"layer {number}, a {block}: {first_problem(error)}") from None
    raise ValueError(f"the layer list does not end in {' or '.join(_HEADS)}")


def _sources(origins: Sequence[int], ends: Sequence[int]) -> list[int]:
    if not ends:
        return [INPUT]
    if not origins or not all(-len(ends) <= origin < len(ends) for origin in origins):
        raise ValueError(f"[{listing(origins)}] names no earlier layer")
    return [ends[origin] for origin in origins]


def _build_row(row: _Row, name: str, sources: list[int], layers: _LayerList, builder: Builder) -> int:
    _, repeats, block, arguments = row
    if block not in BLOCKS:
        raise ValueError(f"the supported blocks are {listing(BLOCKS, 30)}")
    arguments = [None if argument == "None" else argument for argument in arguments]
    repeats = max(round(repeats * layers.depth_multiple), 1) if repeats > 1 else 1
    copies = 1 if block in REPEATING_BLOCKS else repeats
    for copy in range(copies):
        own_name = f"{name}.{copy}" if copies > 1 else name
        layer = Layer(builder, own_name, sources, repeats, layers.width_multiple, layers.activation or True)
        sources = [_checked(block)(layer, *arguments)]
    return sources[0]


@cache
def _checked(block: str) -> Callable[..., int]:
    """The block, with its arguments checked against its annotations."""
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))(BLOCKS[block])
