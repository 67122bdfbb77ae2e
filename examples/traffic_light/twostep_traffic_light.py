"""Which lamp of a traffic light is lit, by counting bright pixels of each colour. It needs no model file."""

import cv2
import numpy as np

# Each lamp's hue, and how far from it a pixel may be, in degrees.
LAMPS = {"red light": (355, 25), "amber light": (40, 20), "green light": (150, 40)}


class TrafficLight:
    labels = (*LAMPS, "unlit")
    input_size = (24, 48)
    crop = "stretch"  # a square would take in whatever is beside a tall, narrow box

    def __init__(self, least_lit: float = 0.01) -> None:
        """`least_lit` is the share of a crop's pixels at which a lamp is as likely lit as not."""
        self.least_lit = least_lit

    def predict(self, crops: np.ndarray) -> np.ndarray:
        rows = crops.reshape(len(crops), -1, 3).astype(np.float32) / 255
        hue, saturation, value = cv2.cvtColor(rows, cv2.COLOR_RGB2HSV).transpose(2, 0, 1)
        glowing = (saturation > 0.4) & (value > 0.7)
        shares = [
            (glowing & (np.abs((hue - centre + 180) % 360 - 180) < reach)).mean(axis=1)
            for centre, reach in LAMPS.values()
        ]
        votes = np.column_stack([*shares, np.full(len(crops), self.least_lit)])
        return votes / votes.sum(axis=1, keepdims=True)
