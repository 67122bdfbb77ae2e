"""What each stage does to results. `Pipeline` decides when, and on which thread."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Self

import numpy as np

from twostep.base.boxes import clip
from twostep.base.detections import Detections
from twostep.base.errors import ImageError, PluginError, blaming
from twostep.base.images import Pixels
from twostep.base.inputs import Input
from twostep.detectors import Candidates, Frame
from twostep.detectors.selection import ClassView, Selection
from twostep.pipeline.answers import Answers
from twostep.pipeline.first_stage import FirstStage
from twostep.pipeline.result import Result
from twostep.pipeline.second_stage import SecondStage


@dataclass(frozen=True)
class Stages:
    first: FirstStage
    second: SecondStage | None
    selections: Sequence[Selection]
    """The one for `Result.detections` and, when ranking for mAP, another for `Result.ranked`."""
    view: ClassView
    wanted: Sequence[int] | None
    """The final classes to report."""

    @classmethod
    def join(
        cls, first: FirstStage, second: SecondStage | None, selection: Selection, wanted: Sequence[int] | None
    ) -> Self:
        if second is None:
            return cls(first, None, [selection], ClassView(first.names, wanted=wanted), wanted)
        return cls(
            first, second, [selection], ClassView(second.merging.merged_names, second.merging.folding), wanted
        )

    @property
    def stay_on_device(self) -> bool:
        """Whether `run_on_device` can take the place of `detect` and `classify`."""
        return self.first.batched is not None and all(one.nms == "iou" for one in self.selections)

    def read(self, source: Input) -> Result:
        result = Result(source.name, Detections.empty(self.view.names), moment=source.moment)
        try:
            with result.timing("read"):
                result.pixels = source.read()
            result.height, result.width = result.pixels.shape[:2]
        except ImageError as error:
            result.fail(str(error))
        return result

    def detect(self, source: Input) -> Result:
        result = self.read(source)
        if (pixels := result.pixels) is None:
            return result
        try:
            with result.timing("detect"):
                candidates = self.first.detect(
                    Frame(source.name, pixels), self.view.least_score(self.selections)
                )
                _store(result, [self._select(candidates, one, pixels) for one in self.selections], pixels)
        except ImageError as error:
            result.fail(str(error))
        return result

    def run_on_device(self, batch: list[Result], classify: bool = True) -> list[Result]:
        """Both stages for images that have been read, from one copy of them on the torch device."""
        readable, images = _readable(batch)
        if not readable or (detector := self.first.batched) is None:
            return batch
        start = perf_counter()
        with blaming(self.first.title, f"the detector failed on {readable[0].image}", PluginError):
            uploaded = detector.upload(images)
            columns = detector.detect(images, uploaded, self.selections, self.view)
        for result, pixels, *found in zip(readable, images, *columns, strict=True):
            _store(result, found, pixels)
        _share_time(readable, "detect", start)
        return self.classify(batch, Answers(images, uploaded)) if classify else batch

    def classify(self, batch: list[Result], answers: Answers | None = None) -> list[Result]:
        readable, images = _readable(batch)
        if self.second is None or not readable:
            return batch
        start, answers = perf_counter(), answers or Answers(images)
        for column, selection in zip(("detections", "ranked"), self.selections, strict=False):
            found = [getattr(result, column) for result in readable]
            classified = self.second.classify(found, answers, selection.every_class)
            for result, pixels, named in zip(readable, images, classified, strict=True):
                limits = self.first.with_room_for_tiles(selection, pixels)
                # Boxes that NMS kept apart as two merged classes may now be one object in one class.
                named = limits.suppress(named) if self.second.naming.overlapping else named[: limits.max_det]
                setattr(result, column, _only(self.wanted, named))
        _share_time(readable, "classify", start)
        for number, failure in answers.failures.items():
            readable[number].fail(f"{readable[number].image}: {failure}")
        return batch

    def _select(self, candidates: Candidates, selection: Selection, pixels: Pixels) -> Detections:
        selection, folding = self.first.with_room_for_tiles(selection, pixels), self.view.folding
        if folding is not None:
            candidates = candidates._replace(scores=np.minimum(candidates.scores @ folding, 1))
        found = _only(self.view.wanted, selection.above_threshold(candidates, self.view.names))
        is_final = self.first.suppressed and folding is None and not selection.agnostic
        return found[: selection.max_det] if is_final else selection.suppress(found)


def _store(result: Result, found: Iterable[Detections], pixels: Pixels) -> None:
    height, width = pixels.shape[:2]
    result.detections, *ranked = (replace(one, xyxy=clip(one.xyxy, width, height)) for one in found)
    if ranked:
        result.ranked = result.proposals = ranked[0]


def _readable(batch: list[Result]) -> tuple[list[Result], list[Pixels]]:
    pairs = [(result, result.pixels) for result in batch if result.pixels is not None and not result.error]
    return [result for result, _ in pairs], [pixels for _, pixels in pairs]


def _share_time(results: list[Result], stage: str, start: float) -> None:
    seconds = (perf_counter() - start) / len(results)
    for result in results:
        result.seconds[stage] = seconds


def _only(wanted: Sequence[int] | None, found: Detections) -> Detections:
    return found if wanted is None else found[np.isin(found.class_id, wanted)]
