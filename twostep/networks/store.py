"""Detector files: twostep's own `.safetensors`, and which reader each other suffix takes."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from twostep.base.errors import TwostepError, blaming, listing
from twostep.base.files import write_file
from twostep.base.schema import validated
from twostep.networks.cards import DetectorCard, read_card
from twostep.networks.checkpoint import read_checkpoint
from twostep.networks.darknet import read_darknet
from twostep.networks.graph import Graph, Network


def save_network(network: Network, path: Path) -> None:
    """Kernels are stored as float16, which halves the file; the small vectors keep float32."""
    arrays = {
        name: np.ascontiguousarray(network.weights[name], np.float16 if len(shape) > 1 else np.float32)
        for name, shape in network.graph.weight_shapes().items()
    }
    metadata = network.card.as_metadata() | {"graph": network.graph.model_dump_json(exclude_defaults=True)}
    write_file(path, save(arrays, metadata))


def _read_own(path: Path) -> Network:
    with blaming(path, "cannot use this model"), safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if (card := read_card(DetectorCard, metadata, path)) is None:
            raise TwostepError(f"{path}: not a detector written by twostep")
        graph = validated(Graph, json.loads(metadata["graph"]), path)
        return Network(graph, {name: file.get_tensor(name) for name in graph.weight_shapes()}, card)


_READERS: dict[str, Callable[[Path], Network]] = {
    ".pt": read_checkpoint,
    ".pth": read_checkpoint,
    ".safetensors": _read_own,
    ".weights": read_darknet,
}


def read_network(path: Path) -> Network:
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise TwostepError(f"{path}: expected a detector ending in {listing(_READERS)}")
    return reader(path)
