import shutil
from pathlib import Path

import numpy as np
import pytest

from support import ROOT, SHARED, needs_shared
from toys.toy_plugins import paint
from twostep import Pipeline, TwostepError
from twostep.base.crops import CropStyle, cut_crops
from twostep.base.images import read_image
from twostep.networks.cards import ClassifierCard
from twostep_plugins.classifiers.tflite import TFLiteClassifier

CROPS = np.random.default_rng(0).integers(0, 256, (9, 1, 1, 3), np.uint8).repeat(6, 1).repeat(8, 2)
KERNEL = np.array([[2, -1], [-2, 1], [1, 1]], np.float32) / 255


def expected(pixels):
    powers = np.exp(pixels.mean(axis=(1, 2)) @ KERNEL)
    return powers / powers.sum(axis=1, keepdims=True)


def convert(kind, batch=None, scale=1):
    """A tiny network, converted by TensorFlow, whose inputs are pixels times `scale`."""
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec([batch, 6, 8, 3])])
    def network(images):
        return tf.nn.softmax(tf.reduce_mean(images, (1, 2)) @ (KERNEL / scale))

    converter = tf.lite.TFLiteConverter.from_concrete_functions([network.get_concrete_function()], network)
    if kind != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind.endswith("int8"):
        samples = [*CROPS, np.zeros_like(CROPS[0]), np.full_like(CROPS[0], 255)]
        converter.representative_dataset = lambda: (
            [np.float32(crop[None] * float(scale))] for crop in samples
        )
        converter.inference_input_type = converter.inference_output_type = getattr(tf, kind)
    Path("model.tflite").write_bytes(converter.convert())
    return Path("model.tflite")


@pytest.mark.parametrize(
    ("kind", "batch"), [("float32", None), ("float32", 4), ("float16", 1), ("uint8", 1), ("int8", None)]
)
def test_every_number_type_and_count_of_crops(kind, batch):
    classifier = TFLiteClassifier(convert(kind, batch))
    assert classifier.input_size == (8, 6)
    for count in (1, 2, 4, 5, 9):
        np.testing.assert_allclose(classifier.predict(CROPS[:count]), expected(CROPS[:count]), atol=0.02)


@pytest.mark.parametrize(
    ("kind", "options"), [("float32", {"scale": 1 / 255}), ("int8", {"std": 255}), ("uint8", {})]
)
def test_models_that_take_zero_to_one(kind, options):
    classifier = TFLiteClassifier(convert(kind, scale=1 / 255), **options)
    np.testing.assert_allclose(classifier.predict(CROPS), expected(CROPS), atol=0.02)


@pytest.mark.parametrize("detector", ["Car/Taxi Person Backpack/Handbag", "Car Taxi Person Backpack Handbag"])
def test_the_example_configuration_runs_behind_merged_and_flat_detectors(toys, detector):
    shutil.copytree(ROOT / "cfg/second_stage", "cfg/second_stage")
    Path("models/imgclassifiers").mkdir(parents=True)
    model = convert("float32", batch=1)
    for name in ("background_filter", "car_taxi", "bags"):
        shutil.copy(model, f"models/imgclassifiers/{name}.tflite")
    Path("toy.blobs").write_text(detector.replace(" ", "\n"))
    scene = paint([((5, 5, 25, 25), 0, 1.0, 0), ((50, 5, 70, 25), 0, 0.6, 6), ((90, 5, 110, 25), 0, 0.92, 6)])
    assert Pipeline.load("toy.blobs", True)(scene).class_name.tolist() == ["Taxi", "Taxi", "Taxi"]
    assert len(Pipeline.load("toy.blobs", True)(paint([]))) == 0


def test_labels_and_crop_style_travel_in_the_file(toys):
    from twostep.training.export.tflite import _with_metadata

    card = ClassifierCard(architecture="tiny", labels=("Taxi", "Car"), input_size=(8, 6), crop="pad")
    model = convert("float32")
    model.write_bytes(_with_metadata(model.read_bytes(), card.as_metadata()))
    assert TFLiteClassifier(model).crop == CropStyle(mode="pad")
    Path("classes.yml").write_text("{names: [Car, Taxi], groups: {Vehicle: [Car, Taxi]}}")
    Path("models.yml").write_text("Vehicle: {model: model.tflite}")
    Path("toy.blobs").write_text("Vehicle")
    scene = paint([((5, 5, 25, 25), 0, 1.0, 0)])
    crop = cut_crops(scene, np.array([[5, 5, 25, 25]]), (8, 6), card.crop)
    found = Pipeline.load("toy.blobs")(scene)
    assert found.class_name.tolist() == [card.labels[expected(crop).argmax()]]
    np.testing.assert_allclose(found.confidence, expected(crop).max(), atol=0.01)
    with pytest.raises(TwostepError, match="holds its own normalisation"):
        TFLiteClassifier(model, scale=1 / 255)


@needs_shared
def test_the_quantised_bird_classifier_names_the_parrot():
    folder = SHARED / "models/tflite"
    classifier = TFLiteClassifier(folder / "mobilenet_v2_1.0_224_inat_bird_quant.tflite")
    parrot = read_image(folder / "parrot.jpg")
    whole = np.array([[0, 0, parrot.shape[1], parrot.shape[0]]])
    [probabilities] = classifier.predict(cut_crops(parrot, whole, (224, 224), CropStyle(mode="stretch")))
    assert probabilities.argmax() == 923
    assert probabilities[923] == pytest.approx(0.70, abs=0.1)
