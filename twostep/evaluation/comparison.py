"""Whether a model beats its baseline, by how much, how surely, and at what cost in time."""

from dataclasses import dataclass
from time import perf_counter
from typing import Literal, NamedTuple

import numpy as np

from twostep.base.errors import TwostepError
from twostep.base.inputs import Input
from twostep.evaluation.run import Evaluation

DRAWS = 1000
LEAST_IMAGES = 10  # resampling fewer says little about other images

_DRAWS_AT_ONCE = 50
_TIMED_PHOTOS = 64


class Change(NamedTuple):
    """A difference in mAP with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    model: Evaluation
    baseline: Evaluation
    map50: Change
    map50_95: Change
    model_milliseconds: float
    baseline_milliseconds: float

    @property
    def outcome(self) -> Literal["better", "worse", "mixed", "unclear", "too few"]:
        """An interval that holds zero counts for neither side."""
        if len(self.model.photos) < LEAST_IMAGES:
            return "too few"
        changes = self.map50, self.map50_95
        gains, losses = any(change.low > 0 for change in changes), any(change.high < 0 for change in changes)
        if gains:
            return "mixed" if losses else "better"
        return "worse" if losses else "unclear"


def compare(model: Evaluation, baseline: Evaluation) -> Comparison:
    """A paired bootstrap: both are scored on the same resamplings of the images."""
    if model.photos != baseline.photos:
        raise TwostepError(f"{model.title} and {baseline.title} were not scored on the same images")
    count, rng = len(model.photos), np.random.default_rng(0)
    draws = []
    for _ in range(DRAWS // _DRAWS_AT_ONCE):
        weights = rng.multinomial(count, np.full(count, 1 / count), _DRAWS_AT_ONCE)
        difference = model.matches.weighted_ap(weights) - baseline.matches.weighted_ap(weights)
        has_objects = ~np.isnan(difference).all(axis=(1, 2))
        draws.append(np.nanmean(difference[has_objects], axis=1))
    by_threshold = np.concatenate(draws)

    def change(value: float, resampled: np.ndarray) -> Change:
        return Change(value, *np.percentile(resampled, [2.5, 97.5]).tolist())

    return Comparison(
        model,
        baseline,
        change(model.scores.map50 - baseline.scores.map50, by_threshold[:, 0]),
        change(model.scores.map50_95 - baseline.scores.map50_95, by_threshold.mean(axis=1)),
        detect_milliseconds(model),
        detect_milliseconds(baseline),
    )


def detect_milliseconds(evaluation: Evaluation) -> float:
    """An image's time as `detect` runs it. Scoring classifies more boxes, and would overstate the cost."""
    photos = evaluation.photos[:: max(len(evaluation.photos) // _TIMED_PHOTOS, 1)]
    start = perf_counter()
    count = sum(1 for _ in evaluation.pipeline.stream(Input(photo.name, photo.path) for photo in photos))
    return 1000 * (perf_counter() - start) / count
