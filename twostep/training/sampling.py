"""What both trainers' data loaders share."""

from collections.abc import Sequence

import numpy as np

from twostep.base.images import Pixels
from twostep.base.transforms import adjust_brightness, adjust_contrast, blur, equalise

_LIGHT = 1.45  # brightness and contrast change by up to this factor, either way
_EQUALISE_CHANCE = 0.05
_BLUR_CHANCE = 0.1
_MAX_BLUR = 1.5


def at_most[Item](count: int, items: Sequence[Item]) -> list[Item]:
    """Evenly spaced items."""
    kept = min(count, len(items))
    return [items[place * len(items) // kept] for place in range(kept)]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def vary_light(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Another exposure and focus. Hue is left alone, since it often tells classes apart."""
    image = adjust_brightness(image, log_uniform(rng, 1 / _LIGHT, _LIGHT))
    image = adjust_contrast(image, log_uniform(rng, 1 / _LIGHT, _LIGHT))
    if rng.random() < _EQUALISE_CHANCE:
        image = equalise(image)
    return blur(image, rng.uniform(0.5, _MAX_BLUR)) if rng.random() < _BLUR_CHANCE else image
