"""Darknet .weights, with the .cfg and .names beside them."""

from pathlib import Path

from twostep.detectors.yolo import YoloDetector, load_network
from twostep.engines.runtime import Runtime
from twostep.networks.class_names import find_names
from twostep.networks.darknet import find_cfg, read_darknet
from twostep.networks.darknet_cfg import read_cfg


def load(model: Path, runtime: Runtime, img_size: int | None = None) -> YoloDetector:
    cfg = find_cfg(model)
    names = find_names(model, read_cfg(cfg).class_count)
    files = [model, cfg, names] if names else [model, cfg]
    return load_network(files, lambda: read_darknet(model), runtime, img_size)
