"""The first stage: a detector plugin, held to its contract."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from twostep.base.boxes import clip
from twostep.base.errors import PluginError, TwostepError, blaming, listing
from twostep.base.images import Pixels
from twostep.config.locations import locate_detector
from twostep.detectors import Candidates, Frame
from twostep.detectors.augmented import AugmentedDetector
from twostep.detectors.selection import Selection
from twostep.detectors.tiled import detect_tiled, tile_windows
from twostep.detectors.yolo import YoloDetector
from twostep.engines.runtime import Runtime
from twostep.pipeline.fuse import Fuse
from twostep.registry import DETECTORS

IMG_SIZES = range(32, 8193)


class FirstStage:
    def __init__(
        self, detector: Any, title: str, files: Sequence[Path] = (), tile: int | None = None
    ) -> None:
        self.files, self.tile, self.title = files, tile, title
        self._detector, self._fuse = detector, Fuse()
        with blaming(self.title, "needs names and a detect(frame, threshold) method", PluginError):
            self.names, self._detect = tuple(map(str, detector.names)), detector.detect
        self.suppressed = bool(getattr(detector, "suppressed", False)) and not tile
        self.batched = detector.batched() if isinstance(detector, YoloDetector) and not tile else None
        # Looking at the class avoids compiling a model just to learn that it has the property.
        is_concurrent = hasattr(type(detector), "workers") or hasattr(detector, "workers")
        self._turn = nullcontext() if is_concurrent else threading.Lock()

    @classmethod
    def load(
        cls,
        weights: Path,
        plugin: str | None,
        runtime: Runtime,
        img_size: int | None,
        augment: bool,
        tile: int | None,
    ) -> FirstStage:
        for setting, size in (("img_size", img_size), ("tile", tile)):
            if size is not None and size not in IMG_SIZES:
                raise TwostepError(f"{setting} must be from {IMG_SIZES[0]} to {IMG_SIZES[-1]}, not {size}")
        model = weights if plugin else locate_detector(weights, runtime)
        plugin = plugin or _plugin_for(model)
        try:
            DETECTORS.factory(plugin)
        except PluginError as error:
            raise PluginError(f"{model}: {error}") from error
        detector = DETECTORS.create(plugin, {}, runtime, model=model, img_size=img_size)
        if tile and plugin == "saved":
            raise TwostepError(f"{model}: saved detections are for whole images, and cannot be tiled")
        files = getattr(detector, "files", None) or [model]
        return cls(AugmentedDetector(detector) if augment else detector, str(model), files, tile)

    @property
    def workers(self) -> int:
        return getattr(self._detector, "workers", 1)

    @property
    def description(self) -> str:
        return getattr(self._detector, "description", "")

    def for_stream(self) -> FirstStage:
        if self.batched or not hasattr(self._detector, "for_stream"):
            return self
        return FirstStage(self._detector.for_stream(), self.title, self.files, self.tile)

    def with_room_for_tiles(self, selection: Selection, pixels: Pixels) -> Selection:
        """The limit on boxes is for each tile."""
        if not self.tile:
            return selection
        tiles = len(tile_windows(pixels.shape[1], pixels.shape[0], self.tile))
        return replace(selection, max_det=selection.max_det * tiles)

    def detect(self, frame: Frame, threshold: float) -> Candidates:
        detect = partial(self.detect_whole, threshold=threshold)
        with self._fuse.one_image(lambda: detect(Frame(frame.name, np.zeros_like(frame.pixels)))):
            return detect_tiled(detect, frame, self.tile) if self.tile else detect(frame)

    def detect_whole(self, frame: Frame, threshold: float) -> Candidates:
        with self._turn, blaming(self.title, f"the detector failed on {frame.name}", PluginError):
            xyxy, scores = (np.asarray(column, np.float32) for column in self._detect(frame, threshold))
        if not xyxy.size:
            xyxy, scores = np.empty((0, 4), np.float32), np.empty((0, len(self.names)), np.float32)
        if xyxy.shape[1:] != (4,) or scores.shape != (len(xyxy), len(self.names)):
            raise PluginError(
                f"{self.title}: answered with shapes {xyxy.shape} and {scores.shape}, "
                f"not (N, 4) and (N, {len(self.names)})"
            )
        # A box wholly in the padding around the image would be reported with no area.
        inside = clip(xyxy, frame.pixels.shape[1], frame.pixels.shape[0])
        visible = (inside[:, 2:] > inside[:, :2]).all(axis=1)
        return Candidates(xyxy[visible], scores[visible])


def _plugin_for(model: Path) -> str:
    if (plugin := DETECTORS.default_for(model)) in {entry.name for entry in DETECTORS.installed()}:
        return plugin
    usual = listing(f".{suffix}" for suffix in sorted({*DETECTORS.suffixes, "onnx"}))
    raise PluginError(
        f"{model}: no detector plugin reads this kind of file; give a model's folder, or {usual}"
    )
