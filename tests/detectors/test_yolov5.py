"""YOLOv5 checkpoints, old and new, and its exports, against that package's own outputs."""

import numpy as np
import pytest

from oracles.comparing import assert_same_rows, load_detector
from oracles.runner import run_oracle
from twostep import Pipeline

engines = pytest.mark.parametrize("engine", ["openvino", "torch"])


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return run_oracle("current", "make_yolov5.py", tmp_path_factory.mktemp("yolov5"))


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    return run_oracle("older", "make_yolov5.py", tmp_path_factory.mktemp("yolov5"))


def assert_agrees(model, case, engine="openvino"):
    detector = load_detector(model, engine)
    assert detector.names == (("ant",) if case == "one_class" else ("ant", "bee", "cat"))
    assert_same_rows(
        detector, np.load(model.with_name("picture.npy")), np.load(model.with_name(f"{case}.npy"))
    )


@engines
@pytest.mark.parametrize("case", ["release_7", "release_7_deep_fused", "one_class"])
def test_checkpoint_gives_the_same_boxes(current, case, engine):
    assert_agrees(current / f"{case}.pt", case, engine)


@engines
@pytest.mark.parametrize("case", ["release_5", "release_3"])
def test_checkpoint_with_focus_gives_the_same_boxes(older, case, engine):
    assert_agrees(older / f"{case}.pt", case, engine)


@pytest.mark.parametrize(
    ("export", "case"), [("fixed", "release_7"), ("dynamic", "release_7"), ("one_class", "one_class")]
)
def test_export_gives_the_same_boxes(current, export, case):
    assert_agrees(current / f"{export}.onnx", case)


def test_dynamic_export_runs_at_other_sizes_like_its_checkpoint(current):
    export, checkpoint = (
        Pipeline.load(current / model, img_size=192, precision="fp32", threads=1, conf_thres=0.4)(
            np.load(current / "picture.npy")[:50]
        )
        for model in ("dynamic.onnx", "release_7.pt")
    )
    assert len(export) == len(checkpoint) > 3
    np.testing.assert_allclose(export.xyxy, checkpoint.xyxy, atol=0.1)
