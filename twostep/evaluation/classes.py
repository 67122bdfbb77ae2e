"""Matching a model's classes to a dataset's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from twostep.base.boxes import Indices
from twostep.base.detections import Detections
from twostep.base.errors import TwostepError, listing
from twostep.config.references import plain_name
from twostep.pipeline import Pipeline

UNSCORED = -1


@dataclass(frozen=True)
class Alignment:
    names: Sequence[str]
    dataset_id: Indices
    """For each of the pipeline's classes, the dataset's class or UNSCORED."""
    note: str | None = None

    def apply(self, found: Detections) -> Detections:
        class_id = self.dataset_id[found.class_id]
        return replace(found, class_id=class_id, names=self.names)[class_id != UNSCORED]


def as_one_class(pipeline: Pipeline) -> Alignment:
    return Alignment(("object",), np.zeros(len(pipeline.names), int))


def align(pipeline: Pipeline, title: str, names: Sequence[str]) -> Alignment:
    """Match by name, or by position where the lists differ only in how they spell some classes."""
    own = pipeline.second_stage.merging.names if pipeline.second_stage else pipeline.names
    exact = {name: index for index, name in enumerate(names)}
    loose = {plain_name(name): index for name, index in exact.items()}
    ids = [exact.get(name, loose.get(plain_name(name), UNSCORED)) for name in own]
    extra = [name for name, index in zip(own, ids, strict=True) if index == UNSCORED]
    lacking = [name for name, index in exact.items() if index not in ids]
    note = None
    if (
        extra
        and len(own) == len(names)
        and all(index in (place, UNSCORED) for place, index in enumerate(ids))
    ):
        ids = list(range(len(names)))
        pairs = (f"{ours} as {theirs}" for ours, theirs in zip(extra, lacking, strict=False))
        note = f"Classes of {title} were matched by position: {listing(pairs, 6)}."
    elif extra and lacking:
        advice = (
            ""
            if pipeline.second_stage
            else "; merged weights are no flat detector, and need --two-step to be tested on original labels"
        )
        raise TwostepError(
            f"{title} predicts {listing(extra, 6)}, where the labels have {listing(lacking, 6)}{advice}"
        )
    elif lacking:
        advice = "" if pipeline.second_stage else " If its classes are merged, add --two-step."
        note = f"{title} cannot predict {listing(lacking, 6)}, which score 0.{advice}"
    # Boxes that a second stage leaves under a merged name are right for no original class.
    return Alignment(names, np.array(ids + [UNSCORED] * (len(pipeline.names) - len(own))), note)
