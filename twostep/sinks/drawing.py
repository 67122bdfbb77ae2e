"""Boxes and labels drawn in proportion to the image."""

import colorsys
from contextlib import suppress
from functools import cache, lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from twostep.base.boxes import intersection
from twostep.base.detections import Detections
from twostep.base.images import Pixels

Colour = tuple[int, int, int]

_GOLDEN_TURN = 0.381966  # neighbouring ids get far-apart hues
_SMALLEST_FONT = 12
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


def class_colour(class_id: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(
        (0.47 + class_id * _GOLDEN_TURN) % 1, 0.8, 1 - 0.12 * (class_id % 3)
    )
    return round(red * 255), round(green * 255), round(blue * 255)


def annotate(pixels: Pixels, detections: Detections) -> Pixels:
    """A copy of the image with each box outlined and labelled."""
    canvas = pixels.copy()
    scale = (canvas.shape[0] + canvas.shape[1]) / 2
    rows = detections[np.argsort(-detections.confidence, kind="stable")]
    boxes = np.rint(rows.xyxy).astype(int).tolist()
    colours = [class_colour(class_id) for class_id in rows.class_id.tolist()]
    thickness = max(round(scale / 300), 1 if scale < 200 else 2)
    for box, colour in zip(boxes[::-1], colours[::-1], strict=True):
        _outline(canvas, box, colour, thickness)
    taken = np.zeros((0, 4), int)
    names = rows.class_name.tolist()
    if rows.track_id is not None:
        names = [f"#{track} {name}" for track, name in zip(rows.track_id, names, strict=True)]
    for box, colour, name, confidence in zip(boxes, colours, names, rows.confidence, strict=True):
        # Small objects get small labels, so that a crowd stays visible.
        size = max(
            round(np.clip(max(box[2] - box[0], box[3] - box[1]) / 5, scale / 80, scale / 38)), _SMALLEST_FONT
        )
        label = np.hstack([_text(f"  {name}  ", size), _text(f"{confidence:.2f}  ", size)])
        label = label[: canvas.shape[0], : canvas.shape[1]]
        x1, y1, x2, y2 = place = _best_place(box, label.shape, canvas.shape, thickness, taken)
        canvas[y1:y2, x1:x2] = _shades(colour)[label]
        taken = np.vstack([taken, place])
    return canvas


def _outline(canvas: Pixels, box: list[int], colour: Colour, thickness: int) -> None:
    for inset in range(thickness):
        cv2.rectangle(
            canvas, (box[0] + inset, box[1] + inset), (box[2] - 1 - inset, box[3] - 1 - inset), colour
        )


def _best_place(
    box: list[int], label: tuple[int, ...], canvas: tuple[int, ...], thickness: int, taken: np.ndarray
) -> np.ndarray:
    """Above the box, or else inside or below it: whichever covers the least of earlier labels."""
    height, width = label
    x1, y1, x2, y2 = box
    tops = [y1 - height + thickness, y1, y2 - height, y2 - thickness]
    starts = np.array([(left, top) for left in (x1, x2 - width) for top in tops])
    starts = starts.clip(0, [canvas[1] - width, canvas[0] - height])
    places = np.hstack([starts, starts + np.array([width, height])])
    return places[intersection(places, taken).sum(axis=1).argmin()]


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
