"""Rebuilding a Keras 2 model in Keras 3, whose own loader stops at many of its settings."""

import re
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

Config = dict[str, Any]

_MODELS = ("Functional", "Model", "Sequential")
_TRAINING_LAYERS = re.compile(r"\w*Dropout\w*|GaussianNoise|Random(?!Crop)\w+")
_UNUSED_SETTINGS = re.compile(r"\w+_(initializer|regularizer|constraint)|batch_input_shape|rng_type")
_WITHOUT_GROUPS = ("DepthwiseConv2D", "SeparableConv2D", "Conv2DTranspose")
_OPERATORS = {
    "__operators__.add": keras.ops.add,
    "math.add": keras.ops.add,
    "math.multiply": keras.ops.multiply,
    "math.subtract": keras.ops.subtract,
    "math.truediv": keras.ops.divide,
}


class Arithmetic(keras.layers.Layer):
    """Stands for `TFOpLambda`, which Keras 2 wrote for `x / 127.5` and the like."""

    def __init__(self, function: str, constant: Any = None, **settings: Any) -> None:
        super().__init__(**settings)
        if function not in _OPERATORS:
            raise ValueError(f"tf.{function} is not supported; export the model as a SavedModel or as TFLite")
        self._operator = _OPERATORS[function]
        self._constants = [] if constant is None else [np.array(constant, np.float32)]

    def call(self, inputs: Any) -> Any:
        return self._operator(*keras.tree.flatten(inputs), *self._constants)


def build(model: Config) -> keras.Model:
    """The model that an upgraded description stands for, without its weights."""
    kind = keras.Sequential if model["class_name"] == "Sequential" else keras.Model
    return kind.from_config(model["config"], custom_objects={"Arithmetic": Arithmetic})


def upgrade(layer: Config) -> Config:
    """A layer's or a whole model's description, as Keras 3 reads it for inference."""
    kind, settings, calls = layer["class_name"], layer["config"], layer.get("inbound_nodes", [])
    if kind in _MODELS:
        settings = _upgrade_sequence(settings) if kind == "Sequential" else _upgrade_graph(settings)
    elif kind == "InputLayer":
        settings = {"name": settings["name"], "batch_shape": settings["batch_input_shape"]}
    elif _TRAINING_LAYERS.fullmatch(kind):
        kind, settings = "Identity", {"name": settings["name"]}
    elif kind == "TFOpLambda":
        [[*first, keywords]] = calls
        second = keywords.get("y")
        is_tensor = isinstance(second, list) and isinstance(second[0], str)
        kind, calls = "Arithmetic", [[first, second] if is_tensor else [first]]
        settings = {key: settings[key] for key in ("name", "function")} | {
            "constant": None if is_tensor else second
        }
    else:
        settings = {key: value for key, value in settings.items() if not _UNUSED_SETTINGS.fullmatch(key)}
        settings.pop("dtype", None)  # mixed precision is for training on a GPU
        if kind in _WITHOUT_GROUPS:
            settings.pop("groups", None)
        if "module" in repr(settings.get("activation")):
            settings["activation"] = settings["activation"]["config"]
    name = _plain(settings.get("name", kind))
    return {"class_name": kind, "name": name, "config": settings | {"name": name}, "inbound_nodes": calls}


def _upgrade_sequence(settings: Config | list[Config]) -> Config:
    settings = {"layers": settings} if isinstance(settings, list) else settings
    layers = [upgrade(layer) for layer in settings["layers"]]
    shape = settings["layers"][0]["config"].get("batch_input_shape") or settings.get("build_input_shape")
    if shape and layers[0]["class_name"] != "InputLayer":
        layers.insert(0, {"class_name": "InputLayer", "config": {"batch_shape": shape}})
    return {"name": settings.get("name", "sequence"), "layers": layers}


def _upgrade_graph(settings: Config) -> Config:
    layers = [upgrade(layer) for layer in settings["layers"]]
    # Ending in a plain layer spares Keras 3's own renumbering of a nested model's calls.
    end = {"class_name": "Identity", "name": "the_end", "config": {"name": "the_end"}}
    layers.append(end | {"inbound_nodes": [settings["output_layers"][:1]]})
    # Keras 2 counts a nested model's own definition as its first call.
    first_call: dict[str, int] = {}
    for name, number, *_ in (
        source for layer in layers for call in layer["inbound_nodes"] for source in call
    ):
        first_call[name] = min(number, first_call.get(name, number))
    for layer in layers:
        layer["inbound_nodes"] = [
            [_source(each, first_call) for each in call] for call in layer["inbound_nodes"]
        ]
    inputs = [_source(source, first_call) for source in settings["input_layers"]]
    return {
        "name": settings["name"],
        "layers": layers,
        "input_layers": inputs[0] if len(inputs) == 1 else inputs,
        "output_layers": ["the_end", 0, 0],
    }


def _source(written: list[Any], first_call: Mapping[str, int]) -> list[Any]:
    name, call, output, *_ = written
    return [_plain(name), call - first_call.get(name, 0), output]


def _plain(name: str) -> str:
    return name.replace("/", "__")
