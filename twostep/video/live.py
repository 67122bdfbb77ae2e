"""Cameras and network streams: always the newest frame, across lost connections."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from queue import Empty, Queue
from time import monotonic

import av
import cv2

from twostep.base.errors import ImageError, TwostepError
from twostep.base.images import Pixels
from twostep.base.inputs import Input, Moment
from twostep.video.files import USUAL_RATE, frame_rate, upright_pixels, video_stream

GIVE_UP_SECONDS = 600

_TIMEOUT_SECONDS = 10
_RETRY_SECONDS = 1

type _Frames = Iterator[tuple[Callable[[], Pixels], Fraction]]


def read_live(name: str, address: str, stride: int = 1) -> Iterator[Input]:
    """Frames of a camera number or a URL. Those that arrive while the reader is busy are dropped."""
    newest: Queue[Input | TwostepError] = Queue(1)
    stop = threading.Event()

    def offer(item: Input | TwostepError) -> None:
        with suppress(Empty):
            newest.get_nowait()
        newest.put(item)

    threading.Thread(target=_receive, args=(name, address, stride, offer, stop), daemon=True).start()
    try:
        while True:
            if isinstance(item := newest.get(), TwostepError):
                raise item
            yield item
            if isinstance(item.image, ImageError):
                return
    finally:
        stop.set()


def _receive(
    name: str, address: str, stride: int, offer: Callable[[Input | TwostepError], None], stop: threading.Event
) -> None:
    number, first_seen, last_seen = 0, 0.0, 0.0
    while not stop.is_set():
        cause = "the stream ended"
        try:
            for pixels, rate in _camera(int(address)) if address.isdecimal() else _network(address):
                if stop.is_set():
                    return
                last_seen = monotonic()
                first_seen = first_seen or last_seen
                if number % stride == 0:
                    moment = Moment(number, Fraction(last_seen - first_seen), rate / stride, live=True)
                    offer(Input(name, pixels, moment))
                number += 1
        except Exception as error:  # the reader must always be told, or it would wait for ever
            cause = getattr(error, "strerror", None) or str(error)
        if not number:
            offer(TwostepError(f"{name}: cannot open it: {cause}"))
            return
        if monotonic() - last_seen > GIVE_UP_SECONDS:
            offer(Input(name, ImageError(f"{name}: no frame for {GIVE_UP_SECONDS} s: {cause}")))
            return
        stop.wait(_RETRY_SECONDS)


def _network(url: str) -> _Frames:
    # Over UDP, a lost packet smears the picture until the next key frame.
    options = {"rtsp_transport": "tcp"} if url.lower().startswith("rtsp") else {}
    with av.open(url, container_options=options, timeout=_TIMEOUT_SECONDS) as container:
        is_finite = (
            container.duration or container.format.name == "image2" or container.format.name.endswith("_pipe")
        )
        if is_finite and url.lower().startswith("http"):
            raise ValueError("it is a file and not a live stream; download it first")
        stream = video_stream(container)
        rate = frame_rate(stream)
        for packet in container.demux(stream):
            with suppress(av.InvalidDataError):  # joining a stream starts between key frames
                yield from ((partial(upright_pixels, frame), rate) for frame in packet.decode())


def _camera(number: int) -> _Frames:
    """OpenCV finds a camera by number on every system; FFmpeg needs each one's own device names."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    camera = cv2.VideoCapture(number)
    try:
        rate = Fraction(max(camera.get(cv2.CAP_PROP_FPS), 0)).limit_denominator(1001) or USUAL_RATE
        while (frame := camera.read()[1]) is not None:
            yield partial(cv2.cvtColor, frame, cv2.COLOR_BGR2RGB), rate
        raise ValueError("no picture from this camera")
    finally:
        camera.release()
