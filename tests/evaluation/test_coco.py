import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from twostep import Detections
from twostep.evaluation.coco import Matches, Truth

NAMES = list("abcde")


def scene(rng, least_score):
    """Class d is never predicted and class e never labelled. Some images are crowded, and scores tie."""
    corners = rng.uniform(0, 200, (rng.integers(0, 9), 2))
    xyxy = np.hstack([corners, corners + rng.uniform(8, 150, corners.shape)]).astype(np.float32)
    truth = Truth(xyxy, rng.integers(0, 4, len(xyxy)))
    copied = rng.integers(0, len(xyxy), rng.choice([0, 8, 400])) if len(xyxy) else np.zeros(0, int)
    boxes = xyxy[copied] + rng.normal(0, 1, (len(copied), 4)) * rng.uniform(0, 9, (len(copied), 1))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
    classes = np.where(rng.random(len(copied)) < 0.8, truth.class_id[copied], rng.integers(0, 5, len(copied)))
    found = Detections.from_detector(
        boxes, rng.random(len(copied)).round(2), np.where(classes == 3, 4, classes), NAMES
    )
    return truth, found[found.confidence >= least_score]


def by_pycocotools(truths, predictions):
    def rows(items):
        for image, each in enumerate(items):
            for row, (x1, y1, x2, y2) in enumerate(each.xyxy.tolist()):
                box = {
                    "image_id": image,
                    "category_id": int(each.class_id[row]),
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                }
                score = {"score": float(each.confidence[row])} if hasattr(each, "confidence") else {}
                yield box | score | {"area": (x2 - x1) * (y2 - y1), "iscrowd": 0}

    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": index} for index in range(len(NAMES))],
        "annotations": [row | {"id": number} for number, row in enumerate(rows(truths), 1)],
    }
    coco.createIndex()
    scorer = COCOeval(coco, coco.loadRes(list(rows(predictions))), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    precision = scorer.eval["precision"][..., -1]  # IoU, recall, class, size
    return np.where(precision < 0, np.nan, precision)


@pytest.mark.parametrize(("seed", "least_score"), [(0, 0), (1, 0), (2, 0.5), (3, 0.9), (4, 0.99)])
def test_every_figure_equals_pycocotools(seed, least_score):
    rng = np.random.default_rng(seed)
    truths, predictions = zip(*(scene(rng, least_score) for _ in range(14)), strict=True)
    expected, matches = by_pycocotools(truths, predictions), Matches(truths, predictions, len(NAMES))
    for place, size in enumerate(("all", "small", "medium", "large")):
        np.testing.assert_allclose(matches.scores(size).ap, expected[..., place].mean(axis=1).T, atol=1e-9)
    np.testing.assert_allclose(matches.precision_curve(0), expected[0, :, 0, 0], atol=1e-9)
    assert matches.scores().map50_95 == pytest.approx(np.nanmean(expected[..., 0]))


def test_weights_equal_repeating_the_images():
    rng = np.random.default_rng(5)
    scenes = [scene(rng, 0.3) for _ in range(10)]
    for _, found in scenes:
        found.confidence[:] += rng.random(len(found)) / 200  # ties would order the copies differently
    weights = rng.multinomial(10, [0.1] * 10)
    repeated = [each for each, times in zip(scenes, weights, strict=True) for _ in range(times)]
    expected = by_pycocotools(*zip(*repeated, strict=True))[..., 0].mean(axis=1).T
    weighted = Matches(*zip(*scenes, strict=True), len(NAMES)).weighted_ap(weights[None])[0]
    np.testing.assert_allclose(weighted, expected, atol=1e-9)
