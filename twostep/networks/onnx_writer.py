"""Write a `Network` as ONNX: uint8 `(N, H, W, 3)` RGB in, raw grids out, and its card in the metadata."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from twostep.networks.graph import Network, Node

_OPSET = helper.make_opsetid("", 18)
_ACTIVATIONS = {"relu": "Relu", "mish": "Mish", "hardswish": "HardSwish", "sigmoid": "Sigmoid"}


def to_onnx(network: Network) -> onnx.ModelProto:
    """The model takes any batch size, and any height and width that its stride divides."""
    writer = _Writer(network)
    values: list[str] = []
    for index, node in enumerate(network.graph.nodes):
        result = writer.operation(index, node, [values[source] for source in node.inputs])
        values.append(writer.activation(node, result))
    image = helper.make_tensor_value_info("images", TensorProto.UINT8, ["batch", "height", "width", 3])
    grids = [
        helper.make_tensor_value_info(
            values[output], TensorProto.FLOAT, ["batch", network.graph.nodes[output].channels, None, None]
        )
        for output in network.graph.outputs
    ]
    graph = helper.make_graph(writer.nodes, "detector", [image], grids, writer.constants)
    model = helper.make_model_gen_version(graph, opset_imports=[_OPSET], producer_name="twostep")
    helper.set_model_props(model, network.card.as_metadata())
    return model


class _Writer:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def operation(self, index: int, node: Node, inputs: list[str]) -> str:
        before, after = node.padding
        window: dict[str, Any] = {
            "kernel_shape": [node.kernel] * 2,
            "strides": [node.step] * 2,
            "pads": [before, before, after, after],
        }
        match node.op:
            case "input":
                planes = self.emit("Transpose", "images", perm=[0, 3, 1, 2])
                return self.emit("Mul", self.emit("Cast", planes, to=TensorProto.FLOAT), np.float32(1 / 255))
            case "conv":
                return self.emit(
                    "Conv", *inputs, *self.network.folded_conv(index), group=node.groups, **window
                )
            case "maxpool":
                return self.emit("MaxPool", *inputs, **window)
            case "upsample":
                scales = np.array([1, 1, node.step, node.step], np.float32)
                rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                return self.emit("Resize", *inputs, "", scales, **rounding)
            case "concat":
                return self.emit("Concat", *inputs, axis=1)
            case "add":
                return self.emit("Sum", *inputs)
            case "slice":
                start, end, axis = np.array([[node.first_channel], [node.first_channel + node.channels], [1]])
                return self.emit("Slice", *inputs, start, end, axis)

    def activation(self, node: Node, value: str) -> str:
        match node.activation:
            case "linear":
                return value
            case "leaky":
                return self.emit("LeakyRelu", value, alpha=node.slope)
            case "silu":
                return self.emit("Mul", value, self.emit("Sigmoid", value))
        return self.emit(_ACTIVATIONS[node.activation], value)

    def emit(self, op: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        """Add one ONNX node, storing its array inputs as constants, and return its output's name."""
        name = f"{op}_{len(self.nodes)}"
        input_names = []
        for position, value in enumerate(inputs):
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), f"{name}_{position}"))
            input_names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(op, input_names, [name], name, **attributes))
        return name
