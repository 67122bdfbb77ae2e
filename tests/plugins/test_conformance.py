"""The conformance suite catches each way of breaking the contract."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from twostep.testing import assert_classifier, assert_detector

CALLS = count()
BOXES, SCORES = np.array([[0, 0, 1, 1]] * 3), np.array([[0.2], [0.4], [0.6]])


def brightness(crops):
    return crops.mean(axis=(1, 2, 3)) / 255


def scribble(pixels):
    pixels //= 2
    return pixels


@pytest.mark.parametrize(
    ("attributes", "problem"),
    [
        ({"predict": None}, "has no predict"),
        ({"crop": "round"}, "crop cannot be used"),
        ({"labels": "abc"}, "gives 2 probabilities a crop, but has 3 labels"),
        ({"predict": lambda crops: brightness(crops)[:32]}, r"shape \(32, 1\)"),
        ({"predict": lambda crops: brightness(crops) * 255}, "not probabilities"),
        ({"predict": lambda crops: brightness(scribble(crops))}, "wrote to its input"),
        ({"predict": lambda crops: np.sort(brightness(crops))}, "as it would for that crop alone"),
        ({"predict": lambda crops: np.full(len(crops), next(CALLS) % 2)}, "the same way twice"),
        ({"predict": lambda crops: np.where(brightness(crops) > 0, 0.5, np.nan)}, "all-black"),
    ],
)
def test_faulty_classifier_is_caught(attributes, problem):
    sound = {"predict": brightness, "input_size": 8}
    assert_classifier(SimpleNamespace(**sound))
    with pytest.raises(AssertionError, match=problem):
        assert_classifier(SimpleNamespace(**sound | attributes))


@pytest.mark.parametrize(
    ("attributes", "problem"),
    [
        ({"names": None}, "needs names"),
        ({"detect": lambda frame, threshold: (BOXES, SCORES.ravel())}, "answered with shapes"),
        ({"detect": lambda frame, threshold: (BOXES, SCORES * 100)}, "from 0 to 1"),
        ({"detect": lambda frame, threshold: (BOXES + 0 * scribble(frame.pixels).sum(), SCORES)}, "wrote to"),
        ({"detect": lambda frame, threshold: (BOXES, SCORES * (2 * threshold < SCORES))}, "it lost 1 boxes"),
    ],
)
def test_faulty_detector_is_caught(attributes, problem):
    sound = {"names": ["thing"], "detect": lambda frame, threshold: (BOXES, SCORES)}
    assert_detector(SimpleNamespace(**sound))
    with pytest.raises(AssertionError, match=problem):
        assert_detector(SimpleNamespace(**sound | attributes))
