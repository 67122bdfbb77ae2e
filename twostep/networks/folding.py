"""A detector as inference wants it."""

from dataclasses import replace

from twostep.networks.graph import Network, Weights


def without_norm(network: Network) -> Network:
    """The same function, with batch norm folded into the convolutions."""
    weights: Weights = {}
    for index, node in enumerate(network.graph.nodes):
        if node.op == "conv":
            weights[f"{index}.conv.weight"], weights[f"{index}.conv.bias"] = network.folded_conv(index)
    nodes = tuple(node.model_copy(update={"norm": False}) for node in network.graph.nodes)
    return replace(network, graph=network.graph.model_copy(update={"nodes": nodes}), weights=weights)
