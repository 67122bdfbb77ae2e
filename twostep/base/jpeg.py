"""JPEG straight to and from RGB arrays. Pillow gives the same pixels, but copies them three times over."""

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

QUALITY = 92
TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)

# For each EXIF orientation, OpenCV's code for the flip that follows any transposition.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}


def decode_jpeg(data: bytes, size: tuple[int, int], orientation: int | None) -> NDArray[np.uint8]:
    """Upright pixels of a file of at most `size`. Any flaw in it, however small, is a `ValueError`."""
    pixels = simplejpeg.decode_jpeg(data, buffer=np.empty(3 * size[0] * size[1], np.uint8))
    if orientation in TRANSPOSED_ORIENTATIONS:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation], pixels) if orientation in _FLIPS else pixels


def encode_jpeg(pixels: NDArray[np.uint8]) -> bytes:
    return simplejpeg.encode_jpeg(
        np.ascontiguousarray(pixels), QUALITY, colorsubsampling="420", fastdct=False
    )
