"""Both stages joined, for one image or a stream of them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from twostep.base.detections import Detections
from twostep.base.errors import ImageError, TwostepError
from twostep.base.images import ImageLike
from twostep.base.inputs import Input
from twostep.base.parallel import ordered_map, usable_cores
from twostep.base.yamlfile import Unquoted
from twostep.config.locations import BUNDLED, locate_second_stage, second_stage_beside
from twostep.config.merging import read_merging
from twostep.config.references import require_all
from twostep.detectors.selection import Selection
from twostep.engines.runtime import Runtime
from twostep.pipeline.batches import batches
from twostep.pipeline.first_stage import FirstStage
from twostep.pipeline.result import Result
from twostep.pipeline.second_stage import SecondStage
from twostep.pipeline.sources import Source, as_inputs, frames_of, is_live
from twostep.pipeline.stages import Stages
from twostep.pipeline.track_votes import TrackVotes
from twostep.pipeline.tracker import Tracker

PathLike = str | os.PathLike[str]

_MAX_READERS = 8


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
        if not isinstance(first_stage, FirstStage):
            raise TypeError("to read a model, call Pipeline.load(weights)")
        self.runtime = runtime or Runtime()
        self.first_stage, self.second_stage = first_stage, second_stage
        self.selection = selection or Selection()
        self.names = second_stage.naming.names if second_stage else first_stage.names
        wanted = None if classes is None else _class_ids(classes, self.names)
        self._stages = Stages.join(first_stage, second_stage, self.selection, wanted)
        self.detector_names = self._stages.view.names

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
    ) -> Pipeline:
        """Load and check both stages. The keywords are the flags of `twostep detect`.

        `weights` is a model file or a folder written by `fit`; None is the bundled model. `second_stage`
        is a folder with `classes.yml` and `models.yml`. None uses the one beside the weights if there is
        one, True insists on one as `--two-step` does, and False runs the detector alone.
        """
        _require(Real, "a number", conf_thres=conf_thres, iou_thres=iou_thres)
        _require(Integral, "a whole number", max_det=max_det)
        _require(Integral | None, "a whole number", img_size=img_size, tile=tile, threads=threads)
        _require(Integral, "True or False", agnostic_nms=agnostic_nms, augment=augment)
        _require(str, "text", score=score, nms=nms, precision=precision, engine=engine)
        _require(str | None, "a plugin's name", detector=detector)
        _require(str | os.PathLike | None, "a path", weights=weights)
        _require(str | os.PathLike | bool | None, "a folder, True or False", second_stage=second_stage)
        selection = Selection(conf_thres, iou_thres, agnostic_nms, nms, max_det)
        runtime = Runtime.choose(device, precision, threads, engine)
        path = BUNDLED if weights is None else Path(weights).expanduser()
        first = FirstStage.load(path, detector, runtime, img_size, augment, tile)
        if (folder := _second_stage_folder(second_stage, path)) is None:
            return cls(first, None, selection, classes, runtime)
        merging = read_merging(folder, first.names, first.title)
        return cls(first, SecondStage(folder, merging, runtime, score), selection, classes, runtime)

    def __call__(self, image: ImageLike) -> Detections:
        """Detect in a path, a file's bytes, an RGB array or a PIL image. Raises `TwostepError` on failure."""
        name = Path(image).name if isinstance(image, str | os.PathLike) else "0"
        [result] = _one_by_one(self._stages, [Input(name, image)])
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
        stages = replace(
            self._stages,
            first=self._first_stage_for(1 if live else len(opening)),
            selections=[self.selection, ranking] if ranking else [self.selection],
        )
        # A live frame must not wait in a queue, and one image needs no threads.
        schedule = _one_by_one if live or len(opening) < 2 else _overlapped
        results = schedule(stages, chain(opening, inputs), classify=not track)
        return _tracked(replace(stages, selections=[self.selection]), results) if track else results

    def describe(self, images: int) -> str:
        """The input size, engine and precision that a stream of this many images runs with."""
        return self._first_stage_for(images).description

    def _first_stage_for(self, images: int) -> FirstStage:
        # Huge images go one at a time, on every core, so that few are in memory at once.
        return self.first_stage.for_stream() if images > 1 and not self.first_stage.tile else self.first_stage


def _require(kind: Any, described: str, **settings: object) -> None:
    for name, value in settings.items():
        if not isinstance(value, kind):
            raise TwostepError(f"{name} must be {described}, not {value!r:.80}")


def _one_by_one(stages: Stages, inputs: Iterable[Input], classify: bool = True) -> Iterator[Result]:
    for source in inputs:
        if stages.stay_on_device:
            yield from stages.run_on_device([stages.read(source)], classify)
        else:
            yield from stages.classify([stages.detect(source)]) if classify else [stages.detect(source)]


def _overlapped(stages: Stages, inputs: Iterable[Input], classify: bool) -> Iterator[Result]:
    """Reading, detecting and classifying go on at once, on different images."""
    if stages.stay_on_device:
        results = ordered_map(stages.read, inputs, min(usable_cores(), _MAX_READERS), Result.pixel_bytes)
        # On the caller's thread, since cuDNN would plan every convolution anew for a new one.
        return (result for batch in batches(results) for result in stages.run_on_device(batch, classify))
    # A spare thread reads while the others detect.
    results = ordered_map(stages.detect, inputs, stages.first.workers + 1, Result.pixel_bytes)
    if stages.second is None or not classify:
        return results
    return chain.from_iterable(ordered_map(stages.classify, batches(results), 1))


def _tracked(stages: Stages, results: Iterable[Result]) -> Iterator[Result]:
    for _, same_input in groupby(results, key=lambda result: result.image):
        tracker, votes = Tracker(), TrackVotes()
        for result in same_input:
            answers = None
            if result.moment and result.pixels is not None:
                result.detections = tracker.update(result.detections)
                answers = votes.next_frame(result.pixels, result.detections, tracker.alive)
            yield from stages.classify([result], answers)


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
