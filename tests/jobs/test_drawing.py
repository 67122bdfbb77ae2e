import numpy as np

from twostep import Detections
from twostep.sinks.drawing import annotate


def drawn(xyxy, side):
    count = len(xyxy)
    found = Detections.from_detector(np.array(xyxy), np.full(count, 0.9), np.zeros(count, int), ["road sign"])
    return annotate(np.zeros((side, side, 3), np.uint8), found).any(axis=2)


def test_a_label_moves_aside_for_an_earlier_one():
    box = [100, 100, 200, 200]
    one, two = drawn([box], 320), drawn([box, box], 320)
    assert one[90, 110] and not one[105:195, 105:195].any()
    assert two[90, 110] and two[190, 110]


def test_a_crowd_is_not_buried_under_its_labels():
    corners = np.mgrid[50:4000:100, 50:4000:100].reshape(2, -1).T
    assert 0.05 < drawn(np.hstack([corners, corners + 40]), 4000).mean() < 0.25


def test_labels_fit_into_a_tiny_image():
    assert drawn([[0, 0, 3, 3]], 4).all()
