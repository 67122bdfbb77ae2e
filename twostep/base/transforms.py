"""Augmentations, shared by the trainers and the dataset tools. None changes its arguments."""

import cv2
import numpy as np
from numpy.typing import NDArray

from twostep.base.boxes import Floats, area, clip, mirrored, to_centres, to_corners
from twostep.base.crops import PAD_GREY
from twostep.base.images import Pixels

MIN_VISIBLE = 0.25  # of a warped box's area; with less, it no longer shows what its label says

_LEVELS = np.arange(256, dtype=np.float32)
_CORNERS = [0, 1, 2, 1, 2, 3, 0, 3]


def adjust_brightness(image: Pixels, factor: float) -> Pixels:
    return _map_levels(image, _LEVELS * factor)


def adjust_contrast(image: Pixels, factor: float) -> Pixels:
    """Spread the levels about the image's mean grey."""
    mean = cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0]
    return _map_levels(image, mean + (_LEVELS - mean) * factor)


def _map_levels(image: Pixels, levels: Floats) -> Pixels:
    return cv2.LUT(image, np.rint(levels).clip(0, 255).astype(np.uint8))


def equalise(image: Pixels) -> Pixels:
    """Flatten the histogram of brightness alone, so that colours keep their hue."""
    luma, *chroma = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    return cv2.cvtColor(cv2.merge([cv2.equalizeHist(luma), *chroma]), cv2.COLOR_YCrCb2RGB)


def blur(image: Pixels, sigma: float) -> Pixels:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0 else image


def gradient_magnitude(image: Pixels) -> Pixels:
    """Edge strength, in three equal channels. A step from black to white gives 255."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    strength = cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    return cv2.cvtColor(cv2.convertScaleAbs(strength, alpha=1 / 4), cv2.COLOR_GRAY2RGB)


def mirror(image: Pixels, xyxy: Floats) -> tuple[Pixels, Floats]:
    """Swap left and right."""
    return cv2.flip(image, 1), mirrored(xyxy, image.shape[1])


def random_perspective(
    image: Pixels,
    xyxy: Floats,
    rng: np.random.Generator,
    *,
    size: tuple[int, int] | None = None,
    degrees: float = 0.0,
    scale: float = 0.0,
    translate: float = 0.0,
    shear: float = 0.0,
    perspective: float = 0.0,
) -> tuple[Pixels, Floats, NDArray[np.bool_]]:
    """Warp about the image's centre, which lands on the centre of `size` (width, height).

    Each setting is the most that is drawn either way: `degrees` and `shear` are angles, `scale` a share of
    the size, `translate` a share of the output, and `perspective` (under 0.5) the share by which an edge
    comes nearer. Returns every box, refitted and clipped, and a mask of those that still show their object.
    """
    height, width = image.shape[:2]
    size = size or (width, height)
    turn, zoom, shift_x, shift_y, lean_x, lean_y, tilt_x, tilt_y = rng.uniform(-1, 1, 8)
    tilt = np.eye(3)
    tilt[2, :2] = perspective * tilt_x * 2 / width, perspective * tilt_y * 2 / height
    lean = np.eye(3)
    lean[0, 1], lean[1, 0] = np.tan(np.radians([shear * lean_x, shear * lean_y]))
    spin = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees * turn, 1 + scale * zoom), [0, 0, 1]])
    centre = _shift(size[0] * (0.5 + translate * shift_x), size[1] * (0.5 + translate * shift_y))
    matrix = centre @ spin @ lean @ tilt @ _shift(-width / 2, -height / 2)

    # Boxes count from a pixel's corner, and OpenCV from its centre.
    on_centres = _shift(-0.5, -0.5) @ matrix @ _shift(0.5, 0.5)
    if perspective:
        warped = cv2.warpPerspective(image, on_centres, size, borderValue=(PAD_GREY,) * 3)
    else:
        warped = cv2.warpAffine(image, on_centres[:2], size, borderValue=(PAD_GREY,) * 3)

    points = xyxy[:, _CORNERS].reshape(-1, 4, 2) @ matrix[:, :2].T + matrix[:, 2]
    points = points[..., :2] / points[..., 2:]
    whole = np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1).astype(np.float32)
    visible = clip(whole, *size)
    return warped, visible, area(visible) > MIN_VISIBLE * area(whole)


def _shift(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def jitter_boxes(xyxy: Floats, rng: np.random.Generator, shift: float = 0.1, scale: float = 0.15) -> Floats:
    """Boxes as a detector might have drawn them: moved and resized by up to these shares of their size.

    Small errors are the likeliest, as they are for a detector. The result is not clipped.
    """
    boxes = to_centres(np.asarray(xyxy, np.float32))
    errors = rng.triangular(-1, 0, 1, boxes.shape)
    boxes[:, :2] += boxes[:, 2:] * shift * errors[:, :2]
    boxes[:, 2:] *= (1 + scale) ** errors[:, 2:]
    return to_corners(boxes)
