"""The worst mistakes, as small pictures to embed in the page."""

from base64 import b64encode
from typing import NamedTuple

import cv2
import numpy as np

from twostep.base.boxes import area
from twostep.base.crops import CropStyle, crop_windows
from twostep.base.images import Pixels, encode_image, read_image
from twostep.base.letterbox import letterbox
from twostep.base.parallel import ordered_map
from twostep.evaluation.operating_point import Mistake
from twostep.evaluation.run import Evaluation

_SHOWN = 14
_SIDE = 160
_CONTEXT = CropStyle(margin=0.25)
_OUTLINE = (255, 214, 10)


class Tile(NamedTuple):
    mistake: Mistake
    photo: str
    picture: str


class Shelf(NamedTuple):
    heading: str
    order: str
    total: int
    tiles: list[Tile]


def gallery(evaluation: Evaluation) -> list[Shelf]:
    kinds: dict[tuple[str, str], list[Mistake]] = {
        ("Wrong class", "most confident"): [],
        ("False positives", "most confident"): [],
        ("Missed", "largest"): [],
    }
    wrong, false, missed = kinds.values()
    for mistake in evaluation.operating.mistakes:
        (missed if mistake.predicted is None else false if mistake.truth is None else wrong).append(mistake)
    for mistakes in kinds.values():
        mistakes.sort(key=lambda mistake: (mistake.confidence, area(mistake.xyxy[None])[0]), reverse=True)

    shown = [mistake for mistakes in kinds.values() for mistake in mistakes[:_SHOWN]]

    def tiles_of(image: int) -> list[Tile]:
        photo = evaluation.photos[image]
        pixels = read_image(photo.path)
        return [Tile(one, photo.name, _picture(pixels, one.xyxy)) for one in shown if one.image == image]

    by_photo = ordered_map(tiles_of, {mistake.image for mistake in shown})
    tiles = {id(tile.mistake): tile for some in by_photo for tile in some}
    return [
        Shelf(heading, order, len(mistakes), [tiles[id(mistake)] for mistake in mistakes[:_SHOWN]])
        for (heading, order), mistakes in kinds.items()
        if mistakes
    ]


def _picture(pixels: Pixels, box: np.ndarray) -> str:
    [(x1, y1, x2, y2)] = crop_windows(box[None], pixels.shape[1], pixels.shape[0], _CONTEXT)
    picture, placement = letterbox(pixels[y1:y2, x1:x2].copy(), (_SIDE, _SIDE))
    left, top, right, bottom = np.rint(placement.to_input(box - (x1, y1, x1, y1))).astype(int).tolist()
    cv2.rectangle(picture, (left, top), (right, bottom), _OUTLINE, 2)
    return "data:image/jpeg;base64," + b64encode(encode_image(picture, ".jpg")).decode()
