"""Both stages joined, for one image or a stream of them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from time import perf_counter

import numpy as np

from twostep.base.boxes import clip
from twostep.base.detections import Detections
from twostep.base.errors import ImageError, TwostepError
from twostep.base.images import ImageLike, Pixels
from twostep.base.inputs import Input
from twostep.base.parallel import ordered_map
from twostep.base.yamlfile import Unquoted
from twostep.config.locations import BUNDLED, locate_second_stage, second_stage_beside
from twostep.config.merging import read_merging
from twostep.config.references import require_all
from twostep.detectors import Candidates, Frame
from twostep.detectors.selection import Selection
from twostep.engines.runtime import Runtime
from twostep.pipeline.answers import Answers
from twostep.pipeline.batches import batches
from twostep.pipeline.first_stage import FirstStage
from twostep.pipeline.result import Result
from twostep.pipeline.second_stage import SecondStage
from twostep.pipeline.sources import Source, as_inputs, frames_of, is_live
from twostep.pipeline.track_votes import TrackVotes
from twostep.pipeline.tracker import Tracker

PathLike = str | os.PathLike[str]


class Pipeline:
    """A detector and an optional second stage. One pipeline may be called from several threads."""

    def __init__(
        self,
        first_stage: FirstStage,
        second_stage: SecondStage | None = None,
        selection: Selection | None = None,
        classes: Iterable[int | str] | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        self.runtime = runtime or Runtime()
        self.first_stage, self.second_stage = first_stage, second_stage
        self.selection = selection or Selection()
        self.names = second_stage.naming.names if second_stage else first_stage.names
        self.detector_names = second_stage.merging.merged_names if second_stage else first_stage.names
        self._folding = second_stage.merging.folding if second_stage else None
        # Scores that are each under the threshold may pass it once they are summed.
        self._largest_group = 1 if self._folding is None else int(self._folding.sum(axis=0).max())
        self._wanted = None if classes is None else _class_ids(classes, self.names)

    @classmethod
    def load(
        cls,
        weights: PathLike | None = None,
        second_stage: PathLike | bool | None = None,
        *,
        img_size: int | None = None,
        conf_thres: float = 0.25,
        iou_thres: float = 0.45,
        score: str = "product",
        classes: Iterable[int | str] | None = None,
        agnostic_nms: bool = False,
        nms: str = "iou",
        max_det: int = 1000,
        augment: bool = False,
        tile: int | None = None,
        device: str | int = "cpu",
        precision: str = "auto",
        engine: str = "auto",
        threads: int | None = None,
        detector: str | None = None,
    ) -> "Pipeline":
        """Load and check both stages. The keywords are the flags of `twostep detect`.

        `weights` is a model file or a folder written by `fit`; None is the bundled model. `second_stage`
        is a folder with `classes.yml` and `models.yml`. None uses the one beside the weights if there is
        one, True insists on one as `--two-step` does, and False runs the detector alone.
        """
        selection = Selection(conf_thres, iou_thres, agnostic_nms, nms, max_det)
        runtime = Runtime.choose(device, precision, threads, engine)
        path = BUNDLED if weights is None else Path(weights).expanduser()
        first = FirstStage.load(path, detector, runtime, img_size, augment, tile)
        if (folder := _second_stage_folder(second_stage, path)) is None:
            return cls(first, None, selection, classes, runtime)
        merging = read_merging(folder, first.names, first.title)
        return cls(first, SecondStage(folder, merging, runtime, score), selection, classes, runtime)

    def __call__(self, image: ImageLike) -> Detections:
        """Detect in one path, RGB array or PIL image. Raises `TwostepError` if that fails."""
        name = Path(image).name if isinstance(image, str | os.PathLike) else "0"
        [result] = self._classify([self._detect(Input(name, image), self.first_stage)])
        if result.error:
            raise ImageError(result.error)
        return result.detections

    def stream(
        self, source: Source, ranking: Selection | None = None, *, track: bool = False, vid_stride: int = 1
    ) -> Iterator[Result]:
        """A `Result` for each image and video frame of anything that `--source` takes, or of an iterable.

        Results come in order; an input that fails has `error` set. With `track`, the arrays of an
        iterable count as one video. With `ranking`, results also hold the longer lists that mAP needs.
        """
        inputs = frames_of(as_inputs(source, as_video=track), vid_stride)
        opening = list(islice(inputs, 2))
        live = any(map(is_live, opening))
        first = self._first_stage_for(1 if live else len(opening))
        detect, inputs = partial(self._detect, first=first, ranking=ranking), chain(opening, inputs)
        # A live frame must not wait in a queue. Otherwise a spare thread reads while the others detect.
        workers = first.workers + 1
        results = map(detect, inputs) if live else ordered_map(detect, inputs, workers, Result.pixel_bytes)
        if track:
            return self._track(results)
        if live or self.second_stage is None:
            return (self._classify([result], ranking)[0] for result in results)
        return chain.from_iterable(ordered_map(partial(self._classify, ranking=ranking), batches(results), 1))

    def describe(self, images: int) -> str:
        """The input size, engine and precision that a stream of this many images runs with."""
        return self._first_stage_for(images).description

    def _first_stage_for(self, images: int) -> FirstStage:
        # Huge images go one at a time, on every core, so that few are in memory at once.
        return self.first_stage.for_stream() if images > 1 and not self.first_stage.tile else self.first_stage

    def _detect(self, source: Input, first: FirstStage, ranking: Selection | None = None) -> Result:
        result = Result(source.name, Detections.empty(self.detector_names), moment=source.moment)
        try:
            with result.timing("read"):
                pixels = result.pixels = source.read()
            result.height, result.width = pixels.shape[:2]
            with result.timing("detect"):
                threshold = min(self.selection.conf_thres, (ranking or self.selection).conf_thres)
                candidates = first.detect(Frame(source.name, pixels), threshold / self._largest_group)
                result.detections = self._select(candidates, self.selection, pixels)
                if ranking:
                    result.ranked = result.proposals = self._select(candidates, ranking, pixels)
        except ImageError as error:
            result.fail(str(error))
        return result

    def _select(self, candidates: Candidates, selection: Selection, pixels: Pixels) -> Detections:
        selection = self.first_stage.with_room_for_tiles(selection, pixels)
        if self._folding is not None:
            candidates = candidates._replace(scores=np.minimum(candidates.scores @ self._folding, 1))
        found = selection.above_threshold(candidates, self.detector_names)
        if self.second_stage is None:
            found = self._only_wanted(found)
        is_final = self.first_stage.suppressed and self._folding is None and not selection.agnostic
        found = found[: selection.max_det] if is_final else selection.suppress(found)
        return replace(found, xyxy=clip(found.xyxy, pixels.shape[1], pixels.shape[0]))

    def _classify(
        self, batch: list[Result], ranking: Selection | None = None, answers: Answers | None = None
    ) -> list[Result]:
        readable = [
            (result, result.pixels) for result in batch if result.pixels is not None and not result.error
        ]
        if self.second_stage is None or not readable:
            return batch
        start, stage = perf_counter(), self.second_stage
        answers = answers or Answers([pixels for _, pixels in readable])
        for column, selection in (("detections", self.selection), ("ranked", ranking)):
            if selection is None:
                continue
            found = [getattr(result, column) for result, _ in readable]
            for (result, pixels), named in zip(
                readable, stage.classify(found, answers, selection.every_class), strict=True
            ):
                limits = self.first_stage.with_room_for_tiles(selection, pixels)
                # Boxes that NMS kept apart as two merged classes may now be one object in one class.
                named = limits.suppress(named) if stage.naming.overlapping else named[: limits.max_det]
                setattr(result, column, self._only_wanted(named))
        for number, (result, _) in enumerate(readable):
            result.seconds["classify"] = (perf_counter() - start) / len(readable)
            if number in answers.failures:
                result.fail(f"{result.image}: {answers.failures[number]}")
        return batch

    def _track(self, results: Iterable[Result]) -> Iterator[Result]:
        for _, same_input in groupby(results, key=lambda result: result.image):
            tracker, votes = Tracker(), TrackVotes()
            for result in same_input:
                answers = None
                if result.moment and result.pixels is not None:
                    result.detections = tracker.update(result.detections)
                    answers = votes.next_frame(result.pixels, result.detections, tracker.alive)
                yield from self._classify([result], answers=answers)

    def _only_wanted(self, found: Detections) -> Detections:
        return found if self._wanted is None else found[np.isin(found.class_id, self._wanted)]


def _second_stage_folder(choice: PathLike | bool | None, weights: Path) -> Path | None:
    if choice is None:
        return second_stage_beside(weights)
    if isinstance(choice, bool):
        return locate_second_stage(weights) if choice else None
    if not (folder := Path(choice).expanduser()).is_dir():
        raise TwostepError(f"{folder}: expected the folder that holds classes.yml and models.yml")
    return folder


def _class_ids(classes: Iterable[int | str], names: Sequence[str]) -> list[int]:
    classes = [classes] if isinstance(classes, str | int) else classes
    return [index for wanted in classes for index in require_all(Unquoted(wanted), names, "classes", "class")]
