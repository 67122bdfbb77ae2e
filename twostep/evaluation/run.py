"""Running a pipeline over a labelled split and scoring it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

from twostep.base.dataset import Dataset
from twostep.base.detections import Detections
from twostep.base.errors import TwostepError
from twostep.base.inputs import Input
from twostep.base.labels import Labels
from twostep.base.progress import Progress, quietly
from twostep.detectors.selection import Selection
from twostep.evaluation.ceiling import PerfectClassifier
from twostep.evaluation.classes import Alignment, align, as_one_class
from twostep.evaluation.coco import MAX_PER_CLASS, Matches, Scores, Truth, mean_ap
from twostep.evaluation.operating_point import OperatingPoint, judge
from twostep.pipeline import Pipeline
from twostep.pipeline.tally import Tally

RANKING = Selection(conf_thres=0.001, iou_thres=0.65, max_det=300, every_class=True)


class Photo(NamedTuple):
    name: str
    path: Path
    size: tuple[int, int]


@dataclass(frozen=True)
class Evaluation:
    """One pipeline's results. The lists have an item for each photo that could be read."""

    title: str
    pipeline: Pipeline
    dataset: str
    split: str
    names: Sequence[str]
    photos: list[Photo]
    ranked: list[Detections]
    matches: Matches
    scores: Scores
    operating: OperatingPoint
    ceiling: Scores | None
    ranking: Selection
    milliseconds: dict[str, float]
    failures: list[str]
    notes: list[str]


def evaluate(
    pipeline: Pipeline,
    dataset: Dataset,
    split: str = "val",
    *,
    title: str = "the model",
    ranking: Selection = RANKING,
    single_class: bool = False,
    progress: Progress = quietly,
) -> Evaluation:
    """mAP comes from `ranking`'s long list; the other figures from the pipeline's own thresholds."""
    alignment = as_one_class(pipeline) if single_class else align(pipeline, title, dataset.names)
    labelled = _labelled_photos(dataset, split)
    stage = pipeline.second_stage
    perfect = PerfectClassifier(stage.naming, alignment) if stage and not single_class else None

    photos, truths, detections, ranked, ideal, failures = [], [], [], [], [], []
    tally, unscored = Tally(), 0
    pipeline.describe(len(labelled))  # compiles the model, which is no part of an image's time
    start = perf_counter()
    results = progress(pipeline.stream((photo for photo, _ in labelled), ranking), title, len(labelled))
    for (photo, labels), result in zip(labelled, results, strict=True):
        if result.error:
            failures.append(result.error)
        if result.pixels is None:
            continue
        if result.error:  # a plugin failed on it, so its objects are missed
            result.ranked = result.proposals = result.detections
        tally.add_times(result.seconds)
        class_id = np.zeros_like(labels.class_id) if single_class else labels.class_id
        photos.append(Photo(photo.name, Path(str(photo.image)), (result.width, result.height)))
        truths.append(Truth(labels.in_pixels(result.width, result.height), class_id))
        detections.append(alignment.apply(result.detections))
        ranked.append(alignment.apply(result.ranked))
        unscored += len(result.detections) - len(detections[-1])
        if stage and perfect:
            named = perfect(result.proposals, ranked[-1], truths[-1])
            ideal.append(
                replace(ranking, agnostic=False).suppress(named) if stage.naming.overlapping else named
            )
    if not any(len(truth.xyxy) for truth in truths):
        raise TwostepError(f"none of the labelled images could be read; the first: {failures[0]}")
    total = round(1000 * (perf_counter() - start) / len(labelled), 2)

    count = len(alignment.names)
    limit = np.inf if pipeline.first_stage.tile else MAX_PER_CLASS  # a survey image holds more
    matches = Matches(truths, ranked, count, limit)
    return Evaluation(
        title=title,
        pipeline=pipeline,
        dataset=dataset.root.name,
        split=split,
        names=alignment.names,
        photos=photos,
        ranked=ranked,
        matches=matches,
        scores=matches.scores(),
        operating=judge(truths, detections, count),
        ceiling=mean_ap(truths, ideal, count, limit) if ideal else None,
        ranking=ranking,
        milliseconds=tally.stage_milliseconds() | {"total": total},
        failures=failures,
        notes=_notes(title, alignment, unscored, len(labelled) - len(photos), len(failures)),
    )


def _labelled_photos(dataset: Dataset, split: str) -> list[tuple[Input, Labels]]:
    pairs = dataset.labelled(split)
    photos = [(Input(sample.name, sample.image), labels) for sample, labels in pairs if sample.image]
    if not photos:
        raise TwostepError(f"{dataset.root}: the {split} split has labels but no images")
    return photos


def _notes(title: str, alignment: Alignment, unscored: int, unread: int, failed: int) -> list[str]:
    notes = [
        alignment.note,
        unscored and f"Boxes of {title} under names that the labels lack were not scored: {unscored:,}.",
        unread and f"Images that could not be read were left out: {unread:,}.",
        failed - unread and f"Images on which {title} failed count as having no boxes: {failed - unread:,}.",
    ]
    return [note for note in notes if note]
