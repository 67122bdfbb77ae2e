"""Torch classifiers: twostep's own, timm and efficientnet-pytorch checkpoints, and timm's hub models."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from twostep.base.boxes import Floats
from twostep.base.errors import require_extra
from twostep.base.images import Pixels
from twostep.engines.runtime import Engine, Runtime
from twostep.networks.cards import ClassifierCard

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

    from twostep.engines.openvino import load_converted

    def convert() -> bytes:
        network = _read(model, given)
        from twostep.networks.classifier_onnx import classifier_to_onnx

        return classifier_to_onnx(network).SerializeToString()

    sources = [model, repr(given)]
    if isinstance(model, Path):  # its name and a config.json beside it may tell the architecture
        sources += [model.name, *model.parent.glob("config.json")]
    return CardedClassifier(*load_converted(sources, convert, ClassifierCard, runtime))


def _read(model: Path | str, given: dict[str, Any]) -> ClassifierNetwork:
    require_extra("train", f"{model}: reading it")
    from twostep.networks.classifier_checkpoint import fetch_pretrained, read_any_classifier

    return read_any_classifier(model, given) if isinstance(model, Path) else fetch_pretrained(model, given)
