"""Scoring a detector on labelled images, by the same path that `detect` takes."""

from collections.abc import Sequence

from twostep.base.errors import ImageError
from twostep.detectors import Detector
from twostep.evaluation.coco import Truth, mean_ap
from twostep.evaluation.run import RANKING
from twostep.pipeline import Pipeline
from twostep.pipeline.first_stage import FirstStage
from twostep.training.detector.examples import Example


def truths_of(examples: Sequence[Example]) -> list[Truth]:
    return [Truth(labels.in_pixels(*size), labels.class_id) for _, size, labels in examples]


def score_detector(detector: Detector, examples: Sequence[Example]) -> dict[str, float]:
    pipeline, predictions = Pipeline(FirstStage(detector, "the detector"), selection=RANKING), []
    for result in pipeline.stream([example.image for example in examples]):
        if result.error:
            raise ImageError(result.error)
        predictions.append(result.detections)
    scores = mean_ap(truths_of(examples), predictions, len(detector.names))
    return {"map50": scores.map50, "map50_95": scores.map50_95}
