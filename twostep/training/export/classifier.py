"""Exporting a classifier."""

from pathlib import Path

from twostep.base.errors import blaming, require_extra
from twostep.base.files import replacing
from twostep.base.images import Pixels
from twostep.engines.openvino import OpenVinoEngine, read_model
from twostep.engines.runtime import Runtime
from twostep.engines.torch import TorchEngine
from twostep.networks.classifier import ClassifierNetwork
from twostep.networks.classifier_onnx import classifier_to_onnx
from twostep.training.classifier.folder import CropFolder
from twostep.training.classifier.scoring import Predict, predict_all, score_answers
from twostep.training.export.checks import Exported, probe_images, require_accuracy, require_same
from twostep.training.export.quantising import CALIBRATION_IMAGES, quantised
from twostep.training.sampling import at_most

_TOLERANCES = {False: 2e-3, True: 3e-2}  # by whether kernels are rounded to float16
_MAX_VALIDATION_CROPS = 5000
_EXACT = Runtime(precision="fp32")


def export_classifier(network: ClassifierNetwork, out: Path, half: bool = False) -> Exported:
    """Write ONNX or TFLite, by the suffix. `half` stores kernels as float16."""
    crops = probe_images(network.card.input_size, 8)
    with replacing(out) as partial:
        exported = _written(network, partial, half, [])
        return require_same(_in_torch(network)(crops), exported(crops), _TOLERANCES[half], out)


def export_int8_classifier(
    network: ClassifierNetwork, out: Path, folder: CropFolder, max_drop: float
) -> Exported:
    """Calibrate on the train split, and raise `AccuracyLost` unless accuracy on `val` holds."""
    labels, size = network.card.labels, network.card.input_size
    calibration = [crop.read(size) for crop in at_most(CALIBRATION_IMAGES, folder.crops("train", labels))]
    validation = at_most(_MAX_VALIDATION_CROPS, folder.crops("val", labels))
    with replacing(out) as partial:
        before, after = (
            {"accuracy": score_answers(*predict_all(predict, validation, size))["accuracy"]}
            for predict in (_in_torch(network), _written(network, partial, False, calibration))
        )
        return require_accuracy(before, after, max_drop, out)


def _in_torch(network: ClassifierNetwork) -> Predict:
    engine = TorchEngine(network, _EXACT)
    return lambda crops: engine(crops)[0]


def _written(network: ClassifierNetwork, path: Path, half: bool, calibration: list[Pixels]) -> Predict:
    """Write the model, in int8 if there are crops to calibrate on, and load it again."""
    if path.suffix.lower() == ".tflite":
        require_extra("keras", "writing TFLite")
        from twostep.training.export.tflite import read_tflite, to_tflite

        with blaming(network.card.architecture, "cannot be written as TFLite"):
            content = to_tflite(classifier_to_onnx(network), half, calibration)
        path.write_bytes(content)
        return read_tflite(path)
    model = classifier_to_onnx(network, half)
    path.write_bytes((quantised(model, calibration) if calibration else model).SerializeToString())
    engine = OpenVinoEngine(read_model(path), _EXACT)
    return lambda crops: engine(crops)[0]
