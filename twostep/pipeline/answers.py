"""Classifier answers for a batch of images, so that no model sees a box twice."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain, groupby
from typing import TYPE_CHECKING

import numpy as np

from twostep.base.boxes import Floats, Indices
from twostep.base.crops import cut_crops
from twostep.base.errors import ImageError, PluginError
from twostep.base.images import Pixels
from twostep.pipeline.steps import View

if TYPE_CHECKING:
    from twostep.engines.device_images import DeviceImages

_Box = tuple[int, tuple[float, ...]]  # an image's number in the batch, and corners in it


class Answers:
    def __init__(self, images: Sequence[Pixels], uploaded: DeviceImages | None = None) -> None:
        self.failures: dict[int, str] = {}
        """The images on which a plugin failed. Their answers are zeros."""
        self._images, self._uploaded = images, uploaded
        self._known: dict[View, dict[_Box, Floats]] = defaultdict(dict)

    def ask(self, view: View, image: Indices, xyxy: Floats, batch_size: int) -> Floats:
        """Probabilities for each box, classifying the new ones in batches that span images."""
        known = self._known[view]
        boxes = list(zip(image.tolist(), map(tuple, xyxy.tolist()), strict=True))
        new = [box for box in dict.fromkeys(boxes) if box not in known]
        for start in range(0, len(new), batch_size):
            batch = new[start : start + batch_size]
            by_image = [list(run) for _, run in groupby(batch, key=lambda box: box[0])]
            try:
                known.update(zip(batch, self._predict(view, by_image), strict=True))
                view.classifier.fuse.note_success()
            except PluginError:
                self._find_culprits(view, by_image)
        nothing = np.zeros(view.classifier.outputs, np.float32)
        return np.array([known.get(box, nothing) for box in boxes])

    def _find_culprits(self, view: View, by_image: list[list[_Box]]) -> None:
        """Try each image alone, so that none fails for the company that it happened to have."""
        for boxes in by_image:
            if (image := boxes[0][0]) in self.failures:
                continue
            try:
                with view.classifier.fuse.one_image(partial(view.classifier.try_one_crop, view.size)):
                    self._known[view].update(zip(boxes, self._predict(view, [boxes]), strict=True))
            except ImageError as error:
                self.failures[image] = str(error)

    def _predict(self, view: View, by_image: list[list[_Box]]) -> Floats:
        if self._uploaded and view.classifier.accepts_tensors:
            image, xyxy = map(np.array, zip(*chain(*by_image), strict=True))
            return view.classifier.predict(self._uploaded.crops(image, xyxy, view.size, view.style))
        crops = [
            cut_crops(
                self._images[boxes[0][0]], np.array([corners for _, corners in boxes]), view.size, view.style
            )
            for boxes in by_image
        ]
        return view.classifier.predict(np.concatenate(crops))
