import numpy as np
import pytest
import torch
import torchvision

from twostep.base import boxes
from twostep.base.crops import CropStyle, crop_windows, cut_crops
from twostep.base.letterbox import letterbox


def random_boxes(rng, count, extent=200):
    corner = rng.uniform(0, extent, (count, 2))
    return np.hstack([corner, corner + rng.uniform(1, 80, (count, 2))]).astype(np.float32)


@pytest.mark.parametrize("seed", range(12))
def test_nms_and_overlaps_equal_torchvision(seed):
    rng = np.random.default_rng(seed)
    count, threshold = int(rng.choice([1, 30, 129, 900])), rng.uniform(0.1, 0.8)
    xyxy, scores, classes = random_boxes(rng, count), rng.random(count, np.float32), rng.integers(0, 3, count)
    tensors = torch.tensor(xyxy), torch.tensor(scores)

    expected = torchvision.ops.nms(*tensors, threshold).tolist()
    assert boxes.nms(xyxy, scores, threshold).tolist() == expected
    assert boxes.nms(xyxy, scores, threshold, limit=7).tolist() == expected[:7]
    by_class = torchvision.ops.batched_nms(*tensors, torch.tensor(classes), threshold).tolist()
    assert boxes.nms(xyxy, scores, threshold, classes).tolist() == by_class
    oracle = torchvision.ops.distance_box_iou(tensors[0], tensors[0])
    np.testing.assert_allclose(boxes.distance_iou(xyxy, xyxy), oracle, atol=1e-5)


@pytest.mark.parametrize(("extent", "threshold"), [(100, 0.6), (3000, 0.0), (3000, 0.45)])
def test_nms_of_thousands_equals_torchvision(extent, threshold):
    rng = np.random.default_rng(0)
    xyxy = np.vstack([random_boxes(rng, 5000, extent), random_boxes(rng, 20) * 15])
    scores = rng.permutation(len(xyxy)).astype(np.float32)
    expected = torchvision.ops.nms(torch.tensor(xyxy), torch.tensor(scores), threshold).tolist()
    assert boxes.nms(xyxy, scores, threshold).tolist() == expected
    assert boxes.nms(xyxy, scores, threshold, limit=300).tolist() == expected[:300]


def test_nms_work_grows_about_as_the_boxes_do():
    def pairs_compared(count):
        rng, pairs = np.random.default_rng(0), []

        def counting(first, second):
            pairs.append(len(first) * len(second))
            return boxes.iou(first, second)

        boxes.nms(random_boxes(rng, count, 80 * count**0.5), rng.random(count), 0.5, overlap=counting)
        return sum(pairs)

    assert pairs_compared(16_000) < 16 * pairs_compared(2000)


def test_touching_is_sharing_some_area():
    xyxy = random_boxes(np.random.default_rng(0), 300).round()
    for box, overlaps in zip(xyxy, torchvision.ops.box_iou(*[torch.tensor(xyxy)] * 2), strict=True):
        assert boxes.touching(xyxy, box).tolist() == overlaps.nonzero()[:, 0].tolist()


def test_nms_of_nothing():
    assert boxes.nms(np.empty((0, 4)), np.empty(0), 0.5).tolist() == []


@pytest.mark.parametrize("seed", range(20))
def test_letterbox_puts_a_box_where_its_placement_says(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(40, 900, 2)
    box = np.array([[width // 4, height // 4, width // 2, height - 5]], np.float32)
    image = np.zeros((height, width, 3), np.uint8)
    image[height // 4 : height - 5, width // 4 : width // 2] = 255

    pixels, placement = letterbox(image, (320, 320), stride=32)

    assert max(pixels.shape[:2]) == 320
    assert min(pixels.shape[:2]) == -(-round(320 * min(width, height) / max(width, height)) // 32) * 32
    rows, columns = np.nonzero(pixels[..., 0] > 127)
    found = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(placement.to_input(box)[0], found, atol=1)
    np.testing.assert_allclose(placement.to_image(placement.to_input(box)), box, atol=1e-3)


@pytest.mark.parametrize(
    ("style", "box", "window"),
    [
        (CropStyle(), (40, 20, 60, 60), (30, 20, 70, 60)),
        (CropStyle(), (0, 10, 10, 50), (0, 10, 25, 50)),
        (CropStyle(margin=0.1), (40, 20, 60, 60), (26, 16, 74, 64)),
        (CropStyle(mode="stretch"), (40.4, 20, 59.6, 60), (40, 20, 60, 60)),
        (CropStyle(), (99.8, 79.9, 100, 80), (99, 79, 100, 80)),
        (CropStyle(), (5.1, 5.1, 5.2, 5.2), (5, 5, 6, 6)),
    ],
)
def test_crop_windows(style, box, window):
    assert tuple(crop_windows(np.array([box]), 100, 80, style)[0]) == window


def test_crops_are_stretched_bilinearly_to_width_by_height():
    image = np.random.default_rng(0).integers(0, 256, (80, 100, 3), np.uint8)
    [crop] = cut_crops(image, np.array([[40, 20, 60, 60]]), (24, 32), CropStyle())
    window = torch.tensor(image[20:60, 30:70]).permute(2, 0, 1)[None].float()
    expected = torch.nn.functional.interpolate(window, (32, 24), mode="bilinear")[0].permute(1, 2, 0)
    np.testing.assert_allclose(crop, expected, atol=1)


def test_padded_crops_keep_their_shape():
    [crop] = cut_crops(
        np.zeros((80, 100, 3), np.uint8), np.array([[0, 0, 10, 40]]), (8, 8), CropStyle(mode="pad")
    )
    assert crop[0, :, 0].tolist() == [114, 114, 114, 0, 0, 114, 114, 114]
