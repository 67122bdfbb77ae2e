"""Detection in images far larger than the detector's input: overlapping tiles and a whole-image pass."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from twostep.base.boxes import Floats, area, iou, nms, touching
from twostep.detectors import Candidates, Frame

OVERLAP = 0.25

_EDGE = 0.01  # a box this share of the tile from a seam is taken to be cut by it
_SAME_OBJECT = 0.5
_LONE_PIECE_WEIGHT = 0.5


class _Piece(NamedTuple):
    """Part of an object, and the area in which it was looked for."""

    xyxy: Floats
    scores: Floats
    window: Floats


def tile_windows(width: int, height: int, size: int) -> np.ndarray:
    """Evenly spread tiles that cover the image, each sharing at least OVERLAP with its neighbours."""

    def starts(length: int) -> list[int]:
        spare = max(length - size, 0)
        return (
            np.linspace(0, spare, math.ceil(spare / (size * (1 - OVERLAP))) + 1).round().astype(int).tolist()
        )

    return np.array(
        [(x, y, min(x + size, width), min(y + size, height)) for y in starts(height) for x in starts(width)]
    )


def detect_tiled(detect: Callable[[Frame], Candidates], frame: Frame, size: int) -> Candidates:
    overview = detect(frame)
    height, width = frame.pixels.shape[:2]
    windows = tile_windows(width, height, size)
    if len(windows) == 1:
        return overview
    uncut, pieces = [], []
    for window in windows:
        x1, y1, x2, y2 = window
        xyxy, scores = detect(Frame(frame.name, frame.pixels[y1:y2, x1:x2]))
        xyxy = xyxy + np.array([x1, y1, x1, y1], np.float32)
        is_seam = window != (0, 0, width, height)
        cut = (((xyxy - window) * (1, 1, -1, -1) < _EDGE * size) & is_seam).any(axis=1)
        uncut.append(Candidates(xyxy[~cut], scores[~cut]))
        xyxy, scores = _within(xyxy[cut], window), scores[cut]
        pieces += [
            _Piece(xyxy[row], scores[row], window) for row in nms(xyxy, scores.max(axis=1), _SAME_OBJECT)
        ]
    found = _together(uncut)
    found = _together([found, *_join(_unexplained(pieces, found))])
    return _together([found, _only_seen_from_afar(overview, found, size)])


def _together(parts: Sequence[Candidates]) -> Candidates:
    return Candidates(*(np.concatenate(column, dtype=np.float32) for column in zip(*parts, strict=True)))


def _within(xyxy: Floats, window: Floats) -> Floats:
    return xyxy.clip(np.tile(window[..., :2], 2), np.tile(window[..., 2:], 2))


def _unexplained(pieces: list[_Piece], whole: Candidates) -> list[_Piece]:
    """The pieces that are not part of an object that another tile saw whole."""
    xyxy, confidence = np.asfortranarray(whole.xyxy), whole.scores.max(axis=1)
    unexplained = []
    for _, group in groupby(pieces, key=lambda piece: piece.window.tobytes()):
        in_tile = list(group)
        near = touching(xyxy, window := in_tile[0].window)
        overlaps = iou(np.array([piece.xyxy for piece in in_tile]), _within(xyxy[near], window))
        support = ((overlaps > _SAME_OBJECT) * confidence[near]).max(axis=1, initial=0)
        unexplained += [
            piece for piece, best in zip(in_tile, support, strict=True) if best < piece.scores.max() / 2
        ]
    return unexplained


def _join(pieces: list[_Piece]) -> list[Candidates]:
    """Unite pieces from different tiles that agree where those tiles overlap."""
    if not pieces:
        return []
    xyxy, scores, windows = map(np.array, zip(*pieces, strict=True))
    confidence, free, joined = scores.max(axis=1), np.ones(len(pieces), bool), []
    for seed in np.argsort(-confidence):
        if not free[seed]:
            continue
        free[seed], members = False, [seed]
        for member in members:  # grows, so that an object is followed across many tiles
            near = touching(xyxy, xyxy[member])
            near = near[free[near]]
            for other in near[np.argsort(-confidence[near])]:
                is_new_tile = not (windows[members] == windows[other]).all(axis=1).any()
                shared = _within(xyxy[[member]], windows[other]), _within(xyxy[[other]], windows[member])
                if is_new_tile and confidence[other] > confidence[seed] / 10 and iou(*shared) > _SAME_OBJECT:
                    free[other] = False
                    members.append(other)
        box = np.concatenate([xyxy[members, :2].min(axis=0), xyxy[members, 2:].max(axis=0)])
        mean = np.average(scores[members], axis=0, weights=area(xyxy[members]) + 1)
        joined.append(Candidates(box[None], mean[None] * (1 if len(members) > 1 else _LONE_PIECE_WEIGHT)))
    return joined


def _only_seen_from_afar(overview: Candidates, found: Candidates, size: int) -> Candidates:
    """The whole-image pass adds objects too large for the overlap, unless the sharper tiles have them."""
    large = (overview.xyxy[:, 2:] - overview.xyxy[:, :2]).max(axis=1) > OVERLAP * size
    xyxy, scores = overview.xyxy[large], overview.scores[large]
    sharp, confidence = np.asfortranarray(found.xyxy), found.scores.max(axis=1)

    def support(box: Floats) -> float:
        near = touching(sharp, box)
        return confidence[near][iou(box[None], sharp[near])[0] > _SAME_OBJECT].max(initial=0)

    new = np.array([support(box) for box in xyxy]) < scores.max(axis=1) / 2
    return Candidates(xyxy[new], scores[new])
