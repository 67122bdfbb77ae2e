import numpy as np
import pytest

from toy_setup import load
from toys.toy_plugins import paint
from twostep.base.boxes import iou
from twostep.detectors.tiled import tile_windows

pytestmark = pytest.mark.usefixtures("toys")


@pytest.mark.parametrize("seed", range(8))
def test_tiles_cover_the_image_and_overlap(seed):
    width, height, size = np.random.default_rng(seed).integers(40, 700, 3)
    covered = np.zeros((height, width), bool)
    windows = tile_windows(width, height, size)
    for x1, y1, x2, y2 in windows:
        covered[y1:y2, x1:x2] = True
    assert covered.all()
    assert (np.diff(np.unique(windows[:, 0])) <= 0.75 * size + 1).all()


@pytest.mark.parametrize("seed", range(8))
def test_objects_of_any_size_come_out_once_and_whole(seed):
    rng = np.random.default_rng(seed)
    boxes = np.zeros((0, 4), int)
    for side in np.sort(rng.integers(6, 230, 40))[::-1]:
        corner = rng.integers(0, 700 - side, 2)
        box = np.array([[*corner, *(corner + side * np.array([1, rng.uniform(0.6, 1)]))]], int)
        if not iou(box + np.array([-2, -2, 2, 2]), boxes).any():
            boxes = np.vstack([boxes, box])
    pipeline = load(tile=128, max_det=3)
    find = pipeline.first_stage._detect
    # Like a real detector, it sees nothing when the image is far too large for it.
    pipeline.first_stage._detect = lambda frame, cut: (
        find(frame, cut) if len(frame.pixels) <= 128 else ([], [])
    )

    found = pipeline(paint([(box, 0, 0.8, 1) for box in boxes], (700, 700)))

    assert sorted(found.xyxy.tolist()) == sorted(boxes.tolist())
    assert set(found.class_name) == {"Taxi"}
