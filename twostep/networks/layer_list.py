"""Build a graph from a YOLO layer list: rows of `[from, repeats, block, arguments]`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from twostep.base.errors import blaming, listing
from twostep.base.yamlfile import read_yaml, typed
from twostep.networks.blocks import BLOCKS, REPEATING_BLOCKS, Layer
from twostep.networks.cards import Head
from twostep.networks.graph import INPUT, Builder, Graph

YOLOV7_TINY = Path(__file__).parent / "descriptions" / "yolov7-tiny.yaml"

_HEADS = ("Detect", "IDetect")


def read_description(path: Path, class_count: int) -> tuple[Graph, tuple[Head, ...]]:
    """The graph and heads that a YAML file describes, for `class_count` classes."""
    description = typed(read_yaml(path))
    with blaming(path, "not a usable layer list"):
        anchors = [np.reshape(level, (-1, 2)) for level in description["anchors"]]
        graph = build_graph(description, len(anchors[0]), class_count)
        return graph, heads_of(graph, anchors)


def heads_of(graph: Graph, anchors: Any) -> tuple[Head, ...]:
    """A head for each output, given an `(anchors, 2)` array of pixel sizes for each."""
    return tuple(
        Head(stride=graph.nodes[output].stride, anchors=sizes.tolist())
        for output, sizes in zip(graph.outputs, anchors, strict=True)
    )


def build_graph(description: Mapping[str, Any], anchors_per_cell: int, class_count: int) -> Graph:
    builder = Builder()
    layer_ends: list[int] = []
    width, activation = description.get("width_multiple", 1), description.get("activation") or True
    for number, (origins, repeats, block, arguments) in enumerate(
        description["backbone"] + description["head"]
    ):
        name = f"model.{number}"
        origins = origins if isinstance(origins, list) else [origins]
        sources = [layer_ends[origin] for origin in origins] if layer_ends else [INPUT]
        if block in _HEADS:
            channels = anchors_per_cell * (5 + class_count)
            return builder.graph(
                [
                    builder.conv(source, channels, norm=False, origin=f"{name}.m.{level}")
                    for level, source in enumerate(sources)
                ]
            )
        if block not in BLOCKS:
            raise ValueError(f"layer {number} is a {block}; the supported blocks are {listing(BLOCKS, 30)}")
        arguments = [None if argument == "None" else argument for argument in arguments]
        repeats = max(round(repeats * description.get("depth_multiple", 1)), 1) if repeats > 1 else 1
        copies = 1 if block in REPEATING_BLOCKS else repeats
        for copy in range(copies):
            layer = Layer(
                builder, f"{name}.{copy}" if copies > 1 else name, sources, repeats, width, activation
            )
            sources = [BLOCKS[block](layer, *arguments)]
        layer_ends.append(sources[0])
    raise ValueError(f"the layer list does not end in {' or '.join(_HEADS)}")
