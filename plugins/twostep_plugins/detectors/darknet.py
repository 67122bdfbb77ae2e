"""Darknet .weights, with the .cfg and .names beside them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from twostep.base.boxes import Floats
from twostep.detectors import Candidates
from twostep.detectors.decode import decode_grids
from twostep.detectors.yolo import YoloDetector, load_network
from twostep.engines.runtime import Runtime
from twostep.networks.cards import Head
from twostep.networks.class_names import find_names
from twostep.networks.darknet import find_cfg, read_darknet
from twostep.networks.darknet_cfg import read_cfg


def load(model: Path, runtime: Runtime, img_size: int | None = None) -> YoloDetector:
    cfg = find_cfg(model)
    names = find_names(model, read_cfg(cfg).class_count)
    files = [model, cfg, names] if names else [model, cfg]
    detector = load_network(files, lambda: read_darknet(model), runtime, img_size)
    if len(detector.names) > 1:
        return detector
    return replace(detector, decode=partial(_decode_lone_class, detector.card.heads))


def _decode_lone_class(heads: Sequence[Head], outputs: Sequence[Floats], threshold: float) -> Candidates:
    """Darknet, unlike other trainers, scores a lone class too. So it is decoded as one of two."""
    levels = (output[0].reshape(-1, 6, *output.shape[-2:]) for output in outputs)
    xyxy, scores = decode_grids([level[:, [0, 1, 2, 3, 4, 5, 5]] for level in levels], heads, threshold)
    return Candidates(xyxy, scores[:, :1])
