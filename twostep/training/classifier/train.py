"""Training a classifier on a folder of crops."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from twostep.base.errors import TwostepError, suggestion
from twostep.engines.torch import TorchEngine
from twostep.networks.classifier import ClassifierNetwork, save_classifier
from twostep.training.classifier.data import Batch, Batches
from twostep.training.classifier.folder import CropFolder
from twostep.training.classifier.model import freeze_early_layers, head_of, starting_network
from twostep.training.classifier.scoring import fit_temperature, predict_all, reheated, score_answers
from twostep.training.curves import Epoch
from twostep.training.hardware import Hardware
from twostep.training.loop import Task, run_training
from twostep.training.optimiser import make_optimisers
from twostep.training.run_folder import claim_or_resume
from twostep.training.sampling import at_most
from twostep.training.settings import NO_WEIGHTS, SILENT, ClassifierRecipe, Display, Resources

CLASSIFIER_FILE = "classifier.safetensors"

_MUON_RATE = 0.014
_ADAM_RATE = 0.002
_TRAINED_SHARE, _GENTLE_SHARE = 0.3, 0.1
_FEW_CROPS = 20_000
_IMAGENET_LIKE_SIDE = 128
_SMOOTHING = 0.05
_USUAL_SIDE = 128
_CPU_BATCH, _GPU_BATCH = 32, 64
_LEAST_EPOCH_STEPS = 20  # a small folder's run would end before it had learnt
_MAX_VALIDATION_CROPS = 2000


def train_classifier(
    folder: CropFolder, out: Path, recipe: ClassifierRecipe, resources: Resources, display: Display = SILENT
) -> Epoch:
    """Write the best model to `out/classifier.safetensors`; return its epoch. A rerun resumes."""
    hardware, labels = Hardware(resources), _labels(folder, recipe.classes)
    training, validation = folder.crops("train", labels), folder.crops("val", labels)
    validation = at_most(min(_MAX_VALIDATION_CROPS, len(training) // 2 + 1), validation)
    side = recipe.img_size
    size = (side, side) if side else folder.settings.input_size or (_USUAL_SIDE, _USUAL_SIDE)
    torch.manual_seed(recipe.seed)
    network = hardware.place(starting_network(recipe, labels, size, folder.settings.crop))
    settings = {
        "dataset": folder.root.absolute(),
        "labels": labels,
        "crops a class": np.bincount([crop.label for crop in training]).tolist(),
        **recipe.model_dump(),
    }
    hardware.team.led(lambda: claim_or_resume(out, settings, folder.root))

    batch_size = recipe.batch_size or (_GPU_BATCH * hardware.team.size if hardware.is_gpu else _CPU_BATCH)
    batch_size = max(batch_size, 2 * hardware.team.size)  # batch norm cannot train on one crop
    trained = (
        set() if recipe.weights == NO_WEIGHTS else {*network.parameters()} - {*head_of(network).parameters()}
    )
    # ImageNet's features beat what a few large crops can teach; for small crops they must be relearnt.
    is_gentle = bool(trained) and len(training) < _FEW_CROPS and min(size) >= _IMAGENET_LIKE_SIDE
    if is_gentle:
        freeze_early_layers(network)
    rates = _MUON_RATE * recipe.learning_rate, _ADAM_RATE * recipe.learning_rate

    def losses(batch: Batch) -> dict[str, Tensor]:
        with hardware.forward_pass():
            logits = network.logits(hardware.images(batch.pixels))
        wanted = hardware.tensor(batch.labels)
        return {"class": cross_entropy(logits.float(), wanted, label_smoothing=_SMOOTHING)}

    def calibrate_and_score(model: ClassifierNetwork) -> dict[str, float]:
        model.card, engine = network.card, TorchEngine(model, hardware.runtime)
        probabilities, truth = predict_all(lambda crops: engine(crops)[0], validation, size)
        temperature = fit_temperature(probabilities, truth)
        model.card = model.card.model_copy(update={"temperature": temperature})
        return score_answers(reheated(probabilities, temperature), truth)

    task = Task(
        network,
        make_optimisers(network, *rates, trained, _GENTLE_SHARE if is_gentle else _TRAINED_SHARE),
        max(math.ceil(len(training) / batch_size), _LEAST_EPOCH_STEPS),
        Batches(training, size, hardware.team.share(batch_size), recipe),
        losses,
        calibrate_and_score,
        fitness=lambda scores: -scores["loss"],
        save=lambda model: save_classifier(model, out / CLASSIFIER_FILE),
    )
    display.say(
        f"Training {network.card.architecture} on {len(training):,} crops of {len(labels)} classes "
        f"at {size[0]}×{size[1]} px ({hardware})"
    )
    return run_training(task, recipe, resources.minutes, hardware, out, display)


def _labels(folder: CropFolder, wanted: tuple[str, ...] | None) -> tuple[str, ...]:
    for name in wanted or ():
        if name not in folder.labels:
            raise TwostepError(f"{folder.root}: has no class '{name}'; {suggestion(name, folder.labels)}")
    labels = tuple(dict.fromkeys(wanted or folder.labels))
    if len(labels) < 2:
        raise TwostepError(f"{folder.root}: a classifier needs two classes or more, not just '{labels[0]}'")
    return labels
