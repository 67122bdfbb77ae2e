"""What a model needs besides its weights. A card is stored inside every model file that twostep writes."""

import json
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from twostep.base.crops import CropStyle
from twostep.base.errors import TwostepError, blaming
from twostep.base.schema import Schema, validated

CARD_KEY = "twostep"
FORMAT = 1
MAX_SIDE = 8192

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

_Side = Annotated[PositiveInt, Field(le=MAX_SIDE)]


class Card(Schema):
    format: int = FORMAT

    def as_metadata(self) -> dict[str, str]:
        return {CARD_KEY: self.model_dump_json()}


class Head(Schema):
    """How one output grid encodes boxes. Anchors are (width, height) in input pixels."""

    stride: PositiveInt
    anchors: tuple[tuple[float, float], ...]
    centre_scale: float = 2.0
    size_coding: Literal["squared", "exponential"] = "squared"
    scores_lone_class: bool = False
    """Darknet trains a lone class's output. Other trainers do not, and its score is the objectness."""


class DetectorCard(Card):
    kind: Literal["detector"] = "detector"
    names: tuple[str, ...]
    heads: tuple[Head, ...]
    input_size: tuple[_Side, _Side] = (640, 640)
    resize: Literal["letterbox", "stretch"] = "letterbox"
    mirrored: bool = True
    """Whether training saw mirrored images."""
    transform: Literal["gradient"] | None = None
    """What is done to the fitted image, as it was in training: `gradient` takes its gradient magnitude."""

    @property
    def stride(self) -> int:
        return max(head.stride for head in self.heads)


class ClassifierCard(Card):
    kind: Literal["classifier"] = "classifier"
    architecture: str
    """A timm name, or efficientnet-pytorch's `efficientnet-b0` and so on."""
    labels: tuple[str, ...] = Field(min_length=1)
    input_size: tuple[_Side, _Side] = (224, 224)
    """(width, height)"""
    crop: CropStyle = CropStyle()
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = IMAGENET_STD
    """Both apply to RGB from 0 to 1."""
    temperature: PositiveFloat = 1.0
    """Logits are divided by this before the softmax."""


def read_card[CardT: Card](kind: type[CardT], metadata: Mapping[str, str], path: object) -> CardT | None:
    """The card in a model file's metadata, or None if twostep did not write the file."""
    if CARD_KEY not in metadata:
        return None
    with blaming(path, "its twostep metadata is damaged"):
        content = json.loads(metadata[CARD_KEY])
        if content["format"] > FORMAT:
            raise TwostepError(f"{path}: written in format {content['format']} by a newer twostep; upgrade")
        if content["kind"] != (wanted := kind.model_fields["kind"].default):
            raise TwostepError(f"{path}: this is a {content['kind']}, where a {wanted} is needed")
    return validated(kind, content, path)
