"""Boxes and labels drawn in proportion to the image."""

import colorsys
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from twostep.base.detections import Detections
from twostep.base.images import Pixels

Colour = tuple[int, int, int]

_GOLDEN_TURN = 0.381966  # neighbouring ids get far-apart hues
_SMALLEST_FONT = 12
_CROWD = 100  # with more boxes, lines and labels shrink so that together they cover no more of the image
# Pillow's own font is Latin only. For other scripts, the first of these that has the letters is used.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "NanumGothic.ttf",
    "wqy-microhei.ttc",
    "Arial Unicode.ttf",
    "arial.ttf",
    "malgun.ttf",
    "msyh.ttc",
)


@cache
def class_colour(class_id: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(
        (0.47 + class_id * _GOLDEN_TURN) % 1, 0.8, 1 - 0.12 * (class_id % 3)
    )
    return round(red * 255), round(green * 255), round(blue * 255)


def annotate(pixels: Pixels, detections: Detections) -> Pixels:
    """A copy of the image with each box outlined and labelled."""
    canvas = pixels.copy()
    scale = (canvas.shape[0] + canvas.shape[1]) / 2 * (_CROWD / max(len(detections), _CROWD)) ** 0.5
    rows = detections[np.argsort(-detections.confidence, kind="stable")]
    boxes = np.rint(rows.xyxy).astype(int).tolist()
    colours = [class_colour(class_id) for class_id in rows.class_id.tolist()]
    thickness = max(round(scale / 300), 1 if scale < 200 else 2)
    for box, colour in zip(boxes[::-1], colours[::-1], strict=True):
        _outline(canvas, box, colour, thickness)
    taken = np.zeros(canvas.shape[:2], bool)
    names = rows.class_name.tolist()
    if rows.track_id is not None:
        names = [f"#{track} {name}" for track, name in zip(rows.track_id, names, strict=True)]
    # Small objects get small labels, so that a crowd stays visible.
    sides = (rows.xyxy[:, 2:] - rows.xyxy[:, :2]).max(axis=1)
    sizes = np.rint((sides / 5).clip(scale / 80, scale / 38)).clip(_SMALLEST_FONT).astype(int).tolist()
    for box, colour, name, confidence, size in zip(
        boxes, colours, names, rows.confidence, sizes, strict=True
    ):
        label = np.concatenate([_text(f"  {name}  ", size), _text(f"{confidence:.2f}  ", size)], axis=1)
        label = label[: canvas.shape[0], : canvas.shape[1]]
        place = _best_place(box, label.shape, thickness, taken)
        canvas[place], taken[place] = _shades(colour).take(label, axis=0), True
    return canvas


def _outline(canvas: Pixels, box: list[int], colour: Colour, thickness: int) -> None:
    for inset in range(thickness):
        cv2.rectangle(
            canvas, (box[0] + inset, box[1] + inset), (box[2] - 1 - inset, box[3] - 1 - inset), colour
        )


def _best_place(
    box: list[int], label: tuple[int, ...], thickness: int, taken: np.ndarray
) -> tuple[slice, slice]:
    """Above the box, or else inside or below it: whichever covers the least of earlier labels."""
    height, width = label
    x1, y1, x2, y2 = box
    options = []
    for x, y in product((x1, x2 - width), (y1 - height + thickness, y1, y2 - height, y2 - thickness)):
        left, top = min(max(x, 0), taken.shape[1] - width), min(max(y, 0), taken.shape[0] - height)
        place = slice(top, top + height), slice(left, left + width)
        if not (covered := np.count_nonzero(taken[place])):
            return place
        options.append((covered, place))
    return min(options, key=lambda option: option[0])[1]


@cache
def _shades(colour: Colour) -> Pixels:
    """The 256 blends from a label's colour to the ink that reads best on it."""
    ink = 16 if np.dot(colour, (0.299, 0.587, 0.114)) > 135 else 255
    return np.linspace(colour, [ink] * 3, 256).round().astype(np.uint8)


@lru_cache(maxsize=4096)
def _text(text: str, size: int) -> Pixels:
    """Text as an ink mask."""
    text = " ".join(text.splitlines())
    font = _font(_font_file(text), size)
    mask = Image.new("L", (round(font.getlength(text)), round(size * 1.35)))
    ImageDraw.Draw(mask).text((0, size), text, fill=255, font=font, anchor="ls")
    return np.asarray(mask)


@lru_cache(maxsize=4096)
def _font_file(text: str) -> str | None:
    if text.isascii():
        return None
    for file in _SYSTEM_FONTS:
        with suppress(OSError):
            font = _font(file, _SMALLEST_FONT)
            missing = bytes(font.getmask("\uffff"))
            if all(bytes(font.getmask(letter)) != missing for letter in text):
                return file
    return None


@cache
def _font(file: str | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)
