"""Reading `.keras` and `.h5` files, refusing any that names code outside Keras's own layers."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf

from twostep.base.errors import TwostepError
from twostep_plugins.classifiers.tensorflow_files import keras2

_MAX_CONFIG_BYTES = 50_000_000
_RUNNING_CODE = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer")
_MODELLING_MODULES = re.compile(
    r"builtins|keras(\.src)?"
    r"(\.(activations|applications|constraints|dtype_policies|initializers|layers|mixed_precision"
    r"|models|ops|regularizers)(\.\w+)*)?"
)


def read(path: Path) -> tuple[Callable[..., Any], tf.TensorSpec]:
    version, config = _read_config(path)
    is_keras2 = version.startswith(("1.", "2."))
    config = keras2.upgrade(config) if is_keras2 else config
    for part in _parts(config):
        module, kind = part.get("module") or "keras", part["class_name"]
        is_foreign = not (_MODELLING_MODULES.fullmatch(module) and kind.isidentifier())
        if kind in _RUNNING_CODE or is_foreign:
            raise TwostepError(
                f"{path}: its {kind} needs Python code, which is never run from a model file; "
                "export the model as a SavedModel or as TFLite"
            )
    if is_keras2:
        model = keras2.build(config)
        model.load_weights(path)
    else:
        model = keras.saving.load_model(path.absolute(), compile=False, safe_mode=True)
    if len(model.inputs) != 1:
        raise TwostepError(f"{path}: takes {len(model.inputs)} inputs, not one batch of images")
    spec = tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype)
    predict = tf.function(lambda batch: model(batch, training=False), autograph=False)
    return predict.get_concrete_function(spec), spec


def _read_config(path: Path) -> tuple[str, dict[str, Any]]:
    """The version of Keras that wrote the file, and the model's layers."""
    if path.suffix == ".keras" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            metadata, config = (
                json.loads(archive.open(name).read(_MAX_CONFIG_BYTES))
                for name in ("metadata.json", "config.json")
            )
        return metadata["keras_version"], config
    if path.suffix not in (".h5", ".hdf5") or not h5py.is_hdf5(path):
        hint = "rename it to end in .h5" if h5py.is_hdf5(path) else "expected a whole .keras or .h5 file"
        raise TwostepError(f"{path}: not a Keras model of the kind that its name says; {hint}")
    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise TwostepError(f"{path}: holds weights but no layers; save the whole model with model.save()")
        version = file.attrs.get("keras_version", "2.0")
        config = json.loads(file.attrs["model_config"])
    return version.decode() if isinstance(version, bytes) else version, config


def _parts(config: Any) -> Iterator[dict[str, Any]]:
    """Every object that loading would build. Losses and optimisers are not loaded."""
    if isinstance(config, dict):
        if "class_name" in config:
            yield config
        config = [value for key, value in config.items() if key != "compile_config"]
    if isinstance(config, list):
        for item in config:
            yield from _parts(item)
