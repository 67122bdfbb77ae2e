"""Torch classifiers: twostep's own, timm and efficientnet-pytorch checkpoints, and timm's hub models."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from twostep.base.boxes import Floats
from twostep.base.errors import TwostepError, require_extra
from twostep.base.images import Pixels
from twostep.engines.cache import cached_onnx
from twostep.engines.runtime import Engine, Runtime
from twostep.networks.cards import ClassifierCard, read_card

if TYPE_CHECKING:
    from twostep.networks.classifier import ClassifierNetwork


class CardedClassifier:
    def __init__(self, engine: Engine, card: ClassifierCard) -> None:
        self._engine, self.accepts_tensors = engine, engine.accepts_tensors
        self.input_size, self.crop = card.input_size, card.crop
        # A single sigmoid output stands for two classes, which the card does not name.
        self.labels = card.labels if len(card.labels) > 1 else None

    def predict(self, crops: Pixels) -> Floats:
        return self._engine(crops)[0].copy()


def load(
    model: Path | str,
    runtime: Runtime,
    input_size: tuple[int, int] | None = None,
    architecture: str | None = None,
    mean: tuple[float, float, float] | None = None,
    std: tuple[float, float, float] | None = None,
) -> CardedClassifier:
    """`model` is a file, or a name on the hub. For OpenVINO it is read once, then cached."""
    settings = {"input_size": input_size, "architecture": architecture, "mean": mean, "std": std}
    given = {key: value for key, value in settings.items() if value is not None}
    if runtime.engine == "torch":
        from twostep.engines.torch import TorchEngine

        network = _read(model, given)
        return CardedClassifier(TorchEngine(network, runtime), network.card)

    from twostep.engines.openvino import OpenVinoEngine, metadata_of, read_model

    def convert(path: Path) -> None:
        network = _read(model, given)
        from twostep.networks.classifier_onnx import classifier_to_onnx

        path.write_bytes(classifier_to_onnx(network).SerializeToString())

    sources = [model, repr(given)]
    if isinstance(model, Path):  # its name and a config.json beside it may tell the architecture
        sources += [model.name, *model.parent.glob("config.json")]
    converted = cached_onnx(sources, convert)
    graph = read_model(converted)
    if (card := read_card(ClassifierCard, metadata_of(graph), converted)) is None:
        raise TwostepError(f"{converted}: this cached model is damaged; delete it")
    return CardedClassifier(OpenVinoEngine(graph, runtime), card)


def _read(model: Path | str, given: dict[str, Any]) -> "ClassifierNetwork":
    require_extra("train", f"{model}: reading it")
    from twostep.networks.classifier_checkpoint import fetch_pretrained, read_any_classifier

    return read_any_classifier(model, given) if isinstance(model, Path) else fetch_pretrained(model, given)
