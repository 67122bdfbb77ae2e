"""ONNX detectors: twostep's own, and exports of YOLOv5, v7, v8, YOLO11 and YOLO26."""

from pathlib import Path

from twostep.base.errors import TwostepError
from twostep.detectors.yolo import YoloDetector
from twostep.engines.openvino import OpenVinoEngine, is_quantised, metadata_of, read_model
from twostep.engines.runtime import Runtime
from twostep.networks.cards import DetectorCard, read_card


def load(model: Path, runtime: Runtime, img_size: int | None = None) -> YoloDetector:
    if runtime.engine != "openvino":
        raise TwostepError(
            f"{model}: ONNX runs on OpenVINO and the CPU; for torch, give the .pt or .safetensors"
        )
    graph = read_model(model)
    if runtime.precision == "int8" and not is_quantised(graph):
        raise TwostepError(f"{model}: is not quantised, so it cannot run in int8; see twostep export --help")
    if card := read_card(DetectorCard, metadata_of(graph), model):
        return YoloDetector(OpenVinoEngine(graph, runtime), card, img_size)
    from twostep_plugins.detectors.onnx_exports import load_export

    return load_export(model, graph, runtime, img_size)
