"""Ultralytics' ONNX exports, against what that package predicts."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from oracles.comparing import assert_same_detections
from oracles.runner import run_oracle
from twostep import Pipeline, TwostepError
from twostep.engines.runtime import Runtime
from twostep.registry import CLASSIFIERS


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return run_oracle("current", "make_ultralytics.py", tmp_path_factory.mktemp("ultralytics"))


def assert_agrees(made, model, case):
    pipeline = Pipeline.load(model, conf_thres=0.6, precision="fp32", threads=1)
    expected = np.load(made / f"{case}.npy")
    visible = (expected[:, 2:4] > expected[:, :2]).all(axis=1)
    assert_same_detections(pipeline(np.load(made / "photo.npy")), expected[visible])
    return pipeline


@pytest.mark.parametrize("case", ["v8", "v8_with_nms", "v11_dynamic", "v26", "segment"])
def test_export_gives_the_same_detections(made, case):
    assert assert_agrees(made, made / f"{case}.onnx", case).names == ("ant", "bee", "cat")


def without_metadata(path):
    model = onnx.load(path)
    model.ClearField("metadata_props")
    onnx.save(model, "bare.onnx")
    return Path("bare.onnx")


def test_layout_is_recognised_from_its_shape_alone(made):
    Path("classes.txt").write_text("x\ny\nz\n")
    assert assert_agrees(made, without_metadata(made / "v8.onnx"), "v8").names == ("x", "y", "z")


def test_mask_coefficients_are_never_taken_for_classes(made):
    with pytest.raises(TwostepError, match="not the layout of"):
        Pipeline.load(without_metadata(made / "segment.onnx"), threads=1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("obb.onnx", "its task is 'obb'"),
        ("classifier.onnx", "its task is 'classify'"),
        ("eight.pt", "export"),
    ],
)
def test_other_models_are_refused(made, model, message):
    with pytest.raises(TwostepError, match=message):
        Pipeline.load(made / model)


def test_export_runs_without_torch(made):
    script = "import sys, twostep; twostep.Pipeline.load('v8.onnx'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=made, text=True) == "False\n"


def test_classifier_export_gives_the_same_probabilities(made):
    runtime = Runtime(precision="fp32", threads=1)
    classifier = CLASSIFIERS.create("onnx", {}, runtime, model=made / "classifier.onnx")
    expected = np.load(made / "classifier.npz")
    assert (classifier.labels, classifier.input_size) == (("ant", "bee", "cat"), (64, 64))
    np.testing.assert_allclose(classifier.predict(expected["crops"]), expected["answers"], atol=1e-4)
    with pytest.raises(TwostepError, match="its task is 'detect', where a classifier is needed"):
        CLASSIFIERS.create("onnx", {}, runtime, model=made / "v8.onnx")
