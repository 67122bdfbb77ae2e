"""Holding twostep's boxes against another package's."""

import numpy as np

from twostep.base.boxes import to_corners
from twostep.detectors import Frame
from twostep.engines.runtime import Runtime
from twostep.registry import DETECTORS


def load_detector(path, engine="openvino", img_size=128):
    runtime = Runtime.choose(precision="fp32", threads=1, engine=engine)
    return DETECTORS.create(DETECTORS.default_for(path), {}, runtime, model=path, img_size=img_size)


def assert_same_rows(detector, picture, rows):
    """`rows` are YOLOv5's or v7's, one for every anchor: centre, size, objectness and class scores."""
    xyxy, scores = detector.detect(Frame("picture", picture), 0)
    expected = rows[:, 4:5] * (rows[:, 5:] if rows.shape[1] > 6 else 1)
    assert expected.std() > 0.02  # a network that ignores its input would hide mistakes
    np.testing.assert_allclose(xyxy, to_corners(rows[:, :4]), atol=0.05, rtol=1e-3)
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def assert_same_detections(found, rows):
    """`rows` are final boxes, best first: corners, confidence and class."""
    assert len(found) == len(rows) > 3
    gaps = np.abs(found.xyxy[:, None] - rows[:, :4]).max(axis=2)
    gaps += 100 * np.abs(found.confidence[:, None] - rows[:, 4]) + (found.class_id[:, None] != rows[:, 5])
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 0.2
