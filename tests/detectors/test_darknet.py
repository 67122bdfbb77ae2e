"""Darknet models, against OpenCV 4's reader."""

from pathlib import Path

import numpy as np
import pytest

import darknet_models
from darknet_models import like_v3_tiny
from oracles.comparing import load_detector
from oracles.runner import run_oracle
from support import SHARED, needs_shared, read_jsonl, refusal, succeed
from twostep import Pipeline
from twostep.base.boxes import clip, iou, match, to_corners
from twostep.base.images import write_image
from twostep.detectors import Frame
from twostep.networks.onnx_writer import to_onnx
from twostep.networks.store import read_network, save_network

FASTEST = SHARED / "models/darknet/yolo-fastest-1.1-xl.weights"
FAMILIES = {
    "v3_tiny": (0, 1, 0),
    "v4": (0, 2, 5),
    "v4_tiny": (0, 2, 0),
    "v7_tiny": (1, 0, 0),
    "one_class": (0, 2, 5),
}
PICTURE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)


def refused(weights):
    write_image(Path("picture.png"), PICTURE)
    return refusal("detect", "--weights", weights, "--source", "picture.png")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("darknet")
    np.save(folder / "picture.npy", PICTURE)
    for family, version in FAMILIES.items():
        getattr(darknet_models, f"like_{family}")().save(folder / family, version)
    return run_oracle("older", "read_darknet.py", folder)


@pytest.mark.parametrize("engine", ["openvino", "torch"])
@pytest.mark.parametrize("family", FAMILIES)
def test_random_network_agrees_with_opencv(made, family, engine):
    xyxy, scores = load_detector(made / f"{family}.weights", engine, None).detect(Frame("", PICTURE), 0)
    rows = np.load(made / f"{family}.npy")
    expected = to_corners(rows[:, :4] * (96, 64, 96, 64))
    ours = (np.abs(expected[:, None] - xyxy).max(axis=2)).argmin(axis=1)  # OpenCV lists them in another order
    assert len(set(ours)) == len(xyxy) == len(rows)
    np.testing.assert_allclose(xyxy[ours], expected, rtol=2e-3, atol=0.05)
    scored = rows[:, 5:] > 0  # OpenCV zeroes low scores
    assert scored.mean() > 0.2
    np.testing.assert_allclose(scores[ours][scored], rows[:, 5:][scored], atol=1e-3)


@needs_shared
def test_real_model_agrees_with_opencv():
    photos = SHARED / "data/coco_val128/images/val"
    succeed(
        "detect", "--weights", FASTEST, "--source", photos, "--precision", "fp32", "--nosave", "--threads", 1
    )
    expected = {line["image"]: line["detections"] for line in read_jsonl(FASTEST.with_name("expected.jsonl"))}
    agreeing = most = 0
    for line in read_jsonl("runs/detect/exp/results.jsonl"):
        both = line["detections"], expected[line["image"]]
        most += max(map(len, both))
        if all(both):
            boxes = [
                clip(np.array([box["xyxy"] for box in side]), line["width"], line["height"]) for side in both
            ]
            same_class = np.equal.outer(*([box["class_id"] for box in side] for side in both))
            agreeing += (match(iou(*boxes) * same_class, 0.9) >= 0).sum()
    assert agreeing / most >= 0.97


@pytest.mark.parametrize("suffix", [".safetensors", ".onnx"])
@pytest.mark.parametrize(("family", "names"), [("v4_tiny", "a\nb\nc\n"), ("one_class", "a\n")])
def test_our_own_files_keep_the_model(family, names, suffix):
    weights = getattr(darknet_models, f"like_{family}")().save("tiny")
    Path("tiny.names").write_text(names)
    network, ours = read_network(weights), Path(f"ours{suffix}")
    if suffix == ".onnx":
        ours.write_bytes(to_onnx(network).SerializeToString())
    else:
        save_network(network, ours)
    first, second = (load_detector(path, img_size=None) for path in (weights, ours))
    assert second.card == first.card
    before, after = (each.detect(Frame("", PICTURE), 0) for each in (first, second))
    np.testing.assert_allclose(after.xyxy, before.xyxy, rtol=0.02, atol=0.1)
    np.testing.assert_allclose(after.scores, before.scores, atol=0.01)


