"""A classifier as ONNX: uint8 `(N, H, W, 3)` RGB in, probabilities out, and its card in the metadata."""

import io
import warnings
from copy import deepcopy

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from twostep.networks.classifier import ClassifierNetwork


class _FromPixels(nn.Module):
    def __init__(self, network: ClassifierNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor) -> Tensor:
        return self.network(crops.permute(0, 3, 1, 2).float() / 255)


def classifier_to_onnx(network: ClassifierNetwork, half: bool = False) -> onnx.ModelProto:
    """The model takes any batch size. `half` stores kernels as float16, and still computes in float32."""
    width, height = network.card.input_size
    module = _FromPixels(deepcopy(network).float().cpu()).eval()
    written = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a second where the newer one takes ten or more.
        torch.onnx.export(
            module,
            (torch.zeros(2, height, width, 3, dtype=torch.uint8),),
            written,  # type: ignore[arg-type]
            input_names=["crops"],
            output_names=["probabilities"],
            dynamic_axes={name: {0: "batch"} for name in ("crops", "probabilities")},
            opset_version=18,
            dynamo=False,
        )
    model = onnx.load_from_string(written.getvalue())
    if half:
        store_as_float16(model)
    helper.set_model_props(model, network.card.as_metadata())
    return model


def store_as_float16(model: onnx.ModelProto) -> None:
    """Halve each kernel in place, and cast it back where the graph starts."""
    for constant in model.graph.initializer:
        if constant.data_type != TensorProto.FLOAT or len(constant.dims) < 2:
            continue
        name, values = constant.name, numpy_helper.to_array(constant)
        if np.abs(values).max(initial=0) <= np.finfo(np.float16).max:
            constant.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}_half"))
            model.graph.node.insert(
                0, helper.make_node("Cast", [constant.name], [name], to=TensorProto.FLOAT)
            )
