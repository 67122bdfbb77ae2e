import os
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from support import read_jsonl, succeed, twostep
from toy_setup import FLAGS, configure, in_a_row, load, save
from toys.toy_plugins import paint

RUN = Path("runs/detect/exp")


@pytest.fixture(autouse=True)
def setup(toys):
    configure()


def driving(count, size=(160, 120)):
    """A taxi crosses the picture; now and then it looks like a car, or to the detector like a person."""
    return [
        paint([((10 + step, 20, 40 + step, 50), step % 9 == 4, 0.8, step % 5 != 2)], size)
        for step in range(count)
    ]


def film(path, frames, rate=Fraction(25), rotation=0, pixel_shape=1):
    Path(path).parent.mkdir(exist_ok=True)
    layout = {"movflags": "faststart"} if path.endswith(".mp4") else {}
    with av.open(path, "w", container_options=layout) as container:
        stream = container.add_stream("libx264rgb", rate, {"crf": "0", "g": "10"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *frames[0].shape[:2], "rgb24"
        codec.sample_aspect_ratio = Fraction(pixel_shape)
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        container.mux(stream.encode(None))


def frame_count(path):
    with av.open(path) as container:
        return sum(1 for _ in container.decode(video=0))


@pytest.mark.parametrize(
    ("name", "rate", "stride"),
    [("a.mp4", Fraction(30000, 1001), 1), ("a.mov", Fraction(1, 2), 1), ("a.mkv", Fraction(30000, 1001), 3)],
)
def test_output_is_browser_h264_at_the_exact_rate(name, rate, stride):
    film(name, driving(30, size=(161, 121)), rate, pixel_shape=Fraction(4, 3))
    succeed("detect", *FLAGS, "--source", name, "--vid-stride", stride, "--save-txt")
    records = read_jsonl(RUN / "results.jsonl")
    assert [record["frame"] for record in records] == list(range(0, 30, stride))
    assert all(record["detections"][0]["xyxy"][0] == 10 + record["frame"] for record in records)
    assert len(list((RUN / "labels" / name).iterdir())) == len(records)
    [output] = RUN.glob("*.mp4")
    with av.open(output) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 162, 122)
        assert stream.sample_aspect_ratio == Fraction(4, 3)
        assert (stream.average_rate, stream.frames) == (rate / stride, len(records))
    assert output.read_bytes().index(b"moov") < output.read_bytes().index(b"mdat")


@pytest.mark.parametrize("rotation", [90, -90, 180])
def test_a_phone_clip_is_upright_as_opencv_shows_it(rotation):
    film("phone.mp4", driving(3), rotation=rotation)
    shown = cv2.VideoCapture("phone.mp4").read()[1][..., ::-1]
    np.testing.assert_array_equal(next(load().stream("phone.mp4")).pixels, shown)
    assert not np.array_equal(shown, driving(1)[0])


def test_tags_that_are_not_utf8_do_no_harm():
    film("a.mov", driving(3))
    content = Path("a.mov").read_bytes()
    assert b"VideoHandler" in content
    Path("a.mov").write_bytes(content.replace(b"VideoHandler", "VidéoHandler".encode("latin-1")))
    assert [result.error for result in load().stream("a.mov")] == [None] * 3


def test_videos_photos_and_damaged_videos_in_one_folder():
    save("in/b.png", in_a_row((0, 0.8, 1)))
    for name in ("in/a.mp4", "in/cut.mp4"):
        film(name, driving(40))
    os.truncate("in/cut.mp4", Path("in/cut.mp4").stat().st_size * 2 // 3)
    Path("in/text.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    assert twostep("detect", *FLAGS, "--source", "in").status == 1
    records = read_jsonl(RUN / "results.jsonl")
    assert [record["image"] for record in records if record["error"]] == ["cut.mp4", "text.mp4"]
    assert "frame" not in records[40] and records[40]["image"] == "b.png"
    assert frame_count(RUN / "a.mp4") == 40 and 5 < frame_count(RUN / "cut.mp4") < 40


def test_tracking_stops_flicker_and_spares_the_classifier(toys):
    film("a.mp4", driving(100))

    def run(track):
        toys.batches.clear()
        found = [result.detections for result in load().stream("a.mp4", track=track)]
        return found, sum(map(len, toys.batches))

    (plain, plain_calls), (tracked, tracked_calls) = run(False), run(True)
    assert sum(a.class_id[0] != b.class_id[0] for a, b in pairwise(plain)) > 30
    assert {(found.track_id[0], found.class_name[0]) for found in tracked} == {(1, "Taxi")}
    assert tracked_calls * 5 <= plain_calls


def test_tracks_cross_and_survive_a_gap():
    def frame(step):
        objects = [
            ((4 * step, 20, 4 * step + 30, 50), 0, 0.8, 0),
            ((130 - 4 * step, 52, 160 - 4 * step, 82), 0, 0.6, 1),
        ]
        return paint(objects[: 1 if 12 <= step < 22 else 2])

    results = list(load().stream(map(frame, range(30)), track=True))
    seen = {
        pair
        for result in results
        for pair in zip(result.detections.track_id, result.detections.class_name, strict=True)
    }
    assert seen == {(1, "Car"), (2, "Taxi")}
    assert results[0].detections.to_supervision().tracker_id.tolist() == [1, 2]


def test_a_track_is_classified_again_when_it_has_grown(toys):
    frames = [paint([((10, 10, 30 + 4 * step, 30 + 4 * step), 0, 0.8, step > 2)]) for step in range(16)]
    names = [result.detections.class_name[0] for result in load().stream(frames, track=True)]
    assert (names[0], names[-1]) == ("Car", "Taxi") and len(toys.batches) < 10


@pytest.mark.parametrize("flags", [[], ["--track"], ["--nosave"]])
@pytest.mark.parametrize("kept_lines", [17, 40, 45])
def test_resuming_inside_a_video(toys, flags, kept_lines):
    for name in ("in/a.mp4", "in/b.mp4"):
        film(name, driving(40))
    command = ("detect", *FLAGS, "--source", "in", "--resume", *flags)
    succeed(*command)
    whole = (RUN / "results.jsonl").read_bytes()
    (RUN / "results.jsonl").write_bytes(b"".join(whole.splitlines(keepends=True)[:kept_lines]))
    for unfinished in ["summary.json", "b.mp4"] + ["a.mp4"] * (kept_lines <= 40):
        (RUN / unfinished).unlink(missing_ok=True)
    toys.batches.clear()

    succeed(*command)

    assert (RUN / "results.jsonl").read_bytes() == whole
    assert sum(map(len, toys.batches)) <= 80 - kept_lines
    assert [frame_count(path) for path in RUN.glob("*.mp4")] == ([] if "--nosave" in flags else [40, 40])
