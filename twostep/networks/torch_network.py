"""A graph as a torch module, for training and for CUDA."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from twostep.networks.folding import without_norm
from twostep.networks.graph import Graph, Network, Node, Weights

_ACTIVATIONS: dict[str, Callable[[Node], nn.Module]] = {
    "relu": lambda _: nn.ReLU(inplace=True),
    "leaky": lambda node: nn.LeakyReLU(node.slope, inplace=True),
    "silu": lambda _: nn.SiLU(inplace=True),
    "mish": lambda _: nn.Mish(inplace=True),
    "hardswish": lambda _: nn.Hardswish(inplace=True),
    "sigmoid": lambda _: nn.Sigmoid(),
}


class TorchNetwork(nn.Module):
    """Takes float `(N, 3, H, W)` RGB from 0 to 1 and returns the raw output grids."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.layers = nn.ModuleList(_layer(graph, node) for node in graph.nodes)
        self._last_reader = {
            source: index for index, node in enumerate(graph.nodes) for source in node.inputs
        }

    @classmethod
    def from_network(cls, network: Network) -> Self:
        """For inference."""
        network = without_norm(network)
        module = cls(network.graph)
        module.layers.load_state_dict({name: torch.tensor(array) for name, array in network.weights.items()})
        return module

    def weights(self) -> Weights:
        state = self.layers.state_dict()
        return {name: state[name].float().cpu().numpy().copy() for name in self.graph.weight_shapes()}

    def forward(self, images: Tensor) -> list[Tensor]:
        values: dict[int, Tensor] = {}
        for index, (node, layer) in enumerate(zip(self.graph.nodes, self.layers, strict=True)):
            values[index] = layer(_gather(node, [values[source] for source in node.inputs] or [images]))
            for source in set(node.inputs).difference(self.graph.outputs):
                if self._last_reader[source] == index:
                    del values[source]
        return [values[output] for output in self.graph.outputs]


def _gather(node: Node, inputs: list[Tensor]) -> Tensor:
    """The part of a node that has no weights."""
    match node.op:
        case "concat":
            return torch.cat(inputs, dim=1)
        case "add":
            return sum(inputs[1:], inputs[0])
        case "slice":
            return inputs[0].narrow(1, node.first_channel, node.channels)
        case "upsample":
            return functional.interpolate(inputs[0], scale_factor=node.step, mode="nearest")
        case "maxpool" if node.padding[0] == node.padding[1]:
            return functional.max_pool2d(inputs[0], node.kernel, node.step, node.padding[0])
        case "maxpool":
            padded = functional.pad(inputs[0], node.padding * 2, value=-torch.inf)
            return functional.max_pool2d(padded, node.kernel, node.step)
    return inputs[0]


def _layer(graph: Graph, node: Node) -> nn.Sequential:
    parts: OrderedDict[str, nn.Module] = OrderedDict()
    if node.op == "conv":
        depth = graph.nodes[node.inputs[0]].channels
        parts["conv"] = nn.Conv2d(
            depth,
            node.channels,
            node.kernel,
            node.step,
            node.padding[0],
            groups=node.groups,
            bias=not node.norm,
        )
    if node.norm:
        parts["norm"] = nn.BatchNorm2d(node.channels, eps=node.norm_epsilon, momentum=0.03)
    if node.activation != "linear":
        parts["activation"] = _ACTIVATIONS[node.activation](node)
    return nn.Sequential(parts)
