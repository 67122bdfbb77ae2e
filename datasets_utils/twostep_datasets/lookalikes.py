"""Finding files that hold the same photo, though resized or saved again."""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from twostep.base.errors import ImageError
from twostep.base.images import Pixels, read_image
from twostep.base.parallel import ordered_map
from twostep.base.progress import Progress

_SIDE = 48
_TOLERANCE = 10  # grey levels in any one cell: above compression's noise, below a moved object
_NEIGHBOURS = 4


def thumbnails(paths: Sequence[Path], progress: Progress) -> list[Pixels | ImageError]:
    return list(progress(ordered_map(_thumbnail, paths), "Reading images", len(paths)))


def _thumbnail(path: Path) -> Pixels | ImageError:
    try:
        grey = cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY)
    except ImageError as error:
        return ImageError(str(error))  # without the traceback, which holds the decoder's memory
    # Halving has a far quicker path in OpenCV than any other factor. Cells stay eight pixels wide or more.
    while min(grey.shape) >= 16 * _SIDE and not any(side % 2 for side in grey.shape):
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def same_photos(small: Sequence[Pixels | ImageError]) -> list[tuple[int, int]]:
    """Pairs of places in a list of thumbnails, enough to connect all the copies of each photo."""
    readable = {place: one for place, one in enumerate(small) if isinstance(one, np.ndarray)}
    pairs = equal_keys((place, hash(one.tobytes())) for place, one in readable.items())
    distinct = sorted(readable.keys() - {copy for _, copy in pairs})
    if len(distinct) < 2:
        return pairs
    # A search tree over coarse versions spares comparing every photo with every other.
    coarse = [cv2.resize(readable[place], (8, 8), interpolation=cv2.INTER_AREA).ravel() for place in distinct]
    points = np.array(coarse, np.float32)
    cv2.setRNGSeed(0)
    tree = cv2.flann_Index(points, {"algorithm": 1, "trees": 4})
    nearest, _ = tree.knnSearch(points, min(_NEIGHBOURS, len(points)), params={"checks": 64})
    for place, others in zip(distinct, np.array(distinct)[nearest].tolist(), strict=True):
        pairs += [
            (place, other)
            for other in others
            if other != place and cv2.norm(readable[place], readable[other], cv2.NORM_INF) <= _TOLERANCE
        ]
    return pairs


def equal_keys(keyed: Iterable[tuple[int, Hashable]]) -> list[tuple[int, int]]:
    """Each place paired with the first that has the same key."""
    first: dict[Hashable, int] = {}
    return [(earlier, place) for place, key in keyed if (earlier := first.setdefault(key, place)) != place]


def connected(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The places 0 to `count` - 1, in the sets that the pairs join."""
    parent = list(range(count))

    def root(place: int) -> int:
        while parent[place] != place:
            parent[place] = parent[parent[place]]
            place = parent[place]
        return place

    for one, other in pairs:
        parent[root(other)] = root(one)
    sets: dict[int, list[int]] = {}
    for place in range(count):
        sets.setdefault(root(place), []).append(place)
    return list(sets.values())
