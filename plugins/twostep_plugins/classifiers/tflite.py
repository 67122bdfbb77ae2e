"""TFLite models, float or quantised, on LiteRT."""

from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model

from twostep.base.boxes import Floats
from twostep.base.errors import TwostepError
from twostep.base.images import Pixels
from twostep.networks.cards import CARD_KEY, ClassifierCard, read_card
from twostep_plugins.classifiers.fixed_batch import in_batches_of
from twostep_plugins.classifiers.native_logs import without_native_logs
from twostep_plugins.classifiers.pixel_range import PerChannel, PixelRange

_FREE = -1


class TFLiteClassifier:
    def __init__(
        self,
        model: Path,
        input_size: tuple[int, int] | None = None,
        threads: int | None = None,
        scale: PerChannel = 1.0,
        mean: PerChannel = 0.0,
        std: PerChannel = 1.0,
    ) -> None:
        self._range = PixelRange(scale, mean, std)
        content = Path(model).read_bytes()
        self._interpreter = Interpreter(model_content=content, num_threads=threads or 1)
        if card := read_card(ClassifierCard, _card_metadata(content), model):
            if self._range != PixelRange():
                raise TwostepError(f"{model}: holds its own normalisation; remove scale, mean and std")
            self.labels, self.crop = card.labels, card.crop
        [self._input] = self._interpreter.get_input_details()
        self._output = self._interpreter.get_output_details()[0]
        signature = self._input["shape_signature"].tolist()
        if len(signature) != 4 or signature[3] != 3:
            raise ValueError(f"its input has shape {signature}, not (batch, height, width, 3)")
        batch, height, width, _ = signature
        # Resizing makes LiteRT prepare the whole model again, so the batch stays as the file has it.
        self._batch = max(batch, 1)
        self.input_size = (input_size or (224, 224)) if _FREE in (height, width) else (width, height)
        self._interpreter.resize_tensor_input(self._input["index"], [self._batch, *self.input_size[::-1], 3])
        with without_native_logs():
            self._interpreter.allocate_tensors()

    def predict(self, crops: Pixels) -> Floats:
        outputs = in_batches_of(self._batch, self._invoke, self._encode(crops)).astype(np.float32)
        step, zero_point = _quantisation(self._output)
        return (outputs - zero_point) * step if step else outputs

    def _encode(self, crops: Pixels) -> np.ndarray:
        dtype, (step, zero_point) = self._input["dtype"], _quantisation(self._input)
        if dtype == np.uint8 and self._range == PixelRange():
            return crops
        values = self._range(crops)
        if np.issubdtype(dtype, np.integer):
            limits = np.iinfo(dtype)
            values = np.rint(values / step + zero_point if step else values).clip(limits.min, limits.max)
        return values.astype(dtype, copy=False)

    def _invoke(self, batch: np.ndarray) -> np.ndarray:
        self._interpreter.set_tensor(self._input["index"], batch)
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output["index"])


def _quantisation(tensor: dict[str, Any]) -> tuple[float, int]:
    """The step and the zero point. A step of 0 means that the tensor is not quantised."""
    steps, zero_points = (tensor["quantization_parameters"][key] for key in ("scales", "zero_points"))
    return (steps.item(), zero_points.item()) if len(steps) else (0.0, 0)


def _card_metadata(content: bytes) -> dict[str, str]:
    """The interpreter has verified the file, but does not offer its metadata."""
    model = Model.GetRootAs(content)
    for entry in map(model.Metadata, range(model.MetadataLength())):
        if entry.Name() == CARD_KEY.encode():
            return {CARD_KEY: bytes(model.Buffers(entry.Buffer()).DataAsNumpy()).decode()}
    return {}
