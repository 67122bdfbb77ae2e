"""Keras models and SavedModels, against Keras 3's and Keras 2's own outputs."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from oracles.runner import run_oracle
from twostep import TwostepError
from twostep.engines.runtime import Runtime
from twostep.registry import CLASSIFIERS
from twostep.testing import assert_classifier

CROPS = np.random.default_rng(0).integers(0, 256, (5, 8, 12, 3), np.uint8)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def load(path, **options):
    return CLASSIFIERS.create("keras", options, Runtime(threads=1), model=Path(path))


def small_model(batch=None):
    keras.utils.set_random_seed(0)
    images = keras.Input((8, 12, 3), batch)
    x = images / 255.0
    for layer in (keras.layers.RandomFlip(), keras.layers.Dropout(0.5), keras.layers.Flatten()):
        x = layer(x)
    return keras.Model(images, keras.layers.Dense(3, activation="softmax")(x))


def sequence(*first):
    layers = [
        *first,
        keras.layers.Rescaling(1 / 255),
        keras.layers.Flatten(),
        keras.layers.Dense(3, "softmax"),
    ]
    return keras.Sequential([keras.Input((8, 12, 3)), *layers])


@pytest.mark.parametrize("name", ["model.keras", "model.h5", "folder"])
def test_keras_3_file_gives_the_same_answers(name):
    model = small_model() if name.endswith(".keras") else sequence()
    model.compile("adam", "categorical_crossentropy")
    model.save(name) if "." in name else model.export(name, verbose=False)
    classifier = load(name)
    assert classifier.input_size == (12, 8)
    np.testing.assert_allclose(classifier.predict(CROPS), model(CROPS * 1.0, training=False), atol=1e-5)
    assert_classifier(classifier)


def test_fixed_batch_and_pixel_range():
    (model := small_model(batch=2)).save("model.keras")
    expected = model(CROPS[3:] * 2.0 - 100, training=False)
    np.testing.assert_allclose(load("model.keras", scale=2, mean=100).predict(CROPS)[3:], expected, atol=1e-5)


@pytest.fixture(scope="module")
def keras_2(tmp_path_factory):
    return run_oracle("older", "make_keras2.py", tmp_path_factory.mktemp("keras2"))


@pytest.mark.parametrize(
    "name", ["sequential", "sequential.h5", "sequential.keras", "frozen.h5", "transfer.h5", "transfer.keras"]
)
def test_keras_2_file_gives_the_same_answers(keras_2, name):
    expected = np.load((keras_2 / name).with_suffix(".npz"))
    np.testing.assert_allclose(
        load(keras_2 / name).predict(expected["crops"]), expected["answers"], atol=1e-5
    )


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_lambda_code_is_never_run(name):
    sequence(keras.layers.Lambda(lambda x: (open("ran", "w").close(), x)[1])).save(name)  # noqa: PTH123
    Path("ran").unlink()
    with pytest.raises(TwostepError, match="its Lambda needs Python code"):
        load(name)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("effect", "operation"),
    [
        (lambda: tf.io.write_file("ran", "x"), "WriteFile"),
        (lambda: tf.io.read_file("ran"), "ReadFile"),
        (lambda: tf.print("x", output_stream="file://ran"), "PrintV2"),
        (
            lambda: tf.raw_ops.SaveV2(prefix="ran", tensor_names=["a"], shape_and_slices=[""], tensors=[1]),
            "SaveV2",
        ),
    ],
)
def test_saved_model_that_touches_files_is_refused(effect, operation):
    @tf.function(input_signature=[tf.TensorSpec((None, 8, 12, 3))], autograph=False)
    def serve(images):
        tf.cond(tf.size(images) > 0, lambda: (effect(), 1)[1], lambda: 0)
        return images[:, 0, 0]

    tf.saved_model.save(tf.Module(), "folder", serve)
    with pytest.raises(TwostepError, match=f"folder: refused, as it uses {operation}"):
        load("folder")
    assert not list(Path().glob("ran*"))


def test_files_without_a_whole_model_are_refused():
    sequence().save_weights("only.weights.h5")
    Path("text.keras").write_text("not a model")
    cases = {
        "only.weights.h5": "weights but no layers",
        "text.keras": "not a Keras model",
        ".": "not a SavedModel",
    }
    for name, message in cases.items():
        with pytest.raises(TwostepError, match=message):
            load(name)


def test_tensorflow_writes_nothing_to_the_terminal():
    sequence().save("model.keras")
    command = [sys.executable, "-m", "twostep", "plugins", "check", "keras", "--model", "model.keras"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(TwostepError, match=r"needs the 'keras' extra: run .* -m pip install"):
        load("model.keras")
