"""Training batches of crops."""

from typing import NamedTuple

import cv2
import numpy as np

from twostep.base.boxes import Indices
from twostep.base.images import Pixels
from twostep.base.transforms import mirror, random_perspective
from twostep.training.classifier.folder import Crop
from twostep.training.sampling import log_uniform, vary_light
from twostep.training.settings import ClassifierRecipe

_WARP = {"degrees": 10.0, "scale": 0.18, "translate": 0.06, "shear": 5.0, "perspective": 0.1}
_SQUEEZE_CHANCE = 0.5
_MAX_SQUEEZE = 1.7
_NO_BOXES = np.empty((0, 4), np.float32)


class Batch(NamedTuple):
    pixels: Pixels
    labels: Indices


class Batches:
    """Called with a step's number, it always draws the same batch."""

    def __init__(
        self, crops: list[Crop], size: tuple[int, int], count: int, recipe: ClassifierRecipe
    ) -> None:
        self.crops, self.size, self.count, self.recipe = crops, size, count, recipe
        labels = np.array([crop.label for crop in crops])
        # The square root lifts rare classes without showing their few crops over and over.
        weights = np.bincount(labels)[labels] ** (-0.5 if recipe.balance else 0.0)
        self._cumulative = weights.cumsum()

    def __call__(self, step: int, _progress: float) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, step])
        draws = self._cumulative.searchsorted(rng.random(self.count) * self._cumulative[-1])
        crops = [self.crops[index] for index in draws]
        pixels = np.stack([self._varied(crop.read(self.size), rng) for crop in crops])
        return Batch(pixels, np.array([crop.label for crop in crops]))

    def _varied(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        if rng.random() < _SQUEEZE_CHANCE:
            pixels = _squeezed(pixels, log_uniform(rng, 1 / _MAX_SQUEEZE, _MAX_SQUEEZE))
        # Real crops have no blank corners, so the warp is given a border to draw on.
        pixels = cv2.copyMakeBorder(pixels, *[max(self.size) // 2] * 4, cv2.BORDER_REPLICATE)
        pixels = random_perspective(pixels, _NO_BOXES, rng, size=self.size, **_WARP)[0]
        if self.recipe.mirror and rng.random() < 0.5:
            pixels = mirror(pixels, _NO_BOXES)[0]
        return vary_light(pixels, rng)


def _squeezed(pixels: Pixels, aspect: float) -> Pixels:
    """Narrower or flatter, as a thing looks from the side or from above."""
    return cv2.resize(pixels, None, fx=min(aspect, 1), fy=min(1 / aspect, 1))
