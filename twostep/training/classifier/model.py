"""The classifier that training starts from."""

from pathlib import Path

import torch
from efficientnet_pytorch import VALID_MODELS
from torch import nn

from twostep.base.crops import CropStyle
from twostep.networks.cards import ClassifierCard
from twostep.networks.classifier import ClassifierNetwork, build_body, timm_settings
from twostep.networks.classifier_checkpoint import read_any_classifier
from twostep.training.settings import NO_WEIGHTS, ClassifierRecipe

_FROZEN_SHARE = 0.08  # of the weights; in an EfficientNet these take a third of the time
_NORM_MOMENTUM = 0.1  # efficientnet-pytorch's own 0.01 lags behind a short run


def starting_network(
    recipe: ClassifierRecipe, labels: tuple[str, ...], size: tuple[int, int], crop: CropStyle
) -> ClassifierNetwork:
    """Its head is blank, but for the labels that the recipe's weights know already."""
    own = {"labels": labels, "input_size": size, "crop": crop, "temperature": 1.0}
    if recipe.weights in (None, NO_WEIGHTS):
        source, name = None, recipe.architecture
        usual = (
            {}
            if name in VALID_MODELS
            else {key: getattr(timm_settings(name), key) for key in ("mean", "std")}
        )
        card = ClassifierCard.model_validate({"architecture": name} | usual | own)
    else:
        source = read_any_classifier(Path(str(recipe.weights)), {})
        card = source.card.model_copy(update=own)
    network = ClassifierNetwork(
        card, build_body(card.architecture, len(labels), size, recipe.weights is None)
    )
    for parameter in head_of(network).parameters():
        nn.init.zeros_(parameter)
    if source:
        _take_over(network, source)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = _NORM_MOMENTUM
    return network.train()


def freeze_early_layers(network: ClassifierNetwork) -> None:
    """Edges and textures are the same everywhere: a few crops would only spoil them, and slowly at that."""
    room = _FROZEN_SHARE * sum(parameter.numel() for parameter in network.parameters())
    for layer in network.body.modules():
        if own := list(layer.parameters(recurse=False)):
            if (room := room - sum(parameter.numel() for parameter in own)) < 0:
                return
            for parameter in own:
                parameter.requires_grad_(False)
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()


def head_of(network: ClassifierNetwork) -> nn.Module:
    """The last layer that has weights, which gives the logits."""
    return [layer for layer in network.body.modules() if isinstance(layer, nn.Linear | nn.Conv2d)][-1]


@torch.no_grad()
def _take_over(network: ClassifierNetwork, source: ClassifierNetwork) -> None:
    heads = [*zip(head_of(network).parameters(), head_of(source).parameters(), strict=True)]
    for new, old in heads:
        for row, label in enumerate(network.card.labels):
            if label in source.card.labels:
                new[row] = old[source.card.labels.index(label)]
        old.data = new.clone()
    network.body.load_state_dict(source.body.state_dict())
