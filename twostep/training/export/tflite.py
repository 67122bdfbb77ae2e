"""A classifier as TFLite: its ONNX form is replayed in TensorFlow, channels last, and converted.

The model takes one float crop `(1, H, W, 3)` from 0 to 255 and returns probabilities.
"""

import io
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from onnx.helper import get_attribute_value
from onnx.numpy_helper import to_array
from onnxscript.optimizer import fold_constants, optimize
from tensorflow.lite.tools import flatbuffer_utils

from twostep.base.boxes import Floats
from twostep.base.images import Pixels
from twostep.training.classifier.scoring import Predict

_CHANNELS_LAST = [0, 2, 3, 1]


def to_tflite(model: onnx.ModelProto, half: bool, calibration: Sequence[Pixels]) -> bytes:
    """With crops to calibrate on, everything between the input and the output is int8."""
    sides = model.graph.input[0].type.tensor_type.shape.dim
    sides[0].dim_value = 1
    shape = [side.dim_value for side in sides]
    # Padding is worked out from shapes, which are all constants now.
    fold_constants(model, onnx_shape_inference=True, should_fold=lambda _: True)
    graph = optimize(model).graph
    function = tf.function(lambda crop: _replay(graph, crop), autograph=False)
    concrete = function.get_concrete_function(tf.TensorSpec(shape, name="crop"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], function)
    if half or calibration:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if half:
        converter.target_spec.supported_types = [tf.float16]
    if calibration:
        converter.representative_dataset = lambda: ([crop[None].astype(np.float32)] for crop in calibration)
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        content = converter.convert()
    return _with_metadata(content, {entry.key: entry.value for entry in model.metadata_props})


def read_tflite(path: Path) -> Predict:
    interpreter = Interpreter(model_content=path.read_bytes())
    interpreter.allocate_tensors()
    [taken], [given] = interpreter.get_input_details(), interpreter.get_output_details()

    def one(crop: Pixels) -> Floats:
        interpreter.set_tensor(taken["index"], crop[None].astype(np.float32))
        interpreter.invoke()
        return interpreter.get_tensor(given["index"])[0]

    return lambda crops: np.stack([one(crop) for crop in crops])


def _with_metadata(content: bytes, metadata: dict[str, str]) -> bytes:
    model, schema = (
        flatbuffer_utils.convert_bytearray_to_object(bytearray(content)),
        flatbuffer_utils.schema_fb,
    )
    for name, text in metadata.items():
        entry, buffer = schema.MetadataT(), schema.BufferT()
        entry.name, entry.buffer, buffer.data = (
            name,
            len(model.buffers),
            np.frombuffer(text.encode(), np.uint8),
        )
        model.metadata.append(entry)
        model.buffers.append(buffer)
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _replay(graph: onnx.GraphProto, crop: Any) -> Any:
    """Every array of four axes is moved to channels last, so a kernel is `(out, height, width, in)`."""
    arrays = {constant.name: to_array(constant) for constant in graph.initializer}
    values = {
        name: array.transpose(_CHANNELS_LAST) if array.ndim == 4 else array for name, array in arrays.items()
    }
    values[graph.input[0].name] = crop
    for node in graph.node:
        if node.op_type not in _OPERATIONS:
            raise ValueError(f"it uses {node.op_type}, and only convolutional networks are supported")
        settings = {attribute.name: get_attribute_value(attribute) for attribute in node.attribute}
        values[node.output[0]] = _OPERATIONS[node.op_type](settings, *map(values.get, node.input))
    return values[graph.output[0].name]


def _padded(settings: dict[str, Any], image: Any) -> Any:
    top, left, bottom, right = pads = settings.get("pads", [0] * 4)
    return tf.pad(image, [[0, 0], [top, bottom], [left, right], [0, 0]]) if any(pads) else image


def _conv(settings: dict[str, Any], image: Any, kernel: np.ndarray, bias: np.ndarray | None = None) -> Any:
    image, steps = _padded(settings, image), [1, *settings.get("strides", [1, 1]), 1]
    spread = settings.get("dilations")
    if settings.get("group", 1) == len(kernel) == image.shape[3]:
        result = tf.nn.depthwise_conv2d(image, kernel.transpose(1, 2, 0, 3), steps, "VALID", dilations=spread)
    else:
        result = tf.nn.conv2d(image, kernel.transpose(1, 2, 3, 0), steps, "VALID", dilations=spread)
    return result if bias is None else result + bias


def _pad(_: Any, image: Any, pads: np.ndarray, value: Any = None) -> Any:
    return tf.pad(image, pads.reshape(2, 4).T[_CHANNELS_LAST], constant_values=value or 0)


def _max_pool(settings: dict[str, Any], image: Any) -> Any:
    """Padding with zeros is right after a ReLU; anywhere else the export fails its check."""
    return tf.nn.max_pool2d(_padded(settings, image), settings["kernel_shape"], settings["strides"], "VALID")


def _mean(settings: dict[str, Any], image: Any, _axes: Any = None) -> Any:
    return tf.reduce_mean(image, [1, 2], keepdims=bool(settings.get("keepdims", True)))


def _gemm(settings: dict[str, Any], rows: Any, matrix: np.ndarray, bias: Any = 0) -> Any:
    return tf.matmul(rows, matrix.T if settings.get("transB") else matrix) + bias


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda _, first, second: tf.add(first, second),
    "Cast": lambda _, value: value,
    "Clip": lambda _, value, low, high: tf.clip_by_value(value, low, high),
    "Conv": _conv,
    "Div": lambda _, value, divisor: tf.multiply(value, 1 / divisor),
    "Flatten": lambda _, value: tf.reshape(value, [1, -1]),
    "Gemm": _gemm,
    "GlobalAveragePool": _mean,
    "HardSigmoid": lambda _, value: tf.nn.relu6(value + 3) * (1 / 6),
    "HardSwish": lambda _, value: value * tf.nn.relu6(value + 3) * (1 / 6),
    "MaxPool": _max_pool,
    "Mul": lambda _, first, second: tf.multiply(first, second),
    "Pad": _pad,
    "ReduceMean": _mean,
    "Relu": lambda _, value: tf.nn.relu(value),
    "Reshape": lambda _, value, _shape: tf.reshape(value, [1, -1]),
    "Sigmoid": lambda _, value: tf.sigmoid(value),
    "Softmax": lambda _, value: tf.nn.softmax(value),
    "Sub": lambda _, first, second: tf.subtract(first, second),
    "Transpose": lambda _, value: value,  # the one that takes the crop to channels first
}
