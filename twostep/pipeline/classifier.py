"""A classifier plugin, held to its contract."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from twostep.base.boxes import Floats
from twostep.base.crops import CropStyle
from twostep.base.errors import PluginError, blaming
from twostep.base.images import Pixels
from twostep.base.probability import sigmoid, softmax
from twostep.pipeline.fuse import Fuse

if TYPE_CHECKING:
    from torch import Tensor

DEFAULT_INPUT_SIZE = (224, 224)

_ROUNDING = 0.02  # half precision and quantisation stray this far outside 0 to 1


class Classifier:
    """Calls the plugin from one thread at a time, checks each answer, and names the plugin in any error."""

    def __init__(self, plugin: Any, title: str, logits: bool = False) -> None:
        self.title, self.fuse = title, Fuse()
        self.outputs = 0
        """How many probabilities a crop gets; known after the first answer."""
        self._columns = 0
        self._plugin, self._logits = plugin, logits
        self.accepts_tensors = bool(getattr(plugin, "accepts_tensors", False))
        self._lock = threading.Lock()
        if not callable(getattr(plugin, "predict", None)):
            raise PluginError(f"{title}: has no predict(crops) method")
        with blaming(title, "its labels, input_size or crop cannot be used", PluginError):
            labels, size, crop = (getattr(plugin, name, None) for name in ("labels", "input_size", "crop"))
            self.labels = None if labels is None else tuple(map(str, labels))
            self.input_size = None if size is None else _as_size(size)
            self.crop = None if crop is None else CropStyle.model_validate(crop)

    def output_labels(self, size: tuple[int, int], given: Sequence[str] | None = None) -> Sequence[str]:
        """A name for each output, learnt by trying one crop. Outputs without a label are numbered."""
        count = self.try_one_crop(size).shape[1]
        labels = given or self.labels or [str(number) for number in range(count)]
        if len(labels) != count:
            raise PluginError(
                f"{self.title}: gives {count} probabilities a crop, but has {len(labels)} labels"
            )
        return labels

    def try_one_crop(self, size: tuple[int, int]) -> Floats:
        return self.predict(np.random.default_rng(0).integers(0, 256, (1, size[1], size[0], 3), np.uint8))

    def predict(self, crops: Pixels | Tensor) -> Floats:
        with self._lock, blaming(self.title, "predict failed", PluginError):
            answer = np.array(self._plugin.predict(crops), np.float32)
        if answer.ndim == 1:
            answer = answer[:, None]
        is_table = answer.ndim == 2 and answer.size and len(answer) == len(crops)
        if not is_table or self._columns not in (0, answer.shape[1]):
            expected = f"({len(crops)}, {self._columns or 'K'})"
            raise PluginError(f"{self.title}: answered with shape {answer.shape}, not {expected}")
        self._columns, self.outputs = answer.shape[1], max(answer.shape[1], 2)
        if not np.isfinite(answer).all():
            raise PluginError(f"{self.title}: answered with NaN or infinity")
        if self._logits:
            answer = sigmoid(answer) if answer.shape[1] == 1 else softmax(answer)
        elif answer.min() < -_ROUNDING or answer.max() > 1 + _ROUNDING:
            raise PluginError(
                f"{self.title}: answered with values from {answer.min():.3g} to {answer.max():.3g}, "
                "not probabilities; if they are logits, add 'logits: true' to its entry"
            )
        answer = answer.clip(0, 1)
        return np.hstack([1 - answer, answer]) if answer.shape[1] == 1 else answer


def _as_size(size: Any) -> tuple[int, int]:
    width, height = np.broadcast_to(size, 2).tolist()
    if min(width, height) < 1:
        raise ValueError(f"input_size is {size}")
    return int(width), int(height)
