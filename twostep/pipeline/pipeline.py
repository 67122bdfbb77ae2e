"""Both stages joined, for one image or a stream of them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from time import perf_counter

import numpy as np

from twostep.base.boxes import clip
from twostep.base.detections import Detections
from twostep.base.errors import ImageError, TwostepError
from twostep.base.images import ImageLike, as_pixels
from twostep.base.parallel import ordered_map
from twostep.base.yamlfile import Unquoted
from twostep.config.locations import BUNDLED, locate_second_stage, second_stage_beside
from twostep.config.merging import read_merging
from twostep.config.references import require_all
from twostep.detectors import Candidates, Frame
from twostep.detectors.selection import Selection
from twostep.engines.runtime import Runtime
from twostep.pipeline.answers import Answers
from twostep.pipeline.first_stage import FirstStage
from twostep.pipeline.result import Result
from twostep.pipeline.second_stage import SecondStage
from twostep.pipeline.sources import Input, Source, as_inputs

PathLike = str | os.PathLike[str]

# A batch for the second stage closes at the first of these, which bounds its memory and its delay.
_BATCH_IMAGES = 16
_BATCH_BOXES = 128
_BATCH_PIXELS = 8_000_000


class Pipeline:
    """A detector and an optional second stage. One pipeline may be called from several threads."""

    def __init__(
        self,
        first_stage: FirstStage,
        second_stage: SecondStage | None = None,
        selection: Selection | None = None,
        classes: Iterable[int | str] | None = None,
    ) -> None:
        self.first_stage, self.second_stage = first_stage, second_stage
        self.selection = selection or Selection()
        self.names = second_stage.naming.names if second_stage else first_stage.names
        self.detector_names = second_stage.merging.merged_names if second_stage else first_stage.names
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
        first = FirstStage.load(path, detector, runtime, img_size, augment)
        if (folder := _second_stage_folder(second_stage, path)) is None:
            return cls(first, None, selection, classes)
        merging = read_merging(folder, first.names, first.title)
        return cls(first, SecondStage(folder, merging, runtime, score), selection, classes)

    def __call__(self, image: ImageLike) -> Detections:
        """Detect in one path, RGB array or PIL image. Raises `TwostepError` if it cannot be read."""
        name = Path(image).name if isinstance(image, str | os.PathLike) else "0"
        result = self._detect(Input(name, image), self.first_stage, None)
        if result.error:
            raise ImageError(result.error)
        return self._classify([result], None)[0].detections

    def stream(self, source: Source, ranking: Selection | None = None) -> Iterator[Result]:
        """A `Result` for each image of a file, folder, glob, list file or iterable, in order.

        An unreadable image gives a result with `error` set. With `ranking`, each result also holds the
        longer list that mAP is computed from.
        """
        inputs = as_inputs(source)
        opening = list(islice(inputs, 2))
        first = self._first_stage_for(len(opening))
        # The spare thread reads the next image while the others are in the detector.
        detect = partial(self._detect, first=first, ranking=ranking)
        results = ordered_map(detect, chain(opening, inputs), first.workers + 1)
        if self.second_stage is None:
            return results
        return chain.from_iterable(
            ordered_map(partial(self._classify, ranking=ranking), _batches(results), 1)
        )

    def describe(self, images: int) -> str:
        """The input size, engine and precision that a stream of this many images runs with."""
        return self._first_stage_for(images).description

    def _first_stage_for(self, images: int) -> FirstStage:
        return self.first_stage.for_stream() if images > 1 else self.first_stage

    def _detect(self, source: Input, first: FirstStage, ranking: Selection | None) -> Result:
        result = Result(source.name, Detections.empty(self.detector_names))
        try:
            with result.timing("read"):
                pixels = result.pixels = as_pixels(source.image)
            result.height, result.width = pixels.shape[:2]
            with result.timing("detect"):
                threshold = min(self.selection.conf_thres, (ranking or self.selection).conf_thres)
                candidates = first.detect(Frame(source.name, pixels), threshold)
                result.detections = self._select(candidates, self.selection, result.width, result.height)
                if ranking:
                    result.ranked = result.proposals = self._select(
                        candidates, ranking, result.width, result.height
                    )
        except ImageError as error:
            result.error = str(error)
        return result

    def _select(self, candidates: Candidates, selection: Selection, width: int, height: int) -> Detections:
        folding = self.second_stage.merging.folding if self.second_stage else None
        if folding is not None:
            candidates = candidates._replace(scores=np.minimum(candidates.scores @ folding, 1))
        found = selection.above_threshold(candidates, self.detector_names)
        if self.second_stage is None:
            found = self._only_wanted(found)
        is_final = self.first_stage.suppressed and folding is None and not selection.agnostic
        found = found[: selection.max_det] if is_final else selection.suppress(found)
        return replace(found, xyxy=clip(found.xyxy, width, height))

    def _classify(self, batch: list[Result], ranking: Selection | None) -> list[Result]:
        readable = [result for result in batch if result.pixels is not None]
        if self.second_stage is None or not readable:
            return batch
        start, stage = perf_counter(), self.second_stage
        answers = Answers([result.pixels for result in readable if result.pixels is not None])
        for column, selection in (("detections", self.selection), ("ranked", ranking)):
            if selection is None:
                continue
            found = [getattr(result, column) for result in readable]
            for result, named in zip(
                readable, stage.classify(found, answers, selection.every_class), strict=True
            ):
                # Boxes that NMS kept apart as two merged classes may now be one object in one class.
                named = selection.suppress(named) if stage.naming.overlapping else named[: selection.max_det]
                setattr(result, column, self._only_wanted(named))
        for result in readable:
            result.seconds["classify"] = (perf_counter() - start) / len(readable)
        return batch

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
    return [index for wanted in classes for index in require_all(Unquoted(wanted), names, "classes", "class")]


def _batches(results: Iterable[Result]) -> Iterator[list[Result]]:
    batch: list[Result] = []
    boxes = pixels = 0
    for result in results:
        batch.append(result)
        boxes += len(result.ranked or result.detections)
        pixels += (result.width or 0) * (result.height or 0)
        if len(batch) >= _BATCH_IMAGES or boxes >= _BATCH_BOXES or pixels >= _BATCH_PIXELS:
            yield batch
            batch, boxes, pixels = [], 0, 0
    if batch:
        yield batch
