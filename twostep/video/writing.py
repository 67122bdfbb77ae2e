"""H.264 in MP4, as browsers play it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import av
import cv2
import numpy as np

from twostep.base.errors import TwostepError
from twostep.base.files import replacing
from twostep.base.images import Pixels
from twostep.base.inputs import Moment

_ENCODER = {"preset": "veryfast", "crf": "21"}
_BT601 = 6  # FFmpeg's number for the matrix that OpenCV converts with


@contextmanager
def writing_video(path: Path, first: Pixels, moment: Moment) -> Iterator[Callable[[Pixels, Moment], None]]:
    """Yield a function that appends a frame.

    A file's video appears once it is whole. A live one is written in fragments, each playable at once,
    since what a camera showed cannot be made again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    layout = {"movflags": "frag_keyframe+empty_moov+default_base_moof" if moment.live else "faststart"}
    height, width = first.shape[:2]
    with nullcontext(path) if moment.live else replacing(path) as target:
        container = av.open(f"file:{target}", "w", "mp4", container_options=layout)
        stream = container.add_stream(
            "libx264", moment.rate, _ENCODER | {"g": str(round(4 * moment.rate) + 1)}
        )
        codec = stream.codec_context
        codec.width, codec.height = width + width % 2, height + height % 2  # 4:2:0 needs even sides
        codec.pix_fmt, codec.colorspace, codec.sample_aspect_ratio = "yuv420p", _BT601, moment.pixel_shape
        last_tick = -1

        def append(pixels: Pixels, when: Moment) -> None:
            nonlocal last_tick
            if pixels.shape != first.shape:
                pixels = cv2.resize(pixels, (width, height))
            even = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            frame = av.VideoFrame.from_ndarray(cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420), "yuv420p")
            frame.pts = last_tick = max(round(when.seconds * moment.rate), last_tick + 1)
            frame.time_base = 1 / moment.rate
            container.mux(stream.encode(frame))

        try:
            with container:
                try:
                    yield append
                finally:
                    container.mux(stream.encode(None))
        except av.FFmpegError as error:
            raise TwostepError(f"{path}: cannot write it: {error.strerror}") from error
