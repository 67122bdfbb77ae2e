"""Plugins whose answers are painted into the picture, so that a test knows exactly what must come out.

An object is a solid rectangle on black. Red gives its class, green the detector's confidence, and blue
the row of the classifier's table.
"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import cv2
import numpy as np

if TYPE_CHECKING:  # loading a plugin must not evaluate its annotations
    from os import PathLike

LEVEL = 40


def paint(objects, size=(160, 120)):
    """A picture of `(box, class id, confidence, table row)` objects."""
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for (x1, y1, x2, y2), class_id, confidence, row in objects:
        pixels[y1:y2, x1:x2] = LEVEL * (class_id + 1), round(250 * confidence), LEVEL * row
    return pixels


class Blobs:
    """Its model file lists the class names."""

    def __init__(self, model: PathLike):
        self.names = Path(model).read_text(encoding="utf-8").splitlines()

    def detect(self, frame, threshold):
        lit = (frame.pixels[..., 0] > LEVEL // 2).astype(np.uint8)
        xyxy, scores = [], []
        for x, y, width, height, _ in cv2.connectedComponentsWithStats(lit)[2][1:]:
            red, green, _ = frame.pixels[y + height // 2, x + width // 2].tolist()
            xyxy.append([x, y, x + width, y + height])
            scores.append(
                np.eye(len(self.names))[round(red / LEVEL - 1) % len(self.names)] * min(green / 250, 1)
            )
        return xyxy, scores


class Table:
    """Answers with the row of `rows` that the crop's centre names."""

    input_size = (16, 16)
    loads: ClassVar[list] = []
    batches: ClassVar[list] = []

    def __init__(self, rows, labels=None, fails_on=(), delay=0):
        self._rows, self.labels, self._fails_on, self._delay = np.array(rows), labels, fails_on, delay
        self.loads.append(self)

    def predict(self, crops):
        row = np.rint(crops[:, 8, 8, 2] / LEVEL).astype(int) % len(self._rows)
        if len(np.unique(crops)) < 200:  # noise is the trial that loading makes
            self.batches.append(crops)
            time.sleep(self._delay)
            if np.isin(row, self._fails_on).any():
                raise RuntimeError("out of cheese")
        return self._rows[row]
