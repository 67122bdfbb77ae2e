"""Turn a YOLO `.pt` checkpoint, a pickle of whole torch modules, into a `Network`."""

from pathlib import Path
from typing import Any

import numpy as np

from twostep.base.errors import TwostepError, blaming
from twostep.base.schema import refusing
from twostep.networks.blocks import activation_settings
from twostep.networks.cards import DetectorCard
from twostep.networks.graph import NORM_PARTS, Graph, Network, Node, Weights, fold_norm
from twostep.networks.layer_list import build_graph, heads_of
from twostep.networks.pickles import MAX_PACKING, Inert, read_torch_file

_SHARING_A_NORM = ("cv3", "cv2")
type _Shape = tuple[int, ...]


def read_checkpoint(path: Path) -> Network:
    content = read_torch_file(path)
    with blaming(path, "cannot use this checkpoint"), refusing(path):
        model = (content.get("ema") or content.get("model")) if isinstance(content, dict) else content
        if not isinstance(model, Inert) or not isinstance(model.get("yaml"), dict):
            raise TwostepError(f"{path}: not a YOLO checkpoint: it holds no model with a layer list")
        head = list(model.at("model._modules").values())[-1]
        if head.get("anchors") is None or head.get("na") is None:
            raise TwostepError(
                f"{path}: only anchor-based YOLO checkpoints are read; export this one to ONNX"
            )
        anchor_count, class_count = int(head.at("na")), int(head.at("nc"))
        graph = build_graph(model.get("yaml"), anchor_count, class_count)
        if graph.weight_count() > MAX_PACKING * path.stat().st_size:
            raise ValueError("its layer list needs more weights than the file holds")
        graph, weights = _bind(graph, model, head)
        card = DetectorCard(
            names=_names(model.get("names"), class_count),
            heads=heads_of(graph, _anchors(graph, head, anchor_count)),
            mirrored=bool((model.get("hyp") or {}).get("fliplr", True)),
        )
        return Network(graph, weights, card)


def _names(names: Any, count: int) -> tuple[str, ...]:
    if isinstance(names, dict):
        names = [names[key] for key in sorted(names)]
    is_readable = isinstance(names, list | tuple) and all(isinstance(name, str | int) for name in names)
    return tuple(map(str, names if is_readable else range(count)))


def _anchors(graph: Graph, head: Inert, count: int) -> np.ndarray:
    """In pixels. Training refits anchors in the head's buffers and leaves the layer list's as they were."""
    shape = len(graph.outputs), count, 2
    if isinstance(in_pixels := head.get("anchor_grid"), np.ndarray):
        return in_pixels.reshape(shape)
    strides = np.array([graph.nodes[output].stride for output in graph.outputs])
    return head.array("anchors", *shape) * strides[:, None, None]


def _bind(graph: Graph, model: Inert, head: Inert) -> tuple[Graph, Weights]:
    """Take each convolution's weights from the stored modules, which also know how it was fused."""
    nodes, shapes = list(graph.nodes), graph.weight_shapes()
    weights: Weights = {}
    for index, node in enumerate(graph.nodes):
        if node.op != "conv":
            continue
        shape = shapes[f"{index}.conv.weight"]
        if index in graph.outputs:
            arrays = _head_conv(model.at(node.origin), shape, head, graph.outputs.index(index))
        else:
            module, arrays = _inner_conv(model, node, shape)
            stored = activation_settings(module.at("act").kind, module.at("act").get("negative_slope"))
            stored["norm"] = "conv.bias" not in arrays
            if stored["norm"]:
                stored["norm_epsilon"] = module.at("bn.eps")
            nodes[index] = Node.model_validate(node.model_dump() | stored)
        weights |= {f"{index}.{name}": array for name, array in arrays.items()}
    return Graph(nodes=tuple(nodes), outputs=graph.outputs), weights


