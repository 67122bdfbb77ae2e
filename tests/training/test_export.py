import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from onnx.reference import ReferenceEvaluator

from support import refusal, succeed
from twostep import Pipeline
from twostep.base.errors import TwostepError
from twostep.base.images import read_image
from twostep.networks.cards import ClassifierCard
from twostep.networks.classifier import ClassifierNetwork, read_classifier
from twostep.training.export.checks import probe_images
from twostep.training.export.classifier import export_classifier
from twostep.training.settings import USUAL_CLASSIFIER
from twostep_plugins.classifiers.tflite import TFLiteClassifier


def in_torch(network, crops):
    with torch.no_grad():
        return network(torch.tensor(crops).permute(0, 3, 1, 2) / 255).numpy()


def test_an_exported_detector_finds_the_same_boxes_at_its_new_size(fitted, shapes):
    source, image = fitted / "detector.safetensors", shapes / "images/test/0.png"
    succeed("export", source, "--out", "detector.onnx", "--img-size", 160)
    expected = Pipeline.load(source, False, img_size=160, engine="torch")(image)
    assert len(expected)
    np.testing.assert_allclose(
        Pipeline.load("detector.onnx", precision="fp32")(image).xyxy, expected.xyxy, atol=0.01
    )


def test_int8_is_kept_only_if_its_score_holds(fitted, shapes, monkeypatch):
    command = (
        "export",
        fitted / "detector.safetensors",
        "--precision",
        "int8",
        "--data",
        fitted / "work/merged",
    )
    assert "val map50" in succeed(*command, "--out", "kept.onnx", "--max-drop", 10)
    pipeline = Pipeline.load("kept.onnx", precision="int8")
    assert len(pipeline(shapes / "images/test/0.png")) == 2

    # Ranges taken from a nearly black picture clip everything that a real one gives.
    monkeypatch.setattr(
        "twostep.training.export.detector.read_image", lambda _: np.ones((128, 128, 3), np.uint8)
    )
    assert "not written; int8 loses" in refusal(*command, "--out", "lost.onnx")
    assert [path.name for path in Path().iterdir()] == ["kept.onnx"]


def test_an_exported_classifier_is_plain_onnx(fitted):
    succeed("export", fitted / "classifier.safetensors", "--out", "classifier.onnx", "--img-size", 32)
    crops = probe_images((32, 32), 1)
    [answer] = ReferenceEvaluator("classifier.onnx").run(None, {"crops": crops})
    np.testing.assert_allclose(
        answer, in_torch(read_classifier(fitted / "classifier.safetensors"), crops), atol=1e-3
    )


@pytest.mark.parametrize(("precision", "megabytes"), [("fp16", 6), ("int8", 3)])
def test_tflite_names_crops_as_its_source_does(fitted, precision, megabytes):
    source, folder = fitted / "classifier.safetensors", fitted / "work/crops"
    options = "--precision", precision, "--data", folder, "--max-drop", 20
    succeed("export", source, "--out", "model.tflite", *options)
    crops = np.stack([read_image(path) for path in sorted(folder.glob("val/arrow*/*.png"))])
    answers = TFLiteClassifier(Path("model.tflite")).predict(crops)
    assert (answers.argmax(axis=1) == in_torch(read_classifier(source), crops).argmax(axis=1)).mean() > 0.9
    assert Path("model.tflite").stat().st_size < megabytes * 1e6


@pytest.mark.parametrize("architecture", ["efficientnet_b0", "efficientnet-b0", USUAL_CLASSIFIER])
def test_all_efficientnets_become_tflite(architecture):
    torch.manual_seed(0)
    network = ClassifierNetwork(
        ClassifierCard(architecture=architecture, labels=("a", "b"), input_size=(64, 32))
    )
    for layer in network.modules():
        layer.momentum = 1.0
    crops = probe_images((64, 32), 16)
    in_torch(network, crops)  # gives batch norm real statistics; without them every answer is alike
    export_classifier(network.eval(), Path("model.tflite"))
    expected = in_torch(network, crops)
    assert np.ptp(expected[:, 0]) > 0.05
    np.testing.assert_allclose(TFLiteClassifier(Path("model.tflite")).predict(crops), expected, atol=2e-3)


def test_an_export_that_disagrees_with_its_source_is_not_written(fitted, monkeypatch):
    monkeypatch.setattr(
        "twostep.training.export.classifier._in_torch", lambda _: lambda crops: np.full(1, 2.0)
    )
    with pytest.raises(TwostepError, match="differ from the source"):
        export_classifier(read_classifier(fitted / "classifier.safetensors"), Path("model.onnx"))
    assert not list(Path().iterdir())


def test_bad_requests_are_refused(fitted, shapes):
    source = shutil.copy(fitted / "detector.safetensors", "detector.safetensors")
    assert "--data" in refusal("export", source, "--precision", "int8")
    assert "arrow left" in refusal("export", source, "--precision", "int8", "--data", shapes)
    assert "ONNX" in refusal("export", source, "--out", "detector.tflite")
    assert "classifier.safetensors" in refusal("export", fitted)
    assert "is an export itself" in refusal("export", fitted / "classifier.onnx", "--out", "a.tflite")
    Path("detector.onnx").write_text("mine")
    assert "already exists" in refusal("export", source)
    assert Path("detector.onnx").read_text() == "mine"
