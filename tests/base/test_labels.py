from pathlib import Path

import numpy as np
import pytest

from made_datasets import put
from twostep.base.errors import TwostepError
from twostep.base.labels import format_labels, read_labels

CLEAN = "0 0.5 0.5 0.5 0.25\n2 0.25 0.75 0.125 0.5\n"
CORNERS = [[0.25, 0.375, 0.75, 0.625], [0.1875, 0.5, 0.3125, 1.0]]


def read(text):
    return read_labels(put("a.txt", text), 3)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", ","),
        CLEAN.replace(" ", ", ") + ",,,,\n",
        "\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.rstrip(),
        CLEAN.replace("0 ", "0.0 ").replace("2 ", "2e0 "),
        CLEAN.replace("\n", " 0.9\n"),
        "0 0.25 0.5 0.5 0.375 0.75 0.5 0.5 0.625\n2 0.25 0.75 0.125 0.5\n",
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(text):
    labels = read(text)
    assert (labels.class_id.tolist(), labels.xyxy.tolist(), labels.clipped) == ([0, 2], CORNERS, 0)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 120 80 40 40", "120 is not a fraction"),
        ("0 0.5 nan 0.1 0.1", "nan is not a fraction"),
        ("3 0.5 0.5 0.1 0.1", "unknown class 3"),
        ("-1 0.5 0.5 0.1 0.1", "unknown class -1"),
        ("0.5 0.5 0.5 0.1 0.1", "unknown class 0.5"),
        ("inf 0.5 0.5 0.1 0.1", "unknown class inf"),
        ("car 0.5 0.5 0.1 0.1", "expected numbers"),
        ("0 0,1 0,1 0,1 0,1", "decimal points"),
        ("0 0.5 0.5 0.1", "not 4 fields"),
        ("0 0.1 0.1 0.2 0.2 0.3 0.3 0.4", "not 8 fields"),
        ("0 0.5 0.5 0.1 0.1 45", "not a confidence"),
        ("0 0.5 0.5 -0.05 0.1", "negative"),
    ],
)
def test_a_bad_row_is_refused_with_file_and_line(row, cause):
    with pytest.raises(TwostepError, match=f"a.txt, line 4: .*{cause}"):
        read(f"{CLEAN}\n{row}\n")


def test_a_box_that_sticks_out_is_clipped_and_counted_but_rounding_is_not():
    labels = read("0 0.5 0.5 1.0004 1\n0 0.833334 0.5 0.333333 0.5\n")
    assert labels.clipped == 1
    assert labels.xyxy[:, 2].tolist() == [1, 1]


def test_a_missing_or_empty_file_has_no_objects_but_a_broken_link_is_an_error():
    for labels in read(""), read_labels(Path("none.txt"), 3):
        assert labels.in_pixels(10, 10).shape == (0, 4)
    Path("link.txt").symlink_to("gone.txt")
    with pytest.raises(TwostepError, match=r"link\.txt"):
        read_labels(Path("link.txt"), 3)


def test_written_labels_read_back_within_a_hundredth_of_a_pixel():
    rng = np.random.default_rng(0)
    xyxy, class_id = np.sort(rng.random((200, 2, 2)), axis=1).reshape(-1, 4), rng.integers(3, size=200)
    for confidence in None, rng.random(200):
        labels = read(format_labels(class_id, xyxy, confidence))
        assert (labels.class_id == class_id).all()
        assert labels.in_pixels(4000, 3000) == pytest.approx(xyxy * [4000, 3000, 4000, 3000], abs=0.01)
