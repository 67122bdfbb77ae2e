"""Classifiers that other tools trained: timm and efficientnet-pytorch checkpoints, and timm's hub models."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import timm
import torch
from efficientnet_pytorch import VALID_MODELS, EfficientNet
from safetensors import safe_open
from safetensors.torch import load_file
from timm.data import ImageNetInfo
from torch import Tensor

from twostep.base.errors import TwostepError, blaming
from twostep.base.files import read_text
from twostep.base.schema import validated
from twostep.networks.cards import CARD_KEY, ClassifierCard
from twostep.networks.classifier import (
    ClassifierNetwork,
    build_body,
    fill_network,
    mismatch,
    read_classifier,
    timm_settings,
    unknown_architecture,
)
from twostep.networks.pickles import Inert, read_torch_file

_HUB_PREFIX = "timm/"
_IMAGENET_CLASSES = 1000
_WRAPPERS = ("state_dict_ema", "model_ema", "state_dict", "model_state_dict", "model_state", "model", "net")
# A `tf_` network has the shapes of its namesake, but other padding and batch-norm constants.
_TIMM_EFFICIENTNETS = [
    *(f"efficientnet_b{number}" for number in range(9)),
    *(f"efficientnetv2_{size}" for size in ("s", "m", "l", "b0", "b1", "b2", "b3")),
    *(f"efficientnet_lite{number}" for number in range(5)),
]


@dataclass
class _Checkpoint:
    state: dict[str, Tensor]
    recorded: dict[str, Any] = field(default_factory=dict)
    """The card's fields that the file, or a config.json beside it, tells."""


def fetch_pretrained(name: str, given: Mapping[str, Any]) -> ClassifierNetwork:
    """A model such as `timm/efficientnet_b0.ra_in1k`. `given` overrides fields of its card."""
    architecture = name.removeprefix(_HUB_PREFIX)
    count = _IMAGENET_CLASSES if architecture in VALID_MODELS else timm_settings(architecture).num_classes
    card = _card(name, count, {**given, "architecture": architecture})
    return ClassifierNetwork(card, build_body(architecture, count, card.input_size, pretrained=True)).eval()


def read_any_classifier(path: Path, given: Mapping[str, Any]) -> ClassifierNetwork:
    """A `.safetensors`, `.pt` or `.pth` file. `given` overrides what another tool's file tells."""
    with blaming(path, "cannot use this model"):
        if path.suffix.lower() != ".safetensors":
            checkpoint = _read_pickle(path)
        elif not _has_card(path):
            checkpoint = _Checkpoint(load_file(path))
        elif spare := sorted(given.keys() - {"input_size"}):
            raise TwostepError(f"{path}: holds its own settings; remove the option {spare[0]}")
        else:
            return read_classifier(path)
        state = _without_prefix(checkpoint.state)
        fields = {**_config_beside(path), **checkpoint.recorded, **given}
        architecture = fields["architecture"] = fields.get("architecture") or _infer_architecture(path, state)
        if problem := unknown_architecture(architecture):
            raise TwostepError(f"{path}: {problem}")
        state, count = _with_plain_head(state, architecture)
        if not count:
            raise TwostepError(f"{path}: has no weights for the last layer of {architecture}")
        return fill_network(_card(path, count, fields), state, path)


def _card(source: object, count: int, fields: Mapping[str, Any]) -> ClassifierCard:
    """The architecture's usual settings, under `fields`."""
    if (architecture := fields["architecture"]) in VALID_MODELS:
        usual: dict[str, Any] = {"input_size": [EfficientNet.get_image_size(architecture)] * 2}
    else:
        usual = _timm_fields(timm_settings(architecture).to_dict())
    usual["labels"] = _imagenet_labels() if count == _IMAGENET_CLASSES else list(map(str, range(count)))
    if len(fields.get("labels", ())) != count:
        fields = {key: value for key, value in fields.items() if key != "labels"}
    return validated(ClassifierCard, {**usual, **fields}, source)


def _imagenet_labels() -> list[str]:
    return [names.partition(",")[0] for names in ImageNetInfo().label_descriptions()]


