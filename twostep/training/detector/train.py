"""Training a detector on a YOLO dataset."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from twostep.base.dataset import Dataset
from twostep.base.errors import TwostepError
from twostep.config.locations import DETECTOR_FILE
from twostep.detectors.yolo import YoloDetector
from twostep.engines.torch import TorchEngine
from twostep.networks.cards import DetectorCard
from twostep.networks.graph import Network
from twostep.networks.store import save_network
from twostep.training.curves import Epoch
from twostep.training.detector.anchors import anchors_suit, fit_anchors
from twostep.training.detector.assignment import Targets
from twostep.training.detector.data import MOSAIC_ZOOM, WHOLE_ZOOM, Batch, Batches
from twostep.training.detector.examples import (
    Example,
    dataset_identity,
    object_sizes,
    read_examples,
    suitable_size,
)
from twostep.training.detector.loss import detection_losses
from twostep.training.detector.model import Start, build_module, locate_start, read_start
from twostep.training.detector.scoring import score_detector
from twostep.training.hardware import Hardware
from twostep.training.loop import Task, run_training
from twostep.training.optimiser import make_optimisers
from twostep.training.run_folder import claim_or_resume
from twostep.training.sampling import at_most
from twostep.training.settings import SILENT, DetectorRecipe, Display, Resources

MAX_VALIDATION_IMAGES = 1000

_LEAST_VALIDATION_IMAGES, _VALIDATION_IMAGES_A_MINUTE = 100, 100
_MUON_RATE = 0.014
_ADAM_RATE = 0.002
_TRAINED_SHARE = 0.3
_CPU_BATCH_PIXELS = 6 * 320**2  # on a CPU, many small steps learn more in the same time than a few large
_GPU_BATCH = 32
# With fewer steps in an epoch, a small dataset would spend its time on validation.
_CPU_EPOCH_STEPS, _GPU_EPOCH_STEPS = 50, 100


def train_detector(
    dataset: Dataset, out: Path, recipe: DetectorRecipe, resources: Resources, display: Display = SILENT
) -> Epoch:
    """Write the best model to `out/detector.safetensors` and return its epoch. A rerun resumes."""
    hardware, source = Hardware(resources), locate_start(recipe.weights)
    training = read_examples(dataset, "train")
    validation = at_most(_validation_images(resources.minutes), read_examples(dataset, "val"))
    start = read_start(source, dataset.names)
    if recipe.freeze_backbone and not start.backbone:
        raise TwostepError(f"{recipe.weights}: has no trained backbone to freeze")
    if recipe.freeze_norm and not start.has_trained_heads:
        raise TwostepError(f"{recipe.weights}: only a trained model has batch norm statistics to freeze")
    settings = dataset_identity(dataset) | recipe.model_dump()
    hardware.team.led(
        lambda: claim_or_resume(out, settings, *dataset.sources["train"], *dataset.sources["val"])
    )

    card = _card(start, dataset, training, recipe)
    side = max(card.input_size)
    on_cpu = min(max(round(_CPU_BATCH_PIXELS / side**2), 2), 16)
    batch_size = recipe.batch_size or (_GPU_BATCH * hardware.team.size if hardware.is_gpu else on_cpu)
    torch.manual_seed(recipe.seed)
    module = hardware.place(build_module(start)).train(not recipe.freeze_norm)
    for index in start.backbone if recipe.freeze_backbone else ():
        module.layers[index].requires_grad_(False).eval()
    kept = set(start.trained_nodes).difference(start.graph.outputs)
    trained = {parameter for index in kept for parameter in module.layers[index].parameters()}
    rates = _MUON_RATE * recipe.learning_rate, _ADAM_RATE * recipe.learning_rate

    def losses(batch: Batch) -> dict[str, Tensor]:
        with hardware.forward_pass():
            grids = module(hardware.images(batch.pixels))
        return detection_losses(grids, card.heads, Targets(*map(hardware.tensor, batch[1:])))

    task = Task(
        module,
        make_optimisers(module, *rates, trained, _TRAINED_SHARE),
        max(math.ceil(len(training) / batch_size), _GPU_EPOCH_STEPS if hardware.is_gpu else _CPU_EPOCH_STEPS),
        Batches(training, card, hardware.team.share(batch_size), recipe.seed),
        losses,
        validate=lambda model: score_detector(
            YoloDetector(TorchEngine(model, hardware.runtime), card), validation
        ),
        fitness=lambda scores: scores["map50"] + scores["map50_95"],
        save=lambda model: save_network(Network(start.graph, model.weights(), card), out / DETECTOR_FILE),
    )
    display.say(f"Training on {len(training):,} images at {side} px, {batch_size} a batch ({hardware})")
    return run_training(task, recipe, resources.minutes, hardware, out, display)


def _validation_images(minutes: float | None) -> int:
    """Nothing tells how long the first validation will take, so a short run's must be small."""
    affordable = (minutes or math.inf) * _VALIDATION_IMAGES_A_MINUTE
    return int(np.clip(affordable, _LEAST_VALIDATION_IMAGES, MAX_VALIDATION_IMAGES))


def _card(start: Start, dataset: Dataset, training: list[Example], recipe: DetectorRecipe) -> DetectorCard:
    card = start.card
    side = math.ceil((recipe.img_size or start.size or suitable_size(training)) / card.stride) * card.stride
    sizes = object_sizes(training, card.resize == "letterbox") * side
    heads = card.heads
    if not (start.has_trained_heads and anchors_suit(heads, sizes)):
        zooms = np.geomspace(MOSAIC_ZOOM[0], WHOLE_ZOOM[1], 4)
        heads = fit_anchors(heads, np.concatenate([sizes * zoom for zoom in zooms]))
    heads = tuple(head.model_copy(update={"scores_lone_class": False}) for head in heads)  # see the loss
    mirrored = len(card.names) == 1 if recipe.mirror is None else recipe.mirror
    changes = {"heads": heads, "input_size": (side, side), "mirrored": mirrored}
    return card.model_copy(
        update=changes | {"transform": recipe.transform or dataset.transform or card.transform}
    )
