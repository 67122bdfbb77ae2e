"""Scoring a detector on labelled images, by the same path that `detect` takes."""

from collections.abc import Sequence
from dataclasses import replace

from twostep.base.boxes import clip
from twostep.base.images import read_image
from twostep.base.parallel import ordered_map
from twostep.detectors import Candidates, Detector, Frame
from twostep.evaluation.coco import Truth, mean_ap
from twostep.evaluation.run import RANKING
from twostep.training.detector.examples import Example


def truths_of(examples: Sequence[Example]) -> list[Truth]:
    return [Truth(labels.in_pixels(*size), labels.class_id) for _, size, labels in examples]


def score_detector(detector: Detector, examples: Sequence[Example]) -> dict[str, float]:
    predictions = []
    frames = ordered_map(lambda example: Frame(example.image.name, read_image(example.image)), examples)
    for example, frame in zip(examples, frames, strict=True):
        candidates = Candidates(*detector.detect(frame, RANKING.conf_thres))
        found = RANKING.suppress(RANKING.above_threshold(candidates, detector.names))
        predictions.append(replace(found, xyxy=clip(found.xyxy, *example.size)))
    scores = mean_ap(truths_of(examples), predictions, len(detector.names))
    return {"map50": scores.map50, "map50_95": scores.map50_95}