def _inner_conv(model: Inert, node: Node, shape: _Shape) -> tuple[Inert, Weights]:
    """The module that holds a convolution's activation, and its weights."""
    owner_name, _, part = node.origin.rpartition(".")
    module, owner = model.at(node.origin), model.at(owner_name)
    if owner.kind == "BottleneckCSP" and part in _SHARING_A_NORM:
        return owner, _conv_with_shared_norm(owner, part, shape)
    if owner.kind == "Focus":
        return module, _focus_conv(module, shape)
    if module.kind == "RepConv":
        return module, _rep_conv(module, shape, node.groups)
    return module, _plain_conv(module, shape)


def _norm(module: Inert, path: str, channels: int) -> Weights:
    return {f"norm.{part}": module.array(f"{path}.{part}", channels) for part in NORM_PARTS}


def _with_bias(conv: Inert, shape: _Shape) -> Weights:
    return {"conv.weight": conv.array("weight", *shape), "conv.bias": conv.array("bias", shape[0])}


def _plain_conv(module: Inert, shape: _Shape) -> Weights:
    if tuple(module.at("conv.dilation")) != (1, 1):
        raise ValueError("dilated convolutions are not supported")
    if module.get("bn") is None:
        return _with_bias(module.at("conv"), shape)
    return {"conv.weight": module.array("conv.weight", *shape)} | _norm(module, "bn", shape[0])


def _conv_with_shared_norm(stage: Inert, part: str, shape: _Shape) -> Weights:
    """Two branches are joined before one batch norm, so each takes its half of it."""
    half = _SHARING_A_NORM.index(part)
    norm = {name: np.split(both, 2)[half] for name, both in _norm(stage, "bn", 2 * shape[0]).items()}
    return {"conv.weight": stage.array(f"{part}.weight", *shape)} | norm


def _focus_conv(module: Inert, shape: _Shape) -> Weights:
    """A `Focus` kernel for the image itself. Its inputs are stacked by column, then row, then colour."""
    channels, depth, size = shape[0], shape[1], shape[2] // 2
    arrays = _plain_conv(module, (channels, 4 * depth, size, size))
    stacked = arrays["conv.weight"].reshape(channels, 2, 2, depth, size, size)
    return arrays | {"conv.weight": np.einsum("oxycij->ociyjx", stacked).reshape(shape)}


def _rep_conv(module: Inert, shape: _Shape, groups: int) -> Weights:
    """The 3×3, 1×1 and identity branches, summed into one convolution."""
    if (fused := module.get("rbr_reparam")) is not None:
        return _with_bias(fused, shape)
    channels, depth = shape[:2]

    def folded(kernel: np.ndarray, norm: str) -> tuple[np.ndarray, np.ndarray]:
        return fold_norm(kernel, [*_norm(module, norm, channels).values()], float(module.at(f"{norm}.eps")))

    kernel, bias = folded(module.array("rbr_dense.0.weight", *shape), "rbr_dense.1")
    pointwise = [folded(module.array("rbr_1x1.0.weight", channels, depth, 1, 1), "rbr_1x1.1")]
    if module.get("rbr_identity") is not None:
        identity = np.tile(np.eye(channels // groups, depth, dtype=np.float32), (groups, 1))
        pointwise.append(folded(identity[:, :, None, None], "rbr_identity"))
    for centre, shift in pointwise:
        kernel[:, :, 1:2, 1:2] += centre
        bias += shift
    return {"conv.weight": kernel, "conv.bias": bias}


def _head_conv(conv: Inert, shape: _Shape, head: Inert, level: int) -> Weights:
    """`IDetect` adds a learnt vector before the convolution and multiplies by another after it."""
    kernel, bias = (array.astype(np.float32) for array in _with_bias(conv, shape).values())
    # Fusing folds both vectors in but leaves them in the file; the replaced `forward` tells.
    if head.get("ia") is not None and head.get("forward") is None:
        added = head.array(f"ia.{level}.implicit", 1, shape[1], 1, 1).ravel()
        factor = head.array(f"im.{level}.implicit", 1, shape[0], 1, 1).ravel()
        bias = (bias + kernel[:, :, 0, 0] @ added) * factor
        kernel = kernel * factor[:, None, None, None]
    return {"conv.weight": kernel, "conv.bias": bias}
