"""Training batches: mosaics of windows aimed at objects, and whole images towards the end."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np

from twostep.base.boxes import Floats, Indices, area, clip, to_centres
from twostep.base.crops import PAD_GREY
from twostep.base.images import Pixels, read_image
from twostep.base.transforms import MIN_VISIBLE, gradient_magnitude, mirror, random_perspective
from twostep.networks.cards import DetectorCard
from twostep.training.detector.examples import Example
from twostep.training.sampling import log_uniform, vary_light

MOSAIC_ZOOM = 0.45, 1.15
WHOLE_ZOOM = 0.75, 1.25

# Batches take these sizes in turn, so that the model is sound at other sizes than its own.
# A larger size has fewer images, so that every step costs the same.
_SCALES = 1.0, 0.7, 1.0, 1.4, 1.0, 0.7, 1.0, 2.0, 1.0, 0.8
_MOSAIC_CHANCE = 0.7
_MOSAIC_UNTIL = 0.85  # of the run
_AIMED_CHANCE = 0.9
_ROOM = 0.9, 1.25  # the least size of a window, against the object that it is aimed at
_MAX_STRETCH = 1.25
_MOSAIC_WARP = {"degrees": 2.0, "perspective": 0.05}
_MIN_SIDE = 2
_CACHE_BYTES = 2**29  # for each process that draws batches


class Batch(NamedTuple):
    """`boxes` are centres and sizes in pixels; `image` says which picture each is in."""

    pixels: Pixels
    image: Indices
    class_id: Indices
    boxes: Floats


class Scene(NamedTuple):
    pixels: Pixels
    xyxy: Floats
    class_id: Indices


class Batches:
    """Called with a step's number and the run's progress, it always draws the same batch."""

    def __init__(self, examples: list[Example], card: DetectorCard, batch_size: int, seed: int) -> None:
        self.examples, self.card, self.batch_size, self.seed = examples, card, batch_size, seed
        self.side = max(card.input_size)
        self._kept_side = round(self.side * max(_SCALES))

    @cached_property
    def _read(self) -> Callable[[int], Pixels]:
        """Made on first use, since a cache cannot be sent to another process."""
        largest = min(self._kept_side, max(max(example.size) for example in self.examples))
        return lru_cache(_CACHE_BYTES // (3 * largest**2))(self._read_reduced)

    def __call__(self, step: int, progress: float) -> Batch:
        rng, stride = np.random.default_rng([self.seed, step]), self.card.stride
        side = math.ceil(self.side * _SCALES[step % len(_SCALES)] / stride) * stride
        count = max(round(self.batch_size * (self.side / side) ** 2), 1)
        is_mosaic = rng.random(count) < _MOSAIC_CHANCE * (progress < _MOSAIC_UNTIL)
        scenes = [self._mosaic(side, rng) if mosaic else self._whole(side, rng) for mosaic in is_mosaic]
        pixels, xyxy, class_id = zip(*scenes, strict=True)
        if self.card.transform == "gradient":
            pixels = tuple(map(gradient_magnitude, pixels))
        image = np.repeat(np.arange(count), list(map(len, xyxy)))
        boxes = to_centres(np.concatenate(xyxy).astype(np.float32))
        return Batch(np.stack(pixels), image, np.concatenate(class_id), boxes)

    def _whole(self, side: int, rng: np.random.Generator) -> Scene:
        return self._window((side, side), side * log_uniform(rng, *WHOLE_ZOOM), rng, {})

    def _mosaic(self, side: int, rng: np.random.Generator) -> Scene:
        canvas = np.empty((side, side, 3), np.uint8)
        xs, ys = ([0, round(side * rng.uniform(0.35, 0.65)), side] for _ in "xy")
        xyxy, class_id = [], []
        for (left, right), (top, bottom) in product(pairwise(xs), pairwise(ys)):
            zoomed = side * log_uniform(rng, *MOSAIC_ZOOM)
            tile = self._window((right - left, bottom - top), zoomed, rng, _MOSAIC_WARP)
            canvas[top:bottom, left:right] = tile.pixels
            xyxy.append(tile.xyxy + np.array([left, top] * 2))
            class_id.append(tile.class_id)
        return Scene(canvas, np.concatenate(xyxy), np.concatenate(class_id))

    def _window(
        self, size: tuple[int, int], longer_side: float, rng: np.random.Generator, warp: dict[str, float]
    ) -> Scene:
        """`size` pixels of a random image that is scaled to `longer_side`."""
        index = int(rng.integers(len(self.examples)))
        pixels, labels = self._read(index), self.examples[index].labels
        shape = np.array(pixels.shape[1::-1]) if self.card.resize == "letterbox" else self.card.input_size
        stretch = log_uniform(rng, 1 / _MAX_STRETCH, _MAX_STRETCH) ** np.array([0.5, -0.5])
        # Most windows take in an object, since empty ground teaches little.
        is_aimed = len(labels) and rng.random() < _AIMED_CHANCE
        aim = labels.xyxy[rng.integers(len(labels))] if is_aimed else None
        scaled, corner = _frame(stretch * shape * longer_side / max(shape), np.array(size), aim, rng)
        pixels = _cut(cv2.resize(pixels, scaled), corner, size)
        xyxy = labels.in_pixels(*scaled) - np.tile(corner, 2)
        visible = clip(xyxy, *size)
        kept = area(visible) > MIN_VISIBLE * area(xyxy)
        if warp:
            pixels, visible, still_shown = random_perspective(pixels, visible, rng, size=size, **warp)
            kept &= still_shown
        if self.card.mirrored and rng.random() < 0.5:
            pixels, visible = mirror(pixels, visible)
        kept &= to_centres(visible)[:, 2:].min(axis=1) >= _MIN_SIDE
        return Scene(vary_light(pixels, rng), visible[kept], labels.class_id[kept])

    def _read_reduced(self, index: int) -> Pixels:
        path, size, _ = self.examples[index]
        pixels, ratio = read_image(path), self._kept_side / max(size)
        return cv2.resize(pixels, [math.ceil(side * ratio) for side in size]) if ratio < 1 else pixels


def _frame(
    image_size: Floats, size: Indices, aim: Floats | None, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """The image's size and the window's corner in it, such that the box `aim` (in fractions) fits inside."""
    if aim is None:
        corner = rng.random(2) * (image_size - size)
    else:
        excess = ((aim[2:] - aim[:2]) * image_size / size).max() * rng.uniform(*_ROOM)
        image_size = image_size / max(excess, 1)
        first, last = aim.reshape(2, 2) * image_size
        corner = first + rng.random(2) * (last - size - first)
    spare = image_size - size
    corner = corner.clip(np.minimum(spare, 0), np.maximum(spare, 0))
    return np.ceil(image_size).astype(int), np.rint(corner).astype(int)


def _cut(pixels: Pixels, corner: Indices, size: tuple[int, int]) -> Pixels:
    """The window, grey where it leaves the image."""
    window = np.full((size[1], size[0], 3), PAD_GREY, np.uint8)
    (x, y), (left, top) = np.maximum(corner, 0), np.maximum(-corner, 0)
    part = pixels[y : y + size[1] - top, x : x + size[0] - left]
    window[top : top + part.shape[0], left : left + part.shape[1]] = part
    return window
