"""Turn darknet `.weights`, with the `.cfg` and class names beside them, into a `Network`."""

import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from twostep.base.errors import TwostepError, listing
from twostep.networks.cards import DetectorCard
from twostep.networks.class_names import files_beside, read_names
from twostep.networks.darknet_cfg import read_cfg
from twostep.networks.graph import Graph, Network, Weights

_TRAINING_SUFFIX = re.compile(r"_(best|last|final|ema|\d+)$")
_WITH_NORM = ("norm.bias", "norm.weight", "norm.running_mean", "norm.running_var", "conv.weight")
_WITHOUT_NORM = ("conv.bias", "conv.weight")


def find_cfg(weights: Path) -> Path:
    """The cfg of the same stem, the one that training named these weights after, or the only one there."""
    for stem in (weights.stem, _TRAINING_SUFFIX.sub("", weights.stem)):
        if (cfg := weights.with_name(f"{stem}.cfg")).is_file():
            return cfg
    found = files_beside(weights, ".cfg")
    if len(found) != 1:
        others = f" (there are {listing(cfg.name for cfg in found)})" if found else ""
        raise TwostepError(f"{weights}: needs its {weights.stem}.cfg beside it{others}")
    return found[0]


def read_darknet(path: Path) -> Network:
    cfg = find_cfg(path)
    description = read_cfg(cfg)
    weights = _read_weights(path, description.graph, cfg)
    card = DetectorCard(
        names=read_names(path, description.class_count),
        heads=description.heads,
        input_size=description.input_size,
        resize="letterbox" if description.letterboxed else "stretch",
        mirrored=description.mirrored,
    )
    return Network(description.graph, weights, card)


def _read_weights(path: Path, graph: Graph, cfg: Path) -> Weights:
    shapes = graph.weight_shapes()
    header, length = _header_bytes(path), path.stat().st_size
    needed = header + 4 * graph.weight_count()
    if length != needed:
        raise TwostepError(f"{path}: has {length:,} bytes, but {cfg.name} needs {needed:,}")
    values = np.fromfile(path, "<f4", offset=header)
    if not np.isfinite(values).all():
        raise TwostepError(f"{path}: holds NaN or infinity, as the weights of a diverged training do")
    names = list(_stored_order(graph))
    arrays = np.split(values, np.cumsum([math.prod(shapes[name]) for name in names])[:-1])
    return {name: array.reshape(shapes[name]) for name, array in zip(names, arrays, strict=True)}


def _header_bytes(path: Path) -> int:
    """Three version numbers, then a count of images seen that grew to 64 bits in version 0.2."""
    with path.open("rb") as file:
        major, minor = struct.unpack("<2i", file.read(8).ljust(8, b"\0"))
    return 20 if 10 * major + minor >= 2 else 16


def _stored_order(graph: Graph) -> Iterator[str]:
    for index, node in enumerate(graph.nodes):
        if node.op == "conv":
            yield from (f"{index}.{part}" for part in (_WITH_NORM if node.norm else _WITHOUT_NORM))
