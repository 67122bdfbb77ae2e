"""The result in plain words."""

from typing import NamedTuple

from twostep.evaluation.comparison import Change, Comparison
from twostep.evaluation.run import Evaluation
from twostep.report.figures import percent, points

_TWO_STEP_HEADLINES = {
    "better": "The second step helped.",
    "worse": "The second step did not help: the flat detector is better.",
    "mixed": "The second step did not clearly help: one score rose and the other fell.",
    "unclear": "The second step did not help measurably: the difference is within chance.",
    "too few": "There are too few images to tell whether the second step helped.",
}
_ONE_STEP_HEADLINES = {
    "better": "The model beats the baseline.",
    "worse": "The baseline is better.",
    "mixed": "Neither model is clearly better: one score rose and the other fell.",
    "unclear": "Neither model is clearly better: the difference is within chance.",
    "too few": "There are too few images to tell which model is better.",
}
_NOTABLE_F1_LOSS = 0.01


class Verdict(NamedTuple):
    headline: str
    details: list[str]


def verdict(model: Evaluation, comparison: Comparison | None) -> Verdict:
    if comparison is None:
        scores = model.scores
        headline = (
            f"{model.title} scores {percent(scores.map50)} mAP50 and {percent(scores.map50_95)} mAP50-95."
        )
        hint = ["To learn whether the second step helped, compare with a flat detector: --baseline FLAT."]
        return Verdict(headline, _headroom(model) + (hint if model.pipeline.second_stage else []))
    before, after = comparison.baseline.scores, model.scores
    ours, theirs = comparison.model_milliseconds, comparison.baseline_milliseconds
    details = [
        _moved("mAP50", before.map50, after.map50, comparison.map50),
        _moved("mAP50-95", before.map50_95, after.map50_95, comparison.map50_95),
        f"An image takes {ours:.1f} ms against {theirs:.1f} ms ({ours - theirs:+z.1f} ms).",
    ]
    f1_before, f1_after = (each.operating.rates()["f1"] for each in (comparison.baseline, model))
    if comparison.outcome == "better" and f1_after < f1_before - _NOTABLE_F1_LOSS:
        details.append(
            f"But at the operating thresholds F1 fell from {percent(f1_before)} to {percent(f1_after)}."
        )
    headlines = _TWO_STEP_HEADLINES if model.pipeline.second_stage else _ONE_STEP_HEADLINES
    return Verdict(headlines[comparison.outcome], details + _headroom(model))


def _moved(measure: str, before: float, after: float, change: Change) -> str:
    interval = f"95% interval {points(change.low)} to {points(change.high)}"
    moved = f"{measure} went from {percent(before)} to {percent(after)}"
    return f"{moved}: {points(change.value)} points ({interval})."


def _headroom(model: Evaluation) -> list[str]:
    if model.ceiling is None:
        return []
    by_classifier, by_detector = max(model.ceiling.map50 - model.scores.map50, 0), 1 - model.ceiling.map50
    stage = "classifier" if by_classifier > by_detector else "detector"
    return [
        f"A perfect classifier would reach {percent(model.ceiling.map50)} mAP50. So the classifier loses "
        f"{percent(by_classifier)} points and the detector {percent(by_detector)}"
        + (f": improve the {stage} first." if model.scores.map50 < 0.9995 else ".")
    ]
