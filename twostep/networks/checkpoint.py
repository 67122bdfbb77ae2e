"""Turn a YOLO `.pt` checkpoint, a pickle of whole torch modules, into a `Network`."""

from pathlib import Path
from typing import Any

import numpy as np

from twostep.base.errors import TwostepError, blaming
from twostep.networks.blocks import activation_settings
from twostep.networks.cards import DetectorCard
from twostep.networks.graph import NORM_PARTS, Graph, Network, Node, Weights, fold_norm
from twostep.networks.layer_list import build_graph, heads_of
from twostep.networks.pickles import Inert, read_torch_file

_SHARING_A_NORM = ("cv3", "cv2")


def read_checkpoint(path: Path) -> Network:
    content = read_torch_file(path)
    model = (content.get("ema") or content.get("model")) if isinstance(content, dict) else content
    if not isinstance(model, Inert) or not isinstance(model.get("yaml"), dict):
        raise TwostepError(f"{path}: not a YOLO checkpoint: it holds no model with a layer list")
    with blaming(path, "cannot use this checkpoint"):
        head = list(model.at("model._modules").values())[-1]
        if head.get("anchors") is None or head.get("na") is None:
            raise TwostepError(
                f"{path}: only anchor-based YOLO checkpoints are read; export this one to ONNX"
            )
        graph = build_graph(model.get("yaml"), head.get("na"), head.get("nc"))
        graph, weights = _bind(graph, model, head)
        card = DetectorCard(
            names=_names(model.get("names"), head.get("nc")),
            heads=heads_of(graph, _anchors(graph, head)),
            mirrored=bool((model.get("hyp") or {}).get("fliplr", True)),
        )
        return Network(graph, weights, card)


def _names(names: Any, count: int) -> tuple[str, ...]:
    if isinstance(names, dict):
        names = [names[key] for key in sorted(names)]
    return tuple(map(str, names if isinstance(names, list | tuple) else range(count)))


def _anchors(graph: Graph, head: Inert) -> np.ndarray:
    """In pixels. Training refits anchors in the head's buffers and leaves the layer list's as they were."""
    if isinstance(in_pixels := head.get("anchor_grid"), np.ndarray):
        return in_pixels.reshape(len(graph.outputs), -1, 2)
    strides = np.array([graph.nodes[output].stride for output in graph.outputs])
    return head.get("anchors") * strides[:, None, None]


def _bind(graph: Graph, model: Inert, head: Inert) -> tuple[Graph, Weights]:
    """Take each convolution's weights from the stored modules, which also know how it was fused."""
    nodes = list(graph.nodes)
    weights: Weights = {}
    for index, node in enumerate(graph.nodes):
        if node.op != "conv":
            continue
        module = model.at(node.origin)
        if index in graph.outputs:
            arrays = _head_conv(module, head, graph.outputs.index(index))
        else:
            owner_name, _, part = node.origin.rpartition(".")
            owner = model.at(owner_name)
            if owner.kind == "BottleneckCSP" and part in _SHARING_A_NORM:
                module, arrays = owner, _conv_with_shared_norm(owner, part)
            else:
                arrays = _rep_conv(module, node) if module.kind == "RepConv" else _plain_conv(module)
            if owner.kind == "Focus":
                arrays["conv.weight"] = _spread_over_pixels(arrays["conv.weight"])
            stored = activation_settings(module.at("act").kind, module.at("act").get("negative_slope"))
            stored["norm"] = "conv.bias" not in arrays
            if stored["norm"]:
                stored["norm_epsilon"] = module.at("bn.eps")
            nodes[index] = Node.model_validate(node.model_dump() | stored)
        weights |= {f"{index}.{name}": array for name, array in arrays.items()}
    return Graph(nodes=tuple(nodes), outputs=graph.outputs), weights


def _plain_conv(module: Inert) -> Weights:
    if tuple(module.at("conv.dilation")) != (1, 1):
        raise ValueError("dilated convolutions are not supported")
    if module.get("bn") is None:
        return {name: module.at(name) for name in ("conv.weight", "conv.bias")}
    norm = {f"norm.{part}": module.at(f"bn.{part}") for part in NORM_PARTS}
    return {"conv.weight": module.at("conv.weight")} | norm


def _conv_with_shared_norm(stage: Inert, part: str) -> Weights:
    """Two branches are joined before one batch norm, so each takes its half of it."""
    half = _SHARING_A_NORM.index(part)
    norm = {f"norm.{name}": np.split(stage.at(f"bn.{name}"), 2)[half] for name in NORM_PARTS}
    return {"conv.weight": stage.at(f"{part}.weight")} | norm


def _spread_over_pixels(kernel: np.ndarray) -> np.ndarray:
    """A `Focus` kernel for the image itself. Its inputs are stacked by column, then row, then colour."""
    channels, _, size, _ = kernel.shape
    stacked = kernel.reshape(channels, 2, 2, -1, size, size)
    return np.einsum("oxycij->ociyjx", stacked).reshape(channels, -1, 2 * size, 2 * size)


def _rep_conv(module: Inert, node: Node) -> Weights:
    """The 3×3, 1×1 and identity branches, summed into one convolution."""
    if (fused := module.get("rbr_reparam")) is not None:
        return {"conv.weight": fused.at("weight"), "conv.bias": fused.at("bias")}

    def folded(kernel: np.ndarray, norm: Inert) -> tuple[np.ndarray, np.ndarray]:
        return fold_norm(kernel, [norm.at(part) for part in NORM_PARTS], norm.at("eps"))

    kernel, bias = folded(module.at("rbr_dense.0.weight"), module.at("rbr_dense.1"))
    pointwise = [folded(module.at("rbr_1x1.0.weight"), module.at("rbr_1x1.1"))]
    if (identity_norm := module.get("rbr_identity")) is not None:
        identity = np.tile(np.eye(kernel.shape[1], dtype=np.float32), (node.groups, 1))
        pointwise.append(folded(identity[:, :, None, None], identity_norm))
    for centre, shift in pointwise:
        kernel[:, :, 1:2, 1:2] += centre
        bias += shift
    return {"conv.weight": kernel, "conv.bias": bias}


def _head_conv(conv: Inert, head: Inert, level: int) -> Weights:
    """`IDetect` adds a learnt vector before the convolution and multiplies by another after it."""
    kernel, bias = conv.at("weight").astype(np.float32), conv.at("bias").astype(np.float32)
    # Fusing folds both vectors in but leaves them in the file; the replaced `forward` tells.
    if head.get("ia") is not None and head.get("forward") is None:
        added, factor = (head.at(f"{part}.{level}.implicit").ravel() for part in ("ia", "im"))
        bias = (bias + kernel[:, :, 0, 0] @ added) * factor
        kernel = kernel * factor[:, None, None, None]
    return {"conv.weight": kernel, "conv.bias": bias}
