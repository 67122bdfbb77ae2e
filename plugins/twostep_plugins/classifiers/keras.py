"""Keras models (.keras, .h5) and SavedModel folders, on TensorFlow."""

import os
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from twostep.base.boxes import Floats
from twostep.base.errors import require_extra
from twostep.base.images import Pixels
from twostep_plugins.classifiers.fixed_batch import in_batches_of
from twostep_plugins.classifiers.native_logs import without_native_logs
from twostep_plugins.classifiers.pixel_range import PerChannel, PixelRange


class KerasClassifier:
    def __init__(
        self,
        model: Path,
        device: str = "cpu",
        threads: int | None = None,
        scale: PerChannel = 1.0,
        mean: PerChannel = 0.0,
        std: PerChannel = 1.0,
    ) -> None:
        require_extra("keras", f"{model}: reading it")
        self._range = PixelRange(scale, mean, std)
        with without_native_logs(), warnings.catch_warnings(action="ignore"):
            self._device = _start_tensorflow(device, threads)
            import tensorflow as tf

            from twostep_plugins.classifiers.tensorflow_files import keras_file, saved_model

            reader = saved_model if Path(model).is_dir() else keras_file
            with tf.device(self._device):
                self._run, self._input = reader.read(Path(model))
        shape = self._input.shape.as_list() if self._input.shape.rank else []
        if len(shape) != 4 or shape[3] != 3:
            raise ValueError(f"its input has shape {shape}, not (batch, height, width, 3)")
        self._batch, height, width, _ = shape
        self.input_size = (width, height) if width and height else None

    def predict(self, crops: Pixels) -> Floats:
        values = self._range(crops).astype(self._input.dtype.as_numpy_dtype, copy=False)
        return in_batches_of(self._batch or len(crops), self._first_output, values)

    def _first_output(self, batch: np.ndarray) -> np.ndarray:
        import tensorflow as tf

        with tf.device(self._device):
            return tf.nest.flatten(self._run(tf.constant(batch)))[0].numpy()


def _start_tensorflow(device: str, threads: int | None) -> str:
    """Import and set up TensorFlow, and return its name for the device."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # the detector shares the GPU
    import tensorflow as tf

    with suppress(RuntimeError):  # a program that already uses TensorFlow keeps its own setting
        tf.config.threading.set_intra_op_parallelism_threads(threads or 0)
    return device.replace("cuda", "gpu")
