import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

from support import refusal, succeed
from twostep.base.crops import CropStyle
from twostep.networks.classifier import read_classifier
from twostep.training.classifier.data import Batches
from twostep.training.classifier.folder import Crop, CropFolder
from twostep.training.classifier.scoring import fit_temperature
from twostep.training.settings import ClassifierRecipe

ONE_STEP = "--minutes", 1e-6, "--batch-size", 4, "--weights", "none"


@pytest.fixture
def crops(fitted):
    return fitted / "work/crops"


def test_the_model_holds_its_labels_and_crop_settings(fitted):
    card = read_classifier(fitted / "classifier.safetensors").card
    assert card.labels[:3] == ("arrow left", "arrow right", "disc")
    assert (card.input_size, card.crop) == ((48, 48), CropStyle(mode="stretch", margin=0.1))


def test_a_classifier_is_scored_and_tried(fitted, crops):
    weights = "--weights", fitted / "classifier.safetensors"
    shutil.copytree(crops / "val", "some/test", ignore=shutil.ignore_patterns("arrow left", "background"))
    assert float(succeed("train-classifier", "some", *weights, "--test").split()[-1].rstrip("%")) > 90
    image = min((crops / "val/arrow right").iterdir())
    assert succeed("train-classifier", *weights, "--predict", image).startswith(f"{image}: arrow right ")


@pytest.mark.parametrize("architecture", ["efficientnet_b0", "efficientnet-b0"])
def test_one_group_trains_from_a_plain_folder(crops, architecture):
    options = "--architecture", architecture, "--classes", "arrow right,arrow left", "--img-size", 32
    succeed("train-classifier", crops / "val", "--out", "out", *options, *ONE_STEP)
    card = read_classifier(Path("out/classifier.safetensors")).card
    assert (card.architecture, card.labels) == (architecture, ("arrow right", "arrow left"))


def test_held_out_crops_are_not_trained_on(crops):
    folder = CropFolder.load(crops / "train")
    training, validation = (set(folder.crops(split, folder.labels)) for split in ("train", "val"))
    assert not training & validation
    assert len(training | validation) == len(list((crops / "train").rglob("*.png")))


@pytest.mark.parametrize(("balance", "share"), [(True, 0.2), (False, 1 / 17)])
def test_balancing_lifts_a_rare_class(crops, balance, share):
    path = min((crops / "val/disc").iterdir())
    batches = Batches([Crop(path, 0)] * 16 + [Crop(path, 1)], (8, 8), 600, ClassifierRecipe(balance=balance))
    assert Counter(batches(0, 0).labels)[1] / 600 == pytest.approx(share, abs=0.04)


def test_calibration_finds_the_temperature_that_drew_the_labels():
    logits = 4 * torch.randn(5000, 5, generator=torch.manual_seed(0))
    labels = torch.multinomial((logits / 2.5).softmax(dim=1), 1)[:, 0]
    assert np.isclose(fit_temperature(logits.softmax(dim=1).numpy(), labels.numpy()), 2.5, rtol=0.07)


def test_bad_input_is_refused(crops, shapes):
    assert "data crop" in refusal("train-classifier", shapes, "--out", "out")
    assert "did you mean 'disc'" in refusal("train-classifier", crops, "--out", "out", "--classes", "disk")
    assert "two classes" in refusal("train-classifier", crops, "--out", "out", "--classes", "disc")
    assert "for each class" in refusal("train-classifier", crops / "val/disc", "--out", "out")
    assert "--weights" in refusal("train-classifier", crops, "--test")
    assert not Path("out").exists()
