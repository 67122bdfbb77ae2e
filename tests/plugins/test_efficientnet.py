"""Checkpoints of timm and efficientnet-pytorch, against those libraries' own outputs."""

import json
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from efficientnet_pytorch import EfficientNet
from safetensors.torch import save_file
from torch import nn

from twostep import TwostepError
from twostep.engines.runtime import Runtime
from twostep.networks.cards import IMAGENET_MEAN, IMAGENET_STD, ClassifierCard
from twostep.registry import CLASSIFIERS
from twostep.testing import assert_classifier

SIZE = (64, 64)
CROPS = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8).repeat(8, axis=1).repeat(8, axis=2)


def as_input(mean=IMAGENET_MEAN, std=IMAGENET_STD):
    return torch.tensor((CROPS / 255 - mean) / std).float().permute(0, 3, 1, 2)


def settled(model):
    """Fit the batch norms to the crops, as random weights would otherwise lose them on the way."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(as_input())
    return model.eval()


def load(path, engine="torch", input_size=SIZE, **options):
    runtime = Runtime(precision="fp32", threads=1, engine=engine)
    return CLASSIFIERS.create("efficientnet", options, runtime, model=Path(path), input_size=input_size)


def assert_answers_like(classifier, model, *normalisation):
    with torch.no_grad():
        expected = model(as_input(*normalisation)).softmax(dim=1).numpy()
    assert expected.std(axis=0).max() > 0.005
    np.testing.assert_allclose(classifier.predict(CROPS), expected, atol=1e-3)


@pytest.fixture(scope="module")
def plain():
    torch.manual_seed(0)
    return settled(EfficientNet.from_name("efficientnet-b1", num_classes=3))


@pytest.fixture(scope="module")
def ported():
    torch.manual_seed(0)
    return settled(timm.create_model("tf_efficientnet_b0", num_classes=3))


@pytest.mark.parametrize(
    "packed",
    [
        lambda model: model.state_dict(),
        lambda model: {"epoch": 3, "model_state_dict": nn.DataParallel(model).state_dict(), "loss": 0.1},
        lambda model: model,
    ],
    ids=["state dict", "wrapped", "module"],
)
def test_efficientnet_pytorch_architecture_is_inferred(plain, packed):
    torch.save(packed(plain), "model.pth")
    assert_answers_like(load("model.pth"), plain)


def test_head_of_dropout_and_a_linear_layer(plain):
    state = {name.replace("_fc.", "_fc.1."): tensor for name, tensor in plain.state_dict().items()}
    torch.save({"state_dict": state, "class_to_idx": {"c": 2, "a": 0, "b": 1}}, "model.pt")
    classifier = load("model.pt", input_size=None)
    assert (classifier.labels, classifier.input_size) == (("a", "b", "c"), (240, 240))
    assert_answers_like(classifier, plain)


def test_timm_twins_are_never_guessed(ported):
    torch.save(ported.state_dict(), "model.pth")
    with pytest.raises(TwostepError, match="fits both efficientnet_b0 and tf_efficientnet_b0"):
        load("model.pth")
    assert_answers_like(load("model.pth", architecture="tf_efficientnet_b0"), ported)
    assert_answers_like(load(Path("model.pth").rename("tf_efficientnet_b0_fold1.pth")), ported)


def test_timm_module_knows_its_architecture(ported):
    torch.save(ported, "model.pt")
    assert_answers_like(load("model.pt"), ported)


def test_timm_training_checkpoint_gives_its_settings(ported):
    arguments = Namespace(model="tf_efficientnet_b0", img_size=64, input_size=None, mean=[0.5] * 3, std=None)
    state = {"state_dict": {}, "state_dict_ema": ported.state_dict()}
    torch.save(state | {"arch": "tf_efficientnet_b0", "args": arguments}, "model_best.pth.tar")
    classifier = load("model_best.pth.tar", input_size=None)
    assert classifier.input_size == SIZE
    assert_answers_like(classifier, ported, 0.5)


def test_timm_hub_folder_gives_its_settings(ported):
    timm.models._hub.save_for_hf(ported, ".", {"label_names": ["x", "y", "z"]}, safe_serialization=True)
    classifier = load("model.safetensors")
    assert classifier.labels == ("x", "y", "z")
    assert_answers_like(classifier, ported)


def test_warm_run_agrees_and_imports_no_torch(plain):
    torch.save(plain.state_dict(), "model.pth")
    classifier = load("model.pth", "openvino")
    assert_answers_like(classifier, plain)
    assert_classifier(classifier)
    script = (
        "import sys; from pathlib import Path; from twostep.registry import CLASSIFIERS, Runtime; "
        f"CLASSIFIERS.create('efficientnet', {{}}, Runtime(), model=Path('model.pth'), input_size={SIZE}); "
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_weights_of_another_architecture_are_refused(plain):
    torch.save(plain.state_dict(), "model.pth")
    with pytest.raises(
        TwostepError, match=r"model\.pth: efficientnet-b0 needs \(96, 16, 1, 1\) for _blocks\.1"
    ):
        load("model.pth", architecture="efficientnet-b0")
    torch.save({"epoch": 1}, "empty.pth")
    with pytest.raises(TwostepError, match="holds neither a state dict nor a module"):
        load("empty.pth")


@pytest.mark.parametrize("architecture", ["hf-hub:someone/model", "local-dir:.", "os.system"])
def test_architecture_named_in_a_file_is_only_ever_a_known_one(architecture):
    card = ClassifierCard(architecture=architecture, labels=("a", "b"))
    save_file({"weight": torch.zeros(1)}, "ours.safetensors", card.as_metadata())
    torch.save({"arch": architecture, "state_dict": {"weight": torch.zeros(1)}}, "theirs.pth")
    save_file({"weight": torch.zeros(1)}, "model.safetensors")
    Path("config.json").write_text(json.dumps({"architecture": architecture, "pretrained_cfg": {}}))
    for name in ("ours.safetensors", "theirs.pth", "model.safetensors"):
        with pytest.raises(TwostepError, match=f"{name}: unknown architecture"):
            load(name)


def test_missing_extra_names_the_install_command(monkeypatch):
    Path("model.pth").write_text("never read")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(
        TwostepError, match=r"model\.pth: reading it needs the 'train' extra: run .* -m pip install"
    ):
        load("model.pth", "openvino")
