"""ONNX classifiers: other tools', built here node by node, and our own."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper

from twostep import TwostepError
from twostep.base.crops import CropStyle
from twostep.engines.runtime import Runtime
from twostep.networks.cards import ClassifierCard
from twostep.networks.classifier import ClassifierNetwork, read_classifier, save_classifier
from twostep.networks.classifier_onnx import classifier_to_onnx
from twostep.registry import CLASSIFIERS
from twostep.testing import assert_classifier

CROPS = np.random.default_rng(0).integers(0, 256, (5, 8, 12, 3), np.uint8) // np.uint8([1, 2, 3])


def channel_means(shape, element=TensorProto.FLOAT):
    """A model that gives the mean of each colour of its input, whatever that is."""
    nodes = [
        helper.make_node("Cast", ["x"], ["float"], to=TensorProto.FLOAT),
        helper.make_node(
            "ReduceMean", ["float"], ["y"], axes=[2, 3] if shape[1] == 3 else [1, 2], keepdims=0
        ),
    ]
    ports = ([helper.make_tensor_value_info(*port)] for port in (("x", element, shape), ("y", 1, None)))
    model = helper.make_model(
        helper.make_graph(nodes, "means", *ports), opset_imports=[helper.make_opsetid("", 13)]
    )
    onnx.save(model, "means.onnx")
    return Path("means.onnx")


def load(path, engine="openvino", plugin="onnx", **options):
    return CLASSIFIERS.create(
        plugin, options, Runtime(precision="fp32", threads=1, engine=engine), model=path
    )


@pytest.mark.parametrize(
    ("shape", "element", "size"),
    [
        (["N", 3, 8, 12], TensorProto.FLOAT, (12, 8)),
        ([1, 8, 12, 3], TensorProto.FLOAT, (12, 8)),
        ([2, 3, "H", "W"], TensorProto.FLOAT16, None),
        ([4, "H", "W", 3], TensorProto.FLOAT, None),
    ],
)
def test_any_layout_and_batch_gets_the_normalised_pixels(shape, element, size):
    mean, std = [0.1, 0.2, 0.3], [0.5, 1, 2]
    classifier = load(channel_means(shape, element), scale=1 / 255, mean=mean, std=std)
    assert classifier.input_size == size
    expected = (CROPS.mean(axis=(1, 2)) / 255 - mean) / std
    np.testing.assert_allclose(classifier.predict(CROPS), expected, atol=2e-3)
    assert_classifier(classifier, logits=True)


@pytest.mark.parametrize(
    ("shape", "element"), [(["N", 8, 12, 3], TensorProto.FLOAT), (["N", 3, 8, 12], TensorProto.UINT8)]
)
def test_keras_like_and_byte_models_get_raw_pixels(shape, element):
    np.testing.assert_allclose(
        load(channel_means(shape, element)).predict(CROPS), CROPS.mean((1, 2)), rtol=1e-4
    )


def test_a_torch_like_model_is_not_run_on_a_guessed_normalisation():
    path = channel_means(["N", 3, 8, 12])
    with pytest.raises(TwostepError, match=r"does not say how its input is normalised.*mean: \[0.485"):
        load(path)
    np.testing.assert_allclose(load(path, scale=1).predict(CROPS), CROPS.mean((1, 2)), rtol=1e-4)


def test_other_files_are_refused():
    with pytest.raises(TwostepError, match=r"means\.onnx: takes \[1,1,8,12\], not one batch of RGB images"):
        load(channel_means([1, 1, 8, 12]))
    Path("text.onnx").write_text("not a model")
    with pytest.raises(TwostepError, match=r"text\.onnx: not a model"):
        load(Path("text.onnx"))


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """A folder with one of our classifiers in both forms, some crops, and the right answers to them."""
    torch.manual_seed(0)
    settings = {"mean": (0.3, 0.4, 0.5), "std": (0.2, 0.3, 0.4), "temperature": 0.05, "crop": "pad"}
    card = ClassifierCard(architecture="test_convnext", labels=("a", "b"), input_size=(48, 32), **settings)
    folder = tmp_path_factory.mktemp("ours")
    save_classifier(ClassifierNetwork(card), folder / "ours.safetensors")
    network = read_classifier(folder / "ours.safetensors")
    for name, half in (("ours.onnx", False), ("half.onnx", True)):
        onnx.save(classifier_to_onnx(network, half), folder / name)
    crops = CROPS.repeat(4, axis=1).repeat(4, axis=2)
    images = torch.tensor((crops / 255 - card.mean) / card.std).float().permute(0, 3, 1, 2)
    return folder, crops, (network.body(images) * 20).softmax(dim=1).detach().numpy()


@pytest.mark.parametrize("engine", ["openvino", "torch"])
@pytest.mark.parametrize("name", ["ours.onnx", "half.onnx", "ours.safetensors"])
def test_our_own_files_need_no_options(ours, name, engine):
    folder, crops, expected = ours
    classifier = load(folder / name, engine, CLASSIFIERS.default_for(Path(name)))
    assert (classifier.labels, classifier.input_size) == (("a", "b"), (48, 32))
    assert classifier.crop == CropStyle(mode="pad")
    np.testing.assert_allclose(classifier.predict(crops), expected, atol=2e-3)
    assert_classifier(classifier)


def test_half_storage_halves_the_file(ours):
    whole, half = ((ours[0] / name).stat().st_size for name in ("ours.onnx", "half.onnx"))
    assert half < 0.55 * whole


def test_torch_engine_runs_the_safetensors_of_the_same_stem(ours):
    Path("twin.onnx").write_bytes((ours[0] / "ours.onnx").read_bytes())
    Path("twin.safetensors").write_text("damaged")
    assert load(Path("twin.onnx")).labels == ("a", "b")
    with pytest.raises(TwostepError, match=r"twin\.safetensors: cannot use this model"):
        load(Path("twin.onnx"), "torch")


@pytest.mark.parametrize(("name", "plugin"), [("ours.onnx", "onnx"), ("ours.safetensors", "efficientnet")])
def test_options_that_our_card_overrules_are_refused(ours, name, plugin):
    with pytest.raises(TwostepError, match="remove the option mean"):
        load(ours[0] / name, plugin=plugin, mean=[0, 0, 0])
