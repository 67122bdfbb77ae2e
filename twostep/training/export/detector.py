"""Exporting a detector."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from twostep.base.files import replacing
from twostep.base.images import read_image
from twostep.base.probability import sigmoid
from twostep.detectors.yolo import YoloDetector
from twostep.engines.openvino import OpenVinoEngine, read_model
from twostep.engines.runtime import Runtime
from twostep.engines.torch import TorchEngine
from twostep.networks.graph import Network
from twostep.networks.onnx_writer import to_onnx
from twostep.networks.torch_network import TorchNetwork
from twostep.training.detector.examples import Example
from twostep.training.detector.scoring import score_detector
from twostep.training.export.checks import Exported, probe_images, require_accuracy, require_same
from twostep.training.export.quantising import CALIBRATION_IMAGES, quantised
from twostep.training.export.rounding import with_rounded_kernels
from twostep.training.sampling import at_most

_TOLERANCE = 5e-3
_EXACT = Runtime(precision="fp32")


def resized(network: Network, img_size: int | None) -> Network:
    """The network with another input size in its card."""
    size = _in_torch(network, img_size).input_size
    return replace(network, card=network.card.model_copy(update={"input_size": size}))


def export_detector(network: Network, out: Path) -> Exported:
    """Write ONNX that takes any input size, and the card's by default."""
    source, images = _in_torch(network), probe_images(network.card.input_size, 1)
    with replacing(out) as partial:
        exported = _written(to_onnx(network), network, partial)
        before, after = (np.concatenate(each.engine(images), axis=None) for each in (source, exported))
        return require_same(sigmoid(before), sigmoid(after), _TOLERANCE, out)


def export_int8_detector(
    network: Network, out: Path, training: Sequence[Example], validation: Sequence[Example], max_drop: float
) -> Exported:
    """Calibrate on `training`, and raise `AccuracyLost` unless mAP on `validation` holds."""
    with replacing(out) as partial:
        source = _written(to_onnx(network), network, partial)
        before = score_detector(source, validation)
        images = [source.prepare(read_image(one.image))[0] for one in at_most(CALIBRATION_IMAGES, training)]
        model = quantised(to_onnx(with_rounded_kernels(network, images)), images, is_rounded=True)
        after = score_detector(_written(model, network, partial), validation)
        return require_accuracy(before, after, max_drop, out)


def _in_torch(network: Network, img_size: int | None = None) -> YoloDetector:
    return YoloDetector(TorchEngine(TorchNetwork.from_network(network), _EXACT), network.card, img_size)


def _written(model: onnx.ModelProto, network: Network, path: Path) -> YoloDetector:
    path.write_bytes(model.SerializeToString())
    return YoloDetector(OpenVinoEngine(read_model(path), _EXACT), network.card)
