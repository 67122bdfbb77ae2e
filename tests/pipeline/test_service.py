"""The pipeline inside someone else's program."""

import io
import subprocess
import sys
from pathlib import Path

import pytest

from toy_setup import in_a_row, load, save
from twostep import Pipeline, TwostepError

SERVICE = """
import itertools, logging, os, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import PIL.Image, twostep
from twostep.config.locations import BUNDLED

def shared_state():
    bombs = [one for one in warnings.filters if one[2] is PIL.Image.DecompressionBombWarning]
    return PIL.Image.MAX_IMAGE_PIXELS, bombs, logging.root.handlers[:], threading.active_count(), os.listdir()

before, upload = shared_state(), (BUNDLED / "samples/junction.jpg").read_bytes()
pipeline = twostep.Pipeline.load(threads=1)
with ThreadPoolExecutor(4) as pool:
    first, *others = pool.map(lambda _: pipeline(upload).to_records(), range(4))
assert first and others == [first] * 3
for _ in pipeline.stream(itertools.repeat(upload)):
    break
assert shared_state() == before
next(open_at_exit := pipeline.stream(itertools.repeat(upload)))
"""


def test_a_cold_start_from_several_threads_is_silent_and_leaves_the_program_as_it_was():
    done = subprocess.run([sys.executable, "-c", SERVICE], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_bytes_give_what_their_file_gives(toys):
    save("a.png", in_a_row((0, 0.8, 1)))
    pipeline, upload = load(), Path("a.png").read_bytes()
    [expected] = pipeline("a.png").to_records()
    for image in (upload, bytearray(upload), io.BytesIO(upload).getbuffer()):
        [result] = pipeline.stream(image)
        assert pipeline(image).to_records() == result.detections.to_records() == [expected]
    errors = [result.error for result in pipeline.stream([b"junk", upload, b""])]
    assert errors == ["the bytes: not an image, or damaged", None, "the bytes: the file is empty"]


def test_what_is_no_image_is_refused_by_name(toys):
    pipeline = load()
    with pytest.raises(TwostepError, match="not fetched from a URL"):
        pipeline("https://localhost/a.jpg")
    for call in (pipeline, pipeline.stream):
        for wrong in (None, io.BytesIO(b"a\nb")):
            with pytest.raises(TwostepError, match=f"not {type(wrong).__name__}"):
                call(wrong)


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "conf_thres": "0.5",
        "img_size": (640, 480),
        "max_det": 1.5,
        "augment": "no",
        "weights": ["a.pt"],
    }.items(),
)
def test_a_setting_of_the_wrong_type_is_named(name, value):
    with pytest.raises(TwostepError, match=f"{name} must be .*, not"):
        Pipeline.load(**{name: value})


def test_the_constructor_points_to_load():
    with pytest.raises(TypeError, match=r"Pipeline\.load"):
        Pipeline("model")


RACE = """
import threading
import numpy as np
from twostep.engines.openvino_import import ov

def first_use():
    start.wait()
    ov.Type.u8.to_dtype()
    ov.Tensor(np.zeros(3, np.uint8), shared_memory=True).data

start = threading.Barrier(8)
for _ in range(8):
    threading.Thread(target=first_use).start()
"""


def test_threads_that_use_openvino_first_at_the_same_moment_do_not_deadlock():
    for _ in range(4):
        assert subprocess.run([sys.executable, "-c", RACE], timeout=60).returncode == 0
