"""ONNX classifiers, twostep's own or another tool's, on OpenVINO."""

from collections.abc import Mapping
from pathlib import Path

from twostep.base.boxes import Floats
from twostep.base.errors import TwostepError
from twostep.base.images import Pixels
from twostep.engines.openvino import OpenVinoEngine, metadata_of, read_model
from twostep.engines.runtime import Engine, Runtime
from twostep.networks.cards import IMAGENET_MEAN, IMAGENET_STD, ClassifierCard, read_card
from twostep_plugins.classifiers.fixed_batch import in_batches_of
from twostep_plugins.classifiers.pixel_range import PerChannel, PixelRange
from twostep_plugins.onnx_models import ImageInput, feed_pixels, image_input, written_names, written_size


class OnnxClassifier:
    labels: tuple[str, ...] | None
    input_size: tuple[int, int] | None

    def __init__(
        self,
        model: Path,
        runtime: Runtime,
        input_size: tuple[int, int] | None = None,
        scale: PerChannel | None = None,
        mean: PerChannel | None = None,
        std: PerChannel | None = None,
    ) -> None:
        options = {"scale": scale, "mean": mean, "std": std}
        given = {key: value for key, value in options.items() if value is not None}
        path = Path(model)
        graph = read_model(path)
        metadata, taken = metadata_of(graph), image_input(graph, path)
        self._batch = taken.batch
        if card := read_card(ClassifierCard, metadata, path):
            if given:
                raise TwostepError(f"{path}: holds its own normalisation; remove the option {min(given)}")
            self._engine = _torch_twin(path, runtime) or OpenVinoEngine(graph, runtime)
            self.labels, self.input_size, self.crop = card.labels, card.input_size, card.crop
            self.accepts_tensors = self._engine.accepts_tensors
            return
        if (task := metadata.get("task", "classify")) != "classify":
            raise TwostepError(f"{path}: its task is '{task}', where a classifier is needed")
        pixel_range = PixelRange(**given) if given else _usual_range(path, taken, metadata)
        self._engine = OpenVinoEngine(feed_pixels(graph, taken, pixel_range), runtime)
        self.labels = written_names(metadata, path)
        self.input_size = taken.size or input_size or written_size(metadata, path)

    def predict(self, crops: Pixels) -> Floats:
        if self._batch is None:
            return self._engine(crops)[0].copy()
        return in_batches_of(self._batch, lambda batch: self._engine(batch)[0], crops)


def _torch_twin(path: Path, runtime: Runtime) -> Engine | None:
    """On the torch engine, the `.safetensors` that the model was exported from, if it lies beside it."""
    twin = path.with_suffix(".safetensors")
    if runtime.engine != "torch" or not twin.is_file():
        return None
    from twostep.engines.torch import TorchEngine
    from twostep.networks.classifier import read_classifier

    return TorchEngine(read_classifier(twin), runtime)


def _usual_range(path: Path, taken: ImageInput, metadata: Mapping[str, str]) -> PixelRange:
    if taken.is_bytes:
        return PixelRange()
    if metadata.get("task") == "classify":  # Ultralytics
        return PixelRange(scale=1 / 255)
    if not taken.channels_first:  # converted from Keras or TFLite
        return PixelRange()
    raise TwostepError(
        f"{path}: does not say how its input is normalised; for ImageNet's way, add 'options: "
        f"{{scale: {1 / 255:.8f}, mean: {list(IMAGENET_MEAN)}, std: {list(IMAGENET_STD)}}}', "
        "and for 0-255, 'options: {scale: 1}'"
    )
