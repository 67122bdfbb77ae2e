"""Output shapes that could be taken for another layout's."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from twostep import Pipeline, TwostepError


def load_constant(size, output, **metadata):
    """An export that answers every image with `output`."""
    nodes = [
        helper.make_node("ReduceMin", ["images"], ["darkest"], keepdims=0),
        helper.make_node("Add", ["darkest", "constant"], ["output"]),
    ]
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, size, size])
    result = helper.make_tensor_value_info("output", TensorProto.FLOAT, None)
    constant = numpy_helper.from_array(output[None].astype(np.float32), "constant")
    graph = helper.make_graph(nodes, "constant", [images], [result], [constant])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, metadata)
    onnx.save(model, "model.onnx")
    return Pipeline.load("model.onnx", precision="fp32", threads=1)


def only_box(pipeline, size):
    [box] = pipeline(np.zeros((size, size, 3), np.uint8)).to_records()
    return box["xyxy"], box["class_id"], box["confidence"]


@pytest.mark.parametrize(("size", "rows", "classes"), [(224, 3087, 5), (128, 1008, 75), (128, 1008, 79)])
def test_anchor_rows_whose_length_is_also_a_number_of_cells(size, rows, classes):
    output = np.zeros((rows, 5 + classes))
    output[7, :7] = 50, 40, 20, 10, 0.8, 0, 0.5
    pipeline = load_constant(size, output)
    assert len(pipeline.names) == classes
    assert only_box(pipeline, size) == ([40, 35, 60, 45], 1, 0.4)


def test_cell_columns_whose_length_is_also_a_number_of_anchors():
    output = np.zeros((240, 336))
    output[:6, 7] = 50, 40, 20, 10, 0, 0.5
    assert only_box(load_constant(128, output), 128) == ([40, 35, 60, 45], 1, 0.5)


def test_final_rows_of_an_exporter_that_does_not_mark_them():
    output = np.zeros((300, 6))
    output[0] = 40, 35, 60, 45, 0.5, 1
    assert only_box(load_constant(640, output, names="{0: 'a', 1: 'b'}"), 640) == ([40, 35, 60, 45], 1, 0.5)


@pytest.mark.parametrize(
    ("size", "shape"),
    [(640, (8400, 85)), (128, (336, 85)), (128, (300, 84)), (128, (1000,))],
    ids=["YOLOX", "small YOLOX", "DETR", "classifier"],
)
def test_other_families_are_refused(size, shape):
    with pytest.raises(TwostepError, match=r"model\.onnx: gives .* which is not the layout of"):
        load_constant(size, np.zeros(shape))
