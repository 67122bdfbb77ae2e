"""What `fit` settles from the dataset: whether it can start, the groups, and the crops."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch.distributed import is_torchelastic_launched

import twostep_datasets
from twostep.base.boxes import to_centres
from twostep.base.crops import CropStyle
from twostep.base.dataset import Dataset
from twostep.base.errors import TwostepError
from twostep.config.routing import BACKGROUND
from twostep.engines.runtime import Runtime
from twostep.evaluation.classes import align
from twostep.fit.budget import Portion
from twostep.fit.settings import ALL, AUTO, FitRecipe
from twostep.pipeline import Pipeline
from twostep.training.classifier.model import starting_network
from twostep.training.detector.examples import read_examples
from twostep.training.detector.model import locate_start, read_start
from twostep.training.detector.train import MAX_VALIDATION_IMAGES
from twostep.training.settings import Display, Resources
from twostep_datasets.groups import Grouping

_ALL_NAME = "object"
_STYLE = CropStyle(mode="stretch", margin=0.1)
_CROP_SIDES = 64, 192
_SIDE_STEP = 32
_LEAST_CONFIDENCE = 0.02  # low, since a detector makes few mistakes on the images that it was trained on


def without_unlabelled_test(dataset: Dataset, display: Display) -> Dataset:
    """A competition's test images come without labels, which need not stop a training."""
    if "test" not in dataset.splits or any(sample.label.is_file() for sample in dataset.samples("test")):
        return dataset
    display.say("The test split has no label files, so the report will be on val")
    return replace(
        dataset, sources={split: dataset.sources[split] for split in dataset.splits if split != "test"}
    )


def refuse_early(dataset: Dataset, recipe: FitRecipe, resources: Resources) -> None:
    """Find now what would otherwise stop the run after the detector has been trained."""
    Runtime.choose(resources.device)
    if is_torchelastic_launched():
        raise TwostepError("fit runs as one process; torchrun is for train-detector and train-classifier")
    if "val" not in dataset.splits and "val" not in dataset.missing:
        raise TwostepError(f"{dataset.root}: has no val split; make one with twostep data split")
    for split in (*dataset.splits, *dataset.missing):
        read_examples(dataset, split)
    if BACKGROUND in dataset.names:
        raise TwostepError(
            f"{dataset.root}: rename the class '{BACKGROUND}'; the classifier needs that label"
        )
    if recipe.groups not in (AUTO, ALL):
        Grouping.of(dataset.names, recipe.groups)
    if recipe.weights:
        align(Pipeline.load(recipe.weights, False), str(recipe.weights), dataset.names)
    else:
        read_start(locate_start(recipe.detector), dataset.names)
    starting_network(recipe.for_classifier(), (*dataset.names, BACKGROUND), (_CROP_SIDES[0],) * 2, _STYLE)


def choose_groups(dataset: Dataset, recipe: FitRecipe, display: Display) -> Grouping:
    if recipe.groups == ALL:
        return Grouping.of(dataset.names, {_ALL_NAME: dataset.names})
    if recipe.groups != AUTO:
        return Grouping.of(dataset.names, recipe.groups)
    portion = Portion(**vars(dataset), limits={"val": MAX_VALIDATION_IMAGES})
    suggested = twostep_datasets.suggest_groups(
        portion, weights=recipe.weights, img_size=recipe.img_size, progress=display.progress
    )
    return Grouping.of(dataset.names, suggested.groups)


def crop_settings(dataset: Dataset, recipe: FitRecipe) -> dict[str, Any]:
    """Crops are no larger than the objects. Labelled boxes join the detector's, which may miss some."""
    examples = read_examples(dataset, "train")
    sizes = np.concatenate([to_centres(labels.in_pixels(*size))[:, 2:] for _, size, labels in examples])
    usual = np.median(sizes.max(axis=1)) * (1 + 2 * _STYLE.margin)
    side = recipe.crop_size or int(np.clip(round(usual / _SIDE_STEP) * _SIDE_STEP, *_CROP_SIDES))
    return {"size": (side, side), "style": _STYLE, "copies": 1, "conf_thres": _LEAST_CONFIDENCE}
