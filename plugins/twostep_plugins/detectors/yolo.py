"""YOLO checkpoints (.pt) and twostep's own detectors (.safetensors)."""

from pathlib import Path

from twostep.detectors.yolo import YoloDetector, load_network
from twostep.engines.runtime import Runtime
from twostep.networks.store import read_network


def load(model: Path, runtime: Runtime, img_size: int | None = None) -> YoloDetector:
    return load_network([model], lambda: read_network(model), runtime, img_size)