def test_image_is_stretched_unless_the_cfg_letterboxes():
    stretching, padding = (
        load_detector(like_v3_tiny(letter_box=choice).save(choice), img_size=None) for choice in (0, 1)
    )
    squeezed = np.repeat(PICTURE[::2], 2, axis=0)
    whole, half = (
        stretching.detect(Frame("", pixels), 0).xyxy for pixels in (squeezed.repeat(2, 0), squeezed)
    )
    np.testing.assert_allclose(whole, half * (1, 2, 1, 2), rtol=1e-4, atol=1e-3)
    assert len(padding.detect(Frame("", PICTURE[:32]), 0).xyxy) == len(half) // 2


def test_weights_of_the_wrong_length_are_refused_with_both_lengths():
    weights = like_v3_tiny().save("model")
    content = weights.read_bytes()
    for changed in (content[:-4], content + bytes(400), b""):
        weights.write_bytes(changed)
        needed = len(content) if changed else len(content) - 4
        assert f"has {len(changed):,} bytes, but model.cfg needs {needed:,}" in refused(weights)


def test_cfg_and_names_are_found_as_training_leaves_them():
    like_v3_tiny().save("custom").rename("custom_best.weights")
    Path("other.cfg").write_text("")
    Path("coco.names").write_text("a\nb\n")
    Path("obj.names").write_bytes(b"\xef\xbb\xbfred ant\r\nno\r\n3\r\n\r\n")
    assert Pipeline.load("custom_best.weights").names == ("red ant", "no", "3")
    Path("obj.names").write_text("x\ny\nz")
    assert Pipeline.load("custom_best.weights").names == ("x", "y", "z")


def test_cfg_may_be_typed_loosely():
    clean = read_network(weights := like_v3_tiny().save("model"))
    text = Path("model.cfg").read_text().replace("=", " = ").replace("leaky", "leaky  # usual")
    text = text.replace("batch_normalize", "cbn", 1)  # the same layer, trained across batches
    Path("model.cfg").write_bytes(("\ufeff; tiny\n" + text).replace("\n", "\r\n").encode())
    loose = read_network(weights)
    assert (loose.graph, loose.card) == (clean.graph, clean.card)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("classes=3", "classes=4", "4 classes need filters=18 in the layer before, not 16"),
        ("[upsample]", "[reorg]", "[reorg]: the supported layers are"),
        ("activation=leaky", "activation=selu", "line 6: [convolutional]: the activation selu"),
        ("pad=1", "pad=1\ndilation=2", "dilation=2 is not supported"),
        ("pad=1", "pad=0", "its padding does not keep the grid's size"),
        ("channels=3", "channels=1", "[net]: channels=1 is not supported"),
        ("layers=7", "layers=70", "layers=70 names no earlier layer"),
        ("mask=2,3", "mask=3,4", "its mask does not fit its 4 anchors"),
        ("filters=4", "filters=four", "filters must be numeric, not 'four'"),
        ("filters=4", "filters=900000", "but model.cfg needs"),
        ("anchors=5,", "anchors=nan,", "anchors must be numeric, not 'nan,"),
        ("[upsample]\nstride=2", "[upsample]\nstride=3", "stride 8 cannot be enlarged 3 times"),
        ("size=2\nstride=2", "size=60\nstride=60", "its stride must be from 1 to 256, not 3,600"),
        ("[upsample]", "[route]\nlayers=-1,-1\n" * 40, "its channels must be from 1 to 1,000,000"),
        ("[upsample]", "#" * 10**6, "larger than the limit of 1,000,000 bytes"),
        ("width=96", "width 96", "line 2: expected [section] or key=value"),
        ("[net]", "[nett]", "starts with [net]"),
    ],
    ids=lambda text: text[:20],
)
def test_a_cfg_that_cannot_be_built_is_refused(old, new, message):
    cfg = like_v3_tiny()
    cfg.text = cfg.text.replace(old, new)
    assert message in refused(cfg.save("model"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"voc.names": "a\nb"}, "voc.names: lists 2 classes, but model.weights has 3"),
        ({"a.names": "a\nb\nc", "b.names": "x\ny\nz"}, "may be in a.names, b.names"),
    ],
)
def test_doubtful_names_are_refused(files, message):
    for name, text in files.items():
        Path(name).write_text(text)
    assert message in refused(like_v3_tiny().save("model"))


def test_weights_without_a_cfg_are_refused():
    Path("lone.weights").write_bytes(bytes(100))
    assert "needs its lone.cfg beside it" in refused("lone.weights")
