"""An evaluation's figures under the names that the JSON file, the page and the terminal share."""

import math
from typing import Any

from twostep.evaluation.coco import SIZES, Scores
from twostep.evaluation.run import Evaluation

HEADINGS = {
    "map50": "mAP50",
    "map50_95": "mAP50-95",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "mean_iou": "Mean IoU",
}


def maps(scores: Scores) -> dict[str, float]:
    return {"map50": scores.map50, "map50_95": scores.map50_95}


def overall(evaluation: Evaluation) -> dict[str, float]:
    """A box of the wrong class counts both as a false positive and as a miss."""
    operating, images = evaluation.operating, len(evaluation.photos)
    hits, predictions, objects = operating.counts()
    return {
        **maps(evaluation.scores),
        **operating.rates(),
        "mean_iou": operating.mean_iou,
        "false_positives_per_image": (predictions - hits) / images,
        "misses_per_image": (objects - hits) / images,
    }


def per_class(evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    operating = evaluation.operating
    return {
        name: {
            "id": index,
            "objects": operating.counts(index)[2],
            "ap50": float(ap[0]),
            "ap50_95": float(ap.mean()),
        }
        | operating.rates(index)
        for index, (name, ap) in enumerate(zip(evaluation.names, evaluation.scores.ap, strict=True))
    }


def by_size(evaluation: Evaluation) -> dict[str, dict[str, float]]:
    return {size: maps(evaluation.matches.scores(size)) for size in SIZES if size != "all"}


def percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{100 * share:.1f}"


def points(change: float) -> str:
    return "–" if math.isnan(change) else f"{100 * change:+z.1f}"
