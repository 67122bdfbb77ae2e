"""The network that training starts from: a description, perhaps with an ImageNet backbone, or a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from twostep.base.errors import TwostepError, blaming, listing
from twostep.base.yamlfile import read_yaml, typed
from twostep.config.locations import locate_source
from twostep.detectors.decode import OBJECTNESS
from twostep.networks.cards import DetectorCard, Head
from twostep.networks.darknet_cfg import read_cfg
from twostep.networks.graph import INPUT, NORM_PARTS, Graph, Weights
from twostep.networks.layer_list import read_description
from twostep.networks.store import read_network
from twostep.networks.torch_network import TorchNetwork
from twostep.training.settings import DESCRIPTIONS

_FIRST_OBJECTNESS = 0.005


@dataclass(frozen=True)
class Start:
    """`weights` are those that are trained already; `size` is the input size that the source asks for."""

    graph: Graph
    card: DetectorCard
    weights: Weights
    size: int | None = None

    @property
    def trained_nodes(self) -> list[int]:
        return sorted({int(name.partition(".")[0]) for name in self.weights})

    @property
    def has_trained_heads(self) -> bool:
        return self.graph.outputs[0] in self.trained_nodes

    @property
    def backbone(self) -> list[int]:
        """The trained nodes that come before the first enlargement or output."""
        enlargements = [index for index, node in enumerate(self.graph.nodes) if node.op == "upsample"]
        return [
            index for index in self.trained_nodes if index < min(*enlargements, *self.graph.outputs, math.inf)
        ]


def locate_start(weights: str) -> Path:
    packaged = {path.stem: path for path in sorted(DESCRIPTIONS.glob("*.yaml"))}
    if not (path := packaged.get(weights) or Path(weights)).exists():
        raise TwostepError(f"{weights}: no such file; the packaged descriptions are {listing(packaged)}")
    return locate_source(path)


def read_start(path: Path, names: tuple[str, ...]) -> Start:
    if path.suffix.lower() == ".cfg":
        cfg = read_cfg(path)
        graph = _for_classes(cfg.graph, cfg.heads, len(names))
        return Start(graph, DetectorCard(names=names, heads=cfg.heads), {}, max(cfg.input_size))
    if path.suffix.lower() not in (".yaml", ".yml"):
        return _from_model(path, names)
    graph, heads = read_description(path, len(names))
    description, weights = typed(read_yaml(path)), dict[str, np.ndarray]()
    if architecture := description.get("pretrained"):
        with blaming(path, f"its backbone does not match {architecture}"):
            graph, weights = _with_imagenet_backbone(graph, architecture)
    return Start(graph, DetectorCard(names=names, heads=heads), weights, description.get("input_size"))


def build_module(start: Start) -> TorchNetwork:
    module = TorchNetwork(start.graph)
    weights = dict(start.weights)
    if not start.has_trained_heads:
        for output, head in zip(start.graph.outputs, start.card.heads, strict=True):
            weights[f"{output}.conv.bias"] = np.tile(_first_biases(start.card.names), len(head.anchors))
    module.layers.load_state_dict(
        {name: torch.tensor(array) for name, array in weights.items()}, strict=False
    )
    return module


def _first_biases(names: Sequence[str]) -> np.ndarray:
    """Few objects and every class as likely, so that the first steps are not spent on learning that."""
    chances = np.array([0.5] * OBJECTNESS + [_FIRST_OBJECTNESS] + [1 / (len(names) + 1)] * len(names))
    return np.log(chances / (1 - chances)).astype(np.float32)


def _from_model(path: Path, names: tuple[str, ...]) -> Start:
    """Outputs keep what they know of boxes, of objectness, and of the classes whose names stay."""
    network = read_network(path)
    old_names, weights = network.card.names, dict(network.weights)
    rows = [*range(5), *(5 + old_names.index(name) if name in old_names else -1 for name in names)]
    is_new = np.array(rows) < 0
    for output, head in zip(network.graph.outputs, network.card.heads, strict=True):
        kernel, bias = (
            array.reshape(len(head.anchors), -1, *array.shape[1:])[:, rows]
            for array in network.folded_conv(output)
        )
        kernel[:, is_new], bias[:, is_new] = 0, _first_biases(names)[is_new]
        weights[f"{output}.conv.weight"] = kernel.reshape(bias.size, *kernel.shape[2:])
        weights[f"{output}.conv.bias"] = bias.ravel()
    graph = _for_classes(network.graph, network.card.heads, len(names))
    return Start(graph, network.card.model_copy(update={"names": names}), weights)


def _for_classes(graph: Graph, heads: Sequence[Head], count: int) -> Graph:
    outputs = zip(graph.outputs, heads, strict=True)
    return _changed(
        graph,
        {output: {"channels": len(head.anchors) * (5 + count), "norm": False} for output, head in outputs},
    )


def _with_imagenet_backbone(graph: Graph, architecture: str) -> tuple[Graph, Weights]:
    """Fill the graph's first convolutions with those of a timm model, in order, for as long as they agree."""
    from twostep.networks.classifier import build_body, timm_settings

    layers = list(build_body(architecture, 0, (224, 224), pretrained=True).modules())
    sources = zip(
        (layer for layer in layers if isinstance(layer, nn.Conv2d)),
        (layer for layer in layers if isinstance(layer, nn.BatchNorm2d)),
        strict=False,
    )
    shapes, weights, epsilons = graph.weight_shapes(), {}, {}
    convs = (index for index, node in enumerate(graph.nodes) if node.op == "conv")
    for index, (conv, norm) in zip(convs, sources, strict=False):
        if shapes[f"{index}.conv.weight"] != conv.weight.shape:
            break
        weights[f"{index}.conv.weight"] = conv.weight.numpy(force=True)
        weights |= {f"{index}.norm.{part}": getattr(norm, part).numpy(force=True) for part in NORM_PARTS}
        epsilons[index] = {"norm_epsilon": norm.eps}
    if not weights:
        raise ValueError("the first convolutions differ")

    # The graph takes pixels from 0 to 1, so the first layer takes over timm's normalisation.
    settings, first = timm_settings(architecture), INPUT + 1
    kernel = weights[f"{first}.conv.weight"]
    kernel /= np.reshape(settings.std, (3, 1, 1))
    weights[f"{first}.norm.running_mean"] += kernel.sum(axis=(2, 3)) @ settings.mean
    return _changed(graph, epsilons), weights


def _changed(graph: Graph, changes: dict[int, dict[str, Any]]) -> Graph:
    nodes = tuple(node.model_copy(update=changes.get(index)) for index, node in enumerate(graph.nodes))
    return graph.model_copy(update={"nodes": nodes})
