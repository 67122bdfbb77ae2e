"""YOLOv7 checkpoints and exports, against that package's own outputs."""

import shutil

import numpy as np
import pytest

from oracles.comparing import assert_same_detections, assert_same_rows, load_detector
from oracles.runner import run_oracle
from twostep import Pipeline, TwostepError
from twostep.base.boxes import clip

NAMES = ("ant", "bee", "cat")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return run_oracle("current", "make_yolov7.py", tmp_path_factory.mktemp("yolov7"))


@pytest.mark.parametrize("engine", ["openvino", "torch"])
@pytest.mark.parametrize(
    "case", ["stripped_half", "silu_detect", "fused", "mid_training", "full_size", "full_size_fused"]
)
def test_checkpoint_gives_the_same_boxes(made, case, engine):
    detector = load_detector(made / f"{case}.pt", engine)
    assert detector.names == NAMES
    assert_same_rows(detector, np.load(made / "picture.npy"), np.load(made / f"{case}.npy"))


@pytest.mark.parametrize("export", ["grid", "grid_batch"])
def test_export_with_grid_gives_the_same_boxes(made, export):
    detector = load_detector(made / f"{export}.onnx")
    assert detector.names == ("0", "1", "2")
    assert_same_rows(detector, np.load(made / "picture.npy"), np.load(made / "fused.npy"))


def test_raw_export_takes_anchors_and_names_from_its_checkpoint(made, tmp_path):
    shutil.copy(made / "raw.onnx", tmp_path / "best.onnx")
    with pytest.raises(TwostepError, match=r"without their anchors; export it with --grid, or put best\.pt"):
        load_detector(tmp_path / "best.onnx")
    shutil.copy(made / "stripped_half.pt", tmp_path / "best.pt")
    detector = load_detector(tmp_path / "best.onnx")
    assert detector.names == NAMES
    assert_same_rows(detector, np.load(made / "picture.npy"), np.load(made / "fused.npy"))


def test_raw_export_takes_anchors_from_a_yaml_file(made, tmp_path):
    shutil.copy(made / "raw.onnx", tmp_path)
    anchors = [np.ravel(head.anchors).tolist() for head in load_detector(made / "fused.pt").card.heads]
    (tmp_path / "raw.yaml").write_text(f"anchors: {anchors}")
    (tmp_path / "raw.names").write_text("x\ny\nz\n")
    detector = load_detector(tmp_path / "raw.onnx")
    assert detector.names == ("x", "y", "z")
    assert_same_rows(detector, np.load(made / "picture.npy"), np.load(made / "fused.npy"))

    (tmp_path / "raw.yaml").write_text(f"anchors: {anchors[:2]}")
    with pytest.raises(TwostepError, match=r"have \[3, 3, 3\] anchors, but the file beside it \[3, 3\]"):
        load_detector(tmp_path / "raw.onnx")


@pytest.mark.parametrize("model", ["end2end.onnx", "fused.pt"])
def test_final_boxes_are_the_same(made, model):
    pipeline = Pipeline.load(made / model, img_size=128, conf_thres=0.42, precision="fp32", threads=1)
    expected = np.load(made / "suppressed.npy")
    expected[:, :4] = clip(expected[:, :4], 128, 96)
    visible = (expected[:, 2:4] > expected[:, :2]).all(axis=1)
    assert len(pipeline.names) == 3
    assert_same_detections(pipeline(np.load(made / "picture.npy")), expected[visible])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"img_size": 640}, "was exported for 128 px only"),
        ({"augment": True}, "exported for one"),
        ({"precision": "int8"}, "is not quantised"),
        ({"engine": "torch"}, "ONNX runs on OpenVINO"),
    ],
)
def test_what_an_export_cannot_do_is_refused(made, settings, message):
    with pytest.raises(TwostepError, match=message):
        Pipeline.load(made / "grid.onnx", threads=1, **settings)
