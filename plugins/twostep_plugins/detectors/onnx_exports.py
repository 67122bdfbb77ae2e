"""Another tool's YOLO export as a detector."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from twostep.base.errors import TwostepError, blaming
from twostep.detectors.yolo import YoloDetector
from twostep.engines.openvino import OpenVinoEngine, metadata_of
from twostep.engines.openvino_import import ov
from twostep.engines.runtime import Engine, Runtime
from twostep.networks.cards import DetectorCard, Head
from twostep_plugins.classifiers.pixel_range import PixelRange
from twostep_plugins.detectors.onnx_recognition import Export
from twostep_plugins.onnx_models import feed_pixels, image_input, written_size, written_value

_TASKS_WITH_BOXES = ("detect", "segment", "pose")
_FREE_SIZE = (640, 640)


def load_export(path: Path, graph: ov.Model, runtime: Runtime, img_size: int | None) -> YoloDetector:
    metadata, taken = metadata_of(graph), image_input(graph, path)
    if (task := metadata.get("task", "detect")) not in _TASKS_WITH_BOXES:
        raise TwostepError(f"{path}: its task is '{task}', where a detector of upright boxes is needed")
    if "rtdetr" in (metadata.get("head") or metadata.get("description", "")).lower().replace("-", ""):
        raise TwostepError(f"{path}: RT-DETR exports are not supported")
    if taken.size and img_size not in (None, max(taken.size)):
        raise TwostepError(f"{path}: was exported for {max(taken.size)} px only, not --img-size {img_size}")
    size = taken.size or written_size(metadata, path) or _FREE_SIZE

    graph = feed_pixels(graph, taken, PixelRange() if taken.is_bytes else PixelRange(scale=1 / 255))
    engine: Engine = OpenVinoEngine(graph, runtime)
    if taken.batch and taken.batch > 1:
        engine = _FilledBatch(engine, taken.batch)
    with blaming(path, "cannot run it"):
        shapes = [output.shape for output in engine(np.zeros((1, size[1], size[0], 3), np.uint8))]

    export = Export(path, graph, metadata, size, shapes)
    layout = export.layout()
    stride = written_value(metadata, "stride", path, layout.stride)
    card = DetectorCard(
        names=export.names or export.names_beside(layout.class_count),
        heads=(Head(stride=stride, anchors=()),),
        input_size=size,
        mirrored=False,  # an export does not say
    )
    return YoloDetector(engine, card, img_size, taken.size is not None, layout.read, layout.suppressed)


@dataclass
class _FilledBatch:
    """An engine for one image, from one that takes a fixed batch of several."""

    engine: Engine
    size: int
    accepts_tensors: bool = False

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        return self.engine(batch.repeat(self.size, axis=0))

    def for_stream(self) -> Self:
        return replace(self, engine=self.engine.for_stream())

    @property
    def workers(self) -> int:
        return self.engine.workers

    @property
    def description(self) -> str:
        return self.engine.description
