"""What a model needs besides its weights. A card is stored inside every model file that twostep writes."""

import json
from collections.abc import Mapping
from typing import Literal, TypeVar

from pydantic import PositiveInt

from twostep.base.errors import TwostepError, blaming
from twostep.base.yamlfile import Schema, validated

CARD_KEY = "twostep"
FORMAT = 1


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


class DetectorCard(Card):
    kind: Literal["detector"] = "detector"
    names: tuple[str, ...]
    heads: tuple[Head, ...]
    input_size: tuple[PositiveInt, PositiveInt] = (640, 640)
    resize: Literal["letterbox", "stretch"] = "letterbox"
    mirrored: bool = True
    """Whether training saw mirrored images."""

    @property
    def stride(self) -> int:
        return max(head.stride for head in self.heads)


CardT = TypeVar("CardT", bound=Card)


def read_card(kind: type[CardT], metadata: Mapping[str, str], path: object) -> CardT | None:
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
