"""What a source hands the pipeline: one image, or one frame of a video."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from twostep.base.errors import ImageError
from twostep.base.image_names import has_suffix
from twostep.base.images import ImageLike, Pixels, as_pixels

VIDEO_SUFFIXES = frozenset(
    {".asf", ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)


class Moment(NamedTuple):
    """A frame's place in its video."""

    frame: int
    seconds: Fraction
    rate: Fraction
    """Frames a second, after any stride."""
    live: bool = False
    pixel_shape: Fraction = Fraction(1)
    """A pixel's width over its height."""


class Input(NamedTuple):
    name: str
    """The path relative to the source folder, or an array's number in the stream."""
    image: ImageLike | Callable[[], Pixels] | ImageError
    moment: Moment | None = None

    def read(self) -> Pixels:
        if isinstance(self.image, ImageError):
            raise self.image
        return self.image() if callable(self.image) else as_pixels(self.image)


def is_video_name(name: str) -> bool:
    return has_suffix(name, VIDEO_SUFFIXES)


def without_secrets(address: str) -> str:
    """A stream's address without its user, password and query, fit for results and messages."""
    return re.sub(r"(?<=://).*@|\?.*", "", address)


class LiveAddress(str):
    """A camera's number or a stream's URL."""
