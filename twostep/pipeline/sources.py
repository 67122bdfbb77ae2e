"""From what a user names as a source to the images and frames in it."""

import os
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from io import IOBase
from pathlib import Path

import numpy as np
from PIL import Image

from twostep.base.errors import ImageError, TwostepError, require_extra
from twostep.base.images import Encoded, ImageLike, as_pixels
from twostep.base.inputs import Input, LiveAddress, Moment, is_video_name, without_secrets
from twostep.pipeline.finding import find_files

type Source = ImageLike | int | Iterable[ImageLike | Input]

_STREAM_URL = re.compile(r"(rtsps?|rtmps?|https?|srt|udp)://", re.IGNORECASE)


def as_inputs(source: Source, as_video: bool = False) -> Iterable[Input]:
    """With `as_video`, the arrays and PIL images of an iterable are the frames of one video."""
    if isinstance(source, str | int | os.PathLike):
        return list_inputs(str(source))
    if isinstance(source, Image.Image | Encoded) or (isinstance(source, np.ndarray) and source.ndim < 4):
        source = [source]
    if not isinstance(source, Iterable) or isinstance(source, IOBase):  # a file would be read by lines
        raise TwostepError(
            f"expected a source, an image or an iterable of images, not {type(source).__name__}"
        )
    return (_as_input(image, number, as_video) for number, image in enumerate(source))


def _as_input(image: ImageLike | Input, number: int, as_video: bool) -> Input:
    if isinstance(image, Input):
        return image
    if isinstance(image, str | os.PathLike):
        return Input(Path(image).as_posix(), Path(image))
    name, moment = (
        ("frames", Moment(number, Fraction(number), Fraction(1))) if as_video else (str(number), None)
    )
    try:
        # Copied now, as the caller may fill the same buffer again before a worker reads it.
        return Input(name, as_pixels(image).copy(), moment)
    except ImageError as error:
        return Input(name, error, moment)


def is_live(source: Input) -> bool:
    return isinstance(source.image, LiveAddress) or bool(source.moment and source.moment.live)


def is_video(source: Input) -> bool:
    return isinstance(source.image, LiveAddress) or (
        isinstance(source.image, Path) and is_video_name(source.image.name)
    )


def frames_of(inputs: Iterable[Input], stride: int = 1) -> Iterator[Input]:
    """The inputs, with each video replaced by every `stride`-th of its frames."""
    if stride < 1:
        raise TwostepError(f"vid_stride must be at least 1, not {stride}")
    for source in inputs:
        if not is_video(source):
            yield source
            continue
        try:
            require_extra("video", f"{source.name}: reading video")
        except TwostepError as error:
            yield Input(source.name, ImageError(str(error)))
            continue
        from twostep.video.files import read_frames
        from twostep.video.live import read_live

        read = read_live if is_live(source) else read_frames
        yield from read(source.name, str(source.image), stride)


def list_inputs(source: str) -> list[Input]:
    """The inputs of a file, folder tree, glob, list file, camera or URL."""
    if not source:  # as from an unset shell variable; it would mean the whole working folder
        raise TwostepError("the source is empty text; for the working folder, give '.'")
    if _STREAM_URL.match(source):
        inputs = [Input(without_secrets(source), LiveAddress(source))]
    elif source.isdecimal() and not Path(source).exists():
        inputs = [Input(f"camera {source}", LiveAddress(source))]
    else:
        root, paths = find_files(Path(source).expanduser())
        inputs = [Input("/".join(path.parts[len(root.parts) :]), path) for path in paths]
    if not inputs:
        raise TwostepError(f"{source}: no images or videos found")
    if all(map(is_video, inputs)):
        require_extra("video", f"{inputs[0].name}: reading video")
    return inputs
