"""Writing `models.yml`, with the rule for dropping boxes that does best on the validation split."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twostep.base.dataset import Dataset
from twostep.base.detections import Detections
from twostep.base.yamlfile import write_yaml
from twostep.config.merging import Merging
from twostep.config.routing import BACKGROUND, DROP
from twostep.config.schema import MODELS_FILE
from twostep.evaluation.coco import mean_ap
from twostep.evaluation.operating_point import judge
from twostep.fit.budget import QUICK_RANKING
from twostep.pipeline import Pipeline
from twostep.training.detector.examples import Example, read_examples
from twostep.training.detector.scoring import truths_of

CLASSIFIER_ONNX = "classifier.onnx"

_THRESHOLDS = 0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5
_USUAL_THRESHOLD = 0.1
_MAX_MAP_COST = 0.001
_COMMENT = """\
An entry for each of the detector's classes, under the id of its first member. All share one classifier.
A box is dropped if its best probability is under 'threshold', or if its best label maps to -1."""


class Rule(NamedTuple):
    threshold: float = 0.0
    drops_background: bool = False

    def __str__(self) -> str:
        unsure = [f"is less sure than {self.threshold:g}"] * bool(self.threshold)
        causes = " or ".join(unsure + ["calls them background"] * self.drops_background)
        return f"Boxes are dropped if the classifier {causes}" if causes else "The classifier drops no boxes"


class Trial(NamedTuple):
    rule: Rule
    mean_ap: float
    f1: float


def write_models(folder: Path, merging: Merging, rule: Rule) -> None:
    entries = {}
    for index, stand_in in enumerate(merging.stand_ins):
        if stand_in is not None:
            members = [merging.names[member] for member in merging.groups.get(index, [stand_in])]
            dropped = {BACKGROUND: DROP} if rule.drops_background else {}
            mapping = {name: name for name in members} | dropped
            entries[stand_in] = {
                "model": CLASSIFIER_ONNX,
                "threshold": rule.threshold,
                "class_mapping": mapping,
            }
    write_yaml(folder / MODELS_FILE, entries, _COMMENT)


def choose_rule(dataset: Dataset, load: Callable[[Rule], Pipeline], has_background: bool) -> Rule:
    """The rule nearest the usual one, among those that cost no mAP and have about the best F1.

    `load` gives the pipeline under a rule. A gain within one standard error does not count: on a small
    split it is chance, and a high threshold loses objects in other photos.
    """
    examples = read_examples(dataset, "val")
    trials = [
        trial
        for rule in [Rule(), Rule(drops_background=True)][: 1 + has_background]
        for trial in _try_thresholds(examples, len(dataset.names), load(rule), rule)
    ]
    least = max(trial.mean_ap for trial in trials) - _MAX_MAP_COST
    harmless = [trial for trial in trials if trial.mean_ap >= least]
    best, objects = max(trial.f1 for trial in harmless), sum(len(one.labels) for one in examples)
    error = math.sqrt(best * (1 - best) / max(objects, 1))
    good = [trial.rule for trial in harmless if trial.f1 >= best - error]
    return min(good, key=lambda rule: (abs(rule.threshold - _USUAL_THRESHOLD), rule))


def _try_thresholds(examples: list[Example], count: int, pipeline: Pipeline, rule: Rule) -> Iterator[Trial]:
    """One run serves for every threshold, since a threshold only takes boxes away."""
    truths, detections, ranked = truths_of(examples), [], []
    for result in pipeline.stream([example.image for example in examples], QUICK_RANKING):
        detections.append(_with_certainty(result.detections, count))
        ranked.append(_with_certainty(result.ranked or result.detections, count))
    for threshold in _THRESHOLDS:
        reported, listed = (
            [found[best >= threshold] for found, best in each] for each in (detections, ranked)
        )
        scores, f1 = mean_ap(truths, listed, count), judge(truths, reported, count).rates()["f1"]
        yield Trial(rule._replace(threshold=threshold), (scores.map50 + scores.map50_95) / 2, f1)


def _with_certainty(found: Detections, class_count: int) -> tuple[Detections, np.ndarray]:
    """The rows of the dataset's classes, and for each the probability of its box's best class."""
    found = found[found.class_id < class_count]
    box = np.unique(np.column_stack([found.xyxy, found.detector_class_id]), axis=0, return_inverse=True)[1]
    best = np.zeros(len(found))
    np.maximum.at(best, box, found.confidence / found.detector_confidence)
    return found, best[box]
