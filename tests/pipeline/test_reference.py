"""A real checkpoint and real TFLite classifiers, against the boxes that the earlier fork gives."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from support import REFERENCE, ROAD_SIGNS, needs_shared, read_jsonl, refusal, succeed
from twostep import Pipeline
from twostep.base.boxes import iou

pytestmark = needs_shared

PHOTOS = sorted(ROAD_SIGNS.glob("images/test/*"))
MODEL = ("--weights", REFERENCE / "merged.pt", "--img-size", 224)
SECOND_STAGE = REFERENCE / "cfg/second_stage"


def agreement(records, expected_file):
    """The share of boxes, on the side that has more, with a partner of the same class at IoU 0.9."""
    expected = {record["image"]: record["detections"] for record in read_jsonl(REFERENCE / expected_file)}
    agreed = ours = theirs = 0
    for record in records:
        found, wanted = record["detections"], expected[record["image"]]
        ours, theirs = ours + len(found), theirs + len(wanted)
        for box in wanted:
            same = np.reshape(
                [each["xyxy"] for each in found if each["class_id"] == box["class_id"]], (-1, 4)
            )
            agreed += (iou(np.array([box["xyxy"]], float), same) >= 0.9).any()
    return agreed / max(ours, theirs)


@pytest.mark.parametrize(
    ("flags", "expected_file", "least"),
    [
        (["--precision", "fp32"], "expected_detector.jsonl", 0.98),
        (["--precision", "fp32", "--two-step", "--score", "detector"], "expected_two_step.jsonl", 0.98),
        (["--two-step", "--score", "detector"], "expected_two_step.jsonl", 0.97),
    ],
)
def test_boxes_agree_with_the_fork(flags, expected_file, least):
    succeed("detect", *MODEL, "--source", ROAD_SIGNS / "images/test", "--nosave", "--no-trace", *flags)
    records = read_jsonl("runs/detect/exp/results.jsonl")
    assert [record["image"] for record in records] == [photo.name for photo in PHOTOS]
    assert agreement(records, expected_file) >= least


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline.load(REFERENCE / "merged.pt", SECOND_STAGE, img_size=224, precision="fp32")


def test_the_torch_engine_gives_the_same_boxes(pipeline):
    on_torch = Pipeline.load(REFERENCE / "merged.pt", SECOND_STAGE, img_size=224, engine="torch")
    for photo in PHOTOS[::100]:
        assert on_torch(photo).class_id.tolist() == pipeline(photo).class_id.tolist()
        np.testing.assert_allclose(on_torch(photo).xyxy, pipeline(photo).xyxy, atol=0.01)


def test_paths_arrays_pil_images_streams_and_threads_agree(pipeline):
    photos = PHOTOS[::40]
    streamed = [result.detections.to_records() for result in pipeline.stream(photos)]
    assert sum(map(len, streamed)) >= 10
    with ThreadPoolExecutor(4) as pool:
        for convert in (str, Image.open, lambda photo: np.asarray(Image.open(photo))):
            assert [found.to_records() for found in pool.map(pipeline, map(convert, photos))] == streamed


def test_to_supervision(pipeline):
    found = pipeline(PHOTOS[0])
    converted = found.to_supervision()
    assert converted["class_name"].tolist() == ["do_not_turn_r"]
    np.testing.assert_array_equal(converted.xyxy, found.xyxy)
    assert len(found[:0].to_supervision()) == 0


def test_a_checkpoint_runs_without_torch_and_is_converted_once_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("TWOSTEP_CACHE", str(tmp_path / "cache"))
    (tmp_path / "copy.pt").write_bytes((REFERENCE / "merged.pt").read_bytes())
    script = "import sys, twostep.cli; twostep.cli.main(); heavy = {'onnx', 'torch', 'tensorflow'}; "
    script += "print(*heavy & set(sys.modules), '.'); import openvino; assert openvino.convert_model"

    def heavy_imports(weights):
        flags = ["--weights", weights, "--second-stage", SECOND_STAGE, "--source", PHOTOS[0], "--img", "224"]
        done = subprocess.run(
            [sys.executable, "-c", script, "detect", *flags], capture_output=True, text=True
        )
        assert done.stderr == ""
        return done.stdout.splitlines()[-1]

    assert heavy_imports(REFERENCE / "merged.pt") == "onnx ."
    assert heavy_imports("copy.pt") == "."


def test_flat_weights_with_a_merged_configuration_are_refused():
    message = refusal("detect", "--weights", REFERENCE / "flat.pt", "--two-step", "--source", PHOTOS[0])
    assert "merged_names has 6" in message and "flat.pt has 18" in message and "'groups'" in message
