"""Test-time augmentation and DIoU-NMS."""

import numpy as np
import pytest

from darknet_models import like_v3_tiny
from oracles.comparing import load_detector
from twostep import Pipeline
from twostep.detectors import Candidates, Frame
from twostep.detectors.augmented import AugmentedDetector
from twostep.detectors.selection import Selection
from twostep.pipeline.first_stage import FirstStage

PICTURE = np.random.default_rng(0).integers(0, 256, (100, 150, 3), np.uint8)


@pytest.mark.parametrize("flip", [0, 1])
def test_views_are_three_scales_and_a_mirror_if_training_had_one(flip):
    weights = like_v3_tiny(flip=flip).save("model")
    expected = []
    for size, mirror in ((96, False), (80, flip), (64, False)):
        pixels = PICTURE[:, ::-1].copy() if mirror else PICTURE
        xyxy = load_detector(weights, img_size=size).detect(Frame("", pixels), 0).xyxy
        expected.append((150, 0, 150, 0) + xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) if mirror else xyxy)
    found = AugmentedDetector(load_detector(weights, img_size=None)).detect(Frame("", PICTURE), 0)
    np.testing.assert_allclose(found.xyxy, np.concatenate(expected), atol=1e-3)


class TwoBoxes:
    """Their IoU is 0.5, and their DIoU 0.5 - 10² / (40² + 30²) = 0.46."""

    names = ("thing",)

    def detect(self, frame, threshold):
        return Candidates(np.array([[0, 0, 30, 30], [10, 0, 40, 30]]), np.array([[0.9], [0.8]]))


@pytest.mark.parametrize(
    ("nms", "threshold", "kept"), [("iou", 0.48, 1), ("diou", 0.48, 2), ("diou", 0.45, 1)]
)
def test_diou_spares_a_neighbour_whose_centre_is_apart(nms, threshold, kept):
    pipeline = Pipeline(
        FirstStage(TwoBoxes(), "two boxes"), selection=Selection(iou_thres=threshold, nms=nms)
    )
    assert len(pipeline(PICTURE)) == kept
