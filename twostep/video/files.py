"""The frames of a video file, upright and in order."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np

from twostep.base.errors import ImageError
from twostep.base.images import MAX_PIXELS, Pixels
from twostep.base.inputs import Input, Moment

USUAL_RATE = Fraction(30)

# Naming the containers keeps a playlist with a video's suffix from opening other files or addresses.
_OPTIONS = {"format_whitelist": "asf,avi,flv,matroska,mov,mpeg,mpegts", "protocol_whitelist": "file"}
_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


def upright_pixels(frame: av.VideoFrame) -> Pixels:
    pixels, turns = frame.to_ndarray(format="rgb24"), round(frame.rotation / 90) % 4
    return cv2.rotate(pixels, _TURNS[turns]) if turns else np.ascontiguousarray(pixels)


def _as_fraction(ratio: av.AVRational) -> Fraction | None:
    """None where the file leaves it unknown."""
    return Fraction(ratio.num, ratio.den) if ratio else None


def frame_rate(stream: av.VideoStream) -> Fraction:
    return _as_fraction(stream.guessed_rate) or USUAL_RATE


def video_stream(container: av.container.InputContainer) -> av.VideoStream:
    if not container.streams.video or not container.streams.video[0].codec_context:
        raise ValueError("it has no video track that can be decoded")
    stream = container.streams.video[0]
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        raise ValueError(f"its frames are larger than the limit of {MAX_PIXELS:,} pixels")
    return stream


def read_frames(name: str, path: str, stride: int = 1) -> Iterator[Input]:
    """Every `stride`-th frame. A damaged video gives what can be read, then an input with the error."""
    try:
        with av.open(f"file:{path}", container_options=_OPTIONS) as container:
            stream = video_stream(container)
            rate = frame_rate(stream)
            stored_shape = _as_fraction(stream.sample_aspect_ratio) or Fraction(1)
            start = None
            for number, frame in enumerate(_decode(container, stream)):
                seconds = (
                    frame.pts * frame.time_base
                    if frame.pts is not None and frame.time_base
                    else number / rate
                )
                start = seconds if start is None else start
                if number % stride == 0:
                    shape = stored_shape ** (-1 if frame.rotation % 180 else 1)
                    moment = Moment(number, seconds - start, rate / stride, pixel_shape=shape)
                    yield Input(name, partial(upright_pixels, frame), moment)
            if start is None:
                raise ValueError("it has no frames")
    except (av.FFmpegError, ValueError) as error:
        yield Input(name, ImageError(f"{path}: damaged, or not a video: {getattr(error, 'strerror', error)}"))


def _decode(container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """Go on past a bad packet, so that one glitch does not cost the rest of a long recording."""
    packets = damaged = 0
    for packet in container.demux(stream):
        packets += packet.size > 0
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            damaged += 1
    if damaged:
        raise ValueError(f"{damaged:,} of its frames could not be decoded")
    if container.format.name.startswith("mov") and packets < len(stream.index_entries):
        raise ValueError(f"it ends after {packets:,} of {stream.frames:,} frames")
