"""Classifier answers for a batch of images, so that no model sees a box twice."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from twostep.base.boxes import Floats, Indices
from twostep.base.crops import cut_crops
from twostep.base.images import Pixels
from twostep.pipeline.steps import View

_Box = tuple[int, tuple[float, ...]]  # an image's number in the batch, and corners in it


class Answers:
    def __init__(self, images: Sequence[Pixels]) -> None:
        self._images = images
        self._known: dict[View, dict[_Box, Floats]] = defaultdict(dict)

    def ask(self, view: View, image: Indices, xyxy: Floats, batch_size: int) -> Floats:
        """Probabilities for each box, classifying the new ones in batches that span images."""
        known = self._known[view]
        boxes = list(zip(image.tolist(), map(tuple, xyxy.tolist()), strict=True))
        new = [box for box in dict.fromkeys(boxes) if box not in known]
        for start in range(0, len(new), batch_size):
            batch = new[start : start + batch_size]
            known.update(zip(batch, view.classifier.predict(self._cut(view, batch)), strict=True))
        return np.array([known[box] for box in boxes])

    def _cut(self, view: View, boxes: Sequence[_Box]) -> Pixels:
        parts = [
            cut_crops(self._images[image], np.array([corners for _, corners in run]), view.size, view.style)
            for image, run in groupby(boxes, key=lambda box: box[0])
        ]
        return np.concatenate(parts)
