"""The second stage: each entry in turn drops, keeps or renames the boxes that it sees."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twostep.base.boxes import Floats, Indices
from twostep.base.detections import Detections
from twostep.base.errors import TwostepError, suggestion
from twostep.config.merging import Merging
from twostep.config.naming import plan_naming
from twostep.config.routing import DROP, KEEP, starting_keys
from twostep.engines.runtime import Runtime
from twostep.pipeline.answers import Answers
from twostep.pipeline.steps import Step, load_steps

SCORES = ("product", "detector")

_LEAST_RANKED_PROBABILITY = 1e-4


class _Guesses(NamedTuple):
    """What boxes may be: one row for each, or one for each class that a box may be."""

    box: Indices
    key: Indices
    probability: Floats
    classified: np.ndarray

    def rows(self, which: np.ndarray) -> _Guesses:
        return _Guesses(*(column[which] for column in self))


class SecondStage:
    def __init__(self, folder: Path, merging: Merging, runtime: Runtime, score: str = "product") -> None:
        if score not in SCORES:
            raise TwostepError(f"unknown score '{score}'; {suggestion(score, SCORES)}")
        self.folder, self.merging, self.score = folder, merging, score
        self.steps = load_steps(folder, merging, runtime)
        self.naming = plan_naming(merging, [step.route for step in self.steps])
        self._starting_keys = np.array(starting_keys(merging))

    def classify(self, found: Sequence[Detections], answers: Answers, every_class: bool) -> list[Detections]:
        """Name the boxes of each of `answers`' images, under the best class or under each that it may be."""
        boxes = Detections.concatenate(found)
        image = np.repeat(np.arange(len(found)), [len(detections) for detections in found])
        total = len(boxes)
        guesses = _Guesses(
            np.arange(total), self._starting_keys[boxes.class_id], np.ones(total), np.zeros(total, bool)
        )
        for step in self.steps:
            # Under the detector's score a box's other classes would tie with its best.
            guesses = _apply(step, guesses, boxes, image, answers, every_class and self.score == "product")

        kept, image = boxes[guesses.box], image[guesses.box]
        named = replace(
            kept,
            confidence=kept.confidence * (guesses.probability if self.score == "product" else 1),
            class_id=np.where(guesses.classified, guesses.key, self.naming.unclassified[kept.class_id]),
            names=self.naming.names,
        )
        order = np.lexsort((guesses.box, -named.confidence, image))
        return [named[rows] for rows in np.split(order, np.searchsorted(image[order], range(1, len(found))))]


def _apply(
    step: Step, guesses: _Guesses, boxes: Detections, image: Indices, answers: Answers, every_class: bool
) -> _Guesses:
    entry, route = step.entry, step.route
    xyxy = boxes.xyxy[guesses.box]
    seen = (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1) >= entry.min_size
    seen &= boxes.confidence[guesses.box] <= entry.skip_above
    if route.key is not None:
        seen &= guesses.key == route.key
    if not seen.any():
        return guesses

    asked = guesses.rows(seen)
    outputs = answers.ask(step.view, image[asked.box], xyxy[seen], entry.batch_size)
    shares = np.minimum(outputs @ route.summing, 1)
    best = shares.argmax(axis=1)
    sure = shares.max(axis=1) >= np.float32(entry.threshold)
    chosen = best[:, None] == np.arange(len(route.targets))
    if every_class:
        chosen |= (shares >= _LEAST_RANKED_PROBABILITY) & (route.targets != DROP)
    row, column = np.nonzero(chosen & (sure & (route.targets[best] != DROP))[:, None])

    answered, target = asked.rows(row), route.targets[column]
    answered = answered._replace(
        key=np.where(target == KEEP, answered.key, target),
        probability=answered.probability * shares[row, column],
        classified=answered.classified | (target != KEEP),
    )
    parts = [guesses.rows(~seen), answered]
    if entry.unsure == "keep":
        parts.append(asked.rows(~sure))
    return _Guesses(*map(np.concatenate, zip(*parts, strict=True)))
