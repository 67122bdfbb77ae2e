"""Network streams, against a real RTSP server on loopback."""

import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import pytest

from support import read_jsonl, refusal
from toy_setup import FLAGS, VEHICLES, configure, free_port, in_a_row, line_count, spawn, wait_until

RUN = Path("runs/detect/exp")

pytestmark = pytest.mark.usefixtures("toys")
needs_server = pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs the mediamtx server on PATH")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def publish(url, pixels, stop, started):
    with suppress(av.FFmpegError), av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"}) as container:
        stream = container.add_stream("libx264", 50, {"tune": "zerolatency", "g": "5", "crf": "10"})
        stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
        while not stop.wait(0.02):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            started.set()


@contextmanager
def camera(port, pixels):
    """A server that shows one picture at 50 frames a second."""
    off = "".join(f"{protocol}: no\n" for protocol in ("rtmp", "hls", "webrtc", "srt"))
    Path("server.yml").write_text(
        f"{off}rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\npaths: {{all_others: }}"
    )
    server = subprocess.Popen(["mediamtx", "server.yml"], stdout=subprocess.DEVNULL)
    stop, started = threading.Event(), threading.Event()
    publisher = threading.Thread(
        target=publish, args=(f"rtsp://127.0.0.1:{port}/gate", pixels, stop, started)
    )
    try:
        wait_until(lambda: is_listening(port), server)
        publisher.start()
        assert started.wait(60)
        yield
    finally:
        stop.set()
        server.kill()
        server.wait()


@needs_server
def test_a_slow_reader_drops_frames_reconnects_and_keeps_secrets():
    configure(VEHICLES.replace("labels:", "delay: 0.2, labels:"))
    port, results = free_port(), RUN / "results.jsonl"
    with camera(port, in_a_row((0, 0.8, 0))):
        process = spawn("detect", *FLAGS, "--source", f"rtsp://admin:hunter2@127.0.0.1:{port}/gate")
        wait_until(lambda: line_count(results) >= 6, process)
    time.sleep(1.5)
    with camera(port, in_a_row((0, 0.8, 1))):
        wait_until(lambda: results.read_text().count('"Taxi"') >= 2, process)
        process.send_signal(signal.SIGINT)
        printed = "".join(process.communicate())

    assert process.returncode == 0, printed
    records = read_jsonl(results)
    frames = [record["frame"] for record in records]
    assert frames == sorted(set(frames)) and frames[-1] > 2 * len(frames)
    assert [records[place]["detections"][0]["class_name"] for place in (0, -1)] == ["Car", "Taxi"]
    [video] = RUN.glob("*.mp4")
    with av.open(video) as container:
        assert sum(1 for _ in container.decode(video=0)) >= len(records)
    assert "hunter2" not in printed + video.name + "".join(path.read_text() for path in RUN.glob("*.json*"))


def test_a_stream_that_never_opens_is_refused():
    configure()
    message = refusal("detect", *FLAGS, "--source", f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/gate")
    assert "cannot open it" in message and "hunter2" not in message