def _timm_fields(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Card fields from one of timm's records: a pretrained configuration, or its trainer's arguments."""
    fields = {key: settings.get(key) for key in ("architecture", "mean", "std")}
    if side := settings.get("img_size"):
        fields["input_size"] = (side, side)
    if channels_height_width := settings.get("input_size"):
        fields["input_size"] = tuple(channels_height_width[:0:-1])
    fields["labels"] = settings.get("label_names")
    return {key: value for key, value in fields.items() if value}


def _has_card(path: Path) -> bool:
    with safe_open(path, "numpy") as file:
        return CARD_KEY in (file.metadata() or {})


def _read_pickle(path: Path) -> _Checkpoint:
    content = read_torch_file(path)
    recorded: dict[str, Any] = {}
    if isinstance(content, dict):
        if isinstance(arguments := content.get("args"), Inert) and "arch" in content:
            recorded |= _timm_fields(arguments.state)
        if isinstance(content.get("arch"), str):
            recorded["architecture"] = content["arch"]
        if isinstance(ids := content.get("class_to_idx"), dict):
            recorded["labels"] = [str(name) for name in sorted(ids, key=ids.__getitem__)]
        parts = (content.get(key) for key in _WRAPPERS)
        content = next((part for part in parts if isinstance(part, dict | Inert)), content)
    if isinstance(content, Inert):
        recorded = _timm_fields((content.get("module") or content).get("pretrained_cfg") or {}) | recorded
        content = dict(content.tensors())
    arrays = content.items() if isinstance(content, dict) else ()
    state = {name: torch.from_numpy(array) for name, array in arrays if hasattr(array, "dtype")}
    if not state:
        raise TwostepError(f"{path}: holds neither a state dict nor a module")
    return _Checkpoint(state, recorded)


def _config_beside(path: Path) -> dict[str, Any]:
    """A folder from the hub, or from `timm.models.save_for_hf`, describes its model in config.json."""
    config = path.with_name("config.json")
    if path.stem not in ("model", "pytorch_model") or not config.is_file():
        return {}
    with blaming(config, "not a timm configuration"):
        content = json.loads(read_text(config))
        return _timm_fields(content["pretrained_cfg"] | content) if "pretrained_cfg" in content else {}


def _without_prefix(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Drop what wrappers such as `DataParallel` put before every name."""
    while len({name.partition(".")[0] for name in state}) == 1 and all("." in name for name in state):
        state = {name.partition(".")[2]: tensor for name, tensor in state.items()}
    return state


def _with_plain_head(state: dict[str, Tensor], architecture: str) -> tuple[dict[str, Tensor], int]:
    """The state, with a head of dropout and one linear layer named as that layer alone, and its outputs."""
    heads = "_fc" if architecture in VALID_MODELS else timm_settings(architecture).classifier or ""
    head = heads if isinstance(heads, str) else heads[0]
    numbered = re.compile(rf"^{re.escape(head)}\.\d+\.")
    renamed = {numbered.sub(f"{head}.", name): tensor for name, tensor in state.items()}
    state = renamed if len(renamed) == len(state) else state
    return state, len(state.get(f"{head}.weight", ()))


def _infer_architecture(path: Path, state: dict[str, Tensor]) -> str:
    def fits(architecture: str) -> bool:
        renamed, count = _with_plain_head(state, architecture)
        return count > 0 and mismatch(_card(path, count, {"architecture": architecture}), renamed) is None

    known = timm.list_models()
    in_file_name = sorted((name for name in known if name in path.stem), key=len, reverse=True)
    twins = [[name for name in (plain, f"tf_{plain}") if name in known] for plain in _TIMM_EFFICIENTNETS]
    choices = [[name] for name in (*in_file_name, *VALID_MODELS)] + twins
    match next((names for names in choices if names and fits(names[0])), None):
        case [only]:
            return only
        case [plain, ported]:
            raise TwostepError(
                f"{path}: fits both {plain} and {ported}, which compute differently; "
                f"say which with 'options: {{architecture: {plain}}}'"
            )
    raise TwostepError(
        f"{path}: cannot tell its architecture; name it with 'options: {{architecture: NAME}}'"
    )
