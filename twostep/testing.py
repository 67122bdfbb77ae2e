"""The conformance suite for plugins. `twostep plugins check` runs it, and so can a plugin's own tests."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from twostep.base.errors import ImageError, PluginError, TwostepError
from twostep.base.images import Pixels
from twostep.detectors import Candidates, Frame
from twostep.pipeline.classifier import DEFAULT_INPUT_SIZE, Classifier
from twostep.pipeline.first_stage import FirstStage

_TOLERANCE = 0.02  # half precision rounds differently from one batch size to the next
_LOW_THRESHOLD = 0.01


class Check(NamedTuple):
    requirement: str
    problem: str | None


def assert_classifier(plugin: Any, logits: bool = False) -> None:
    """Raise `AssertionError` with each requirement that this classifier object breaks."""
    _assert_all(check_classifier(plugin, logits))


def assert_detector(plugin: Any) -> None:
    """Raise `AssertionError` with each requirement that this detector object breaks."""
    _assert_all(check_detector(plugin))


def check_classifier(plugin: Any, logits: bool = False) -> Iterator[Check]:
    return _run(
        "has predict(crops), and any labels, input_size and crop are usable",
        lambda: _ClassifierSuite(Classifier(plugin, "the plugin", logits)),
    )


def check_detector(plugin: Any) -> Iterator[Check]:
    return _run(
        "has names and detect(frame, threshold)", lambda: _DetectorSuite(FirstStage(plugin, "the plugin"))
    )


class _ClassifierSuite:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._size = classifier, classifier.input_size or DEFAULT_INPUT_SIZE
        self._crops = _pictures(5, *self._size)
        self.requirements: dict[str, Callable[[], object]] = {
            "gives a row of probabilities for each of 1, 2 and 33 crops": self._takes_any_batch,
            "has a label for each output": partial(classifier.output_labels, self._size),
            "answers for all-black and all-white crops": self._takes_flat_crops,
            "leaves the crops unchanged": self._keeps_crops,
            "answers the same way twice, from any thread": self._repeats,
            "answers for each crop as it would for that crop alone": self._ignores_neighbours,
        }

    def _predict(self, crops: Pixels) -> np.ndarray:
        return self._classifier.predict(crops.copy())

    def _takes_any_batch(self) -> None:
        for count in (1, 2, 33):
            self._predict(_pictures(count, *self._size))

    def _takes_flat_crops(self) -> None:
        for value in (0, 255):
            self._predict(np.full_like(self._crops[:1], value))

    def _keeps_crops(self) -> None:
        self._classifier.predict(given := self._crops.copy())
        _require(np.array_equal(given, self._crops), "predict wrote to its input")

    def _repeats(self) -> None:
        _require_close(self._predict(self._crops), _on_another_thread(partial(self._predict, self._crops)))

    def _ignores_neighbours(self) -> None:
        alone = np.concatenate([self._predict(crop[None]) for crop in self._crops])
        _require_close(self._predict(self._crops), alone)


class _DetectorSuite:
    def __init__(self, stage: FirstStage) -> None:
        self._stage, self._pixels = stage, _pictures(1, 320, 240)[0]
        _require(bool(stage.names), "its names are empty")
        self.requirements: dict[str, Callable[[], object]] = {
            "gives boxes and scores from 0 to 1 for wide, tall and one-pixel images": self._takes_any_image,
            "leaves the image unchanged": self._keeps_pixels,
            "answers the same way twice, from any thread": self._repeats,
            "keeps every box that scores above the threshold": self._honours_threshold,
        }

    def _detect(self, pixels: Pixels, threshold: float = _LOW_THRESHOLD) -> Candidates:
        try:
            return self._stage.detect_whole(Frame("trial.png", pixels), threshold)
        except ImageError:  # the contract's way to turn down one image
            return Candidates(np.empty((0, 4)), np.empty((0, len(self._stage.names))))

    def _takes_any_image(self) -> None:
        for size in ((333, 100), (100, 333), (1, 1)):
            xyxy, scores = self._detect(_pictures(1, *size)[0])
            _require(bool(np.isfinite(xyxy).all()), "a box is infinite")
            _require(bool(((scores >= 0) & (scores <= 1)).all()), "a score is not from 0 to 1")

    def _keeps_pixels(self) -> None:
        self._detect(given := self._pixels.copy())
        _require(np.array_equal(given, self._pixels), "detect wrote to its input")

    def _repeats(self) -> None:
        first, second = (
            self._detect(self._pixels.copy()),
            _on_another_thread(partial(self._detect, self._pixels.copy())),
        )
        _require_close(np.hstack(first), np.hstack(second))

    def _honours_threshold(self) -> None:
        best = self._detect(self._pixels.copy()).scores.max(axis=1)
        threshold = float(np.median(best)) if len(best) else 0.5
        kept = self._detect(self._pixels.copy(), threshold).scores.max(axis=1)
        clearly_above = threshold + 1e-4
        lost = int((best > clearly_above).sum() - (kept > clearly_above).sum())
        _require(lost <= 0, f"at a threshold of {threshold:.2f} it lost {lost} boxes that score above it")


def _run(requirement: str, make_suite: Callable[[], _ClassifierSuite | _DetectorSuite]) -> Iterator[Check]:
    try:
        suite = make_suite()
    except TwostepError as error:
        yield Check(requirement, str(error))
        return
    yield Check(requirement, None)
    for promise, check in suite.requirements.items():
        try:
            check()
        except TwostepError as error:
            yield Check(promise, str(error))
        else:
            yield Check(promise, None)


def _assert_all(checks: Iterable[Check]) -> None:
    if problems := [f"{requirement}: {problem}" for requirement, problem in checks if problem]:
        raise AssertionError("\n".join(["The plugin breaks its contract.", *problems]))


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise PluginError(problem)


def _require_close(first: np.ndarray, second: np.ndarray) -> None:
    _require(first.shape == second.shape, f"the answers have shapes {first.shape} and {second.shape}")
    gap = np.abs(first - second).max(initial=0)
    _require(gap <= _TOLERANCE, f"the answers differ by {gap:.3g}")


def _on_another_thread(call: Callable[[], Any]) -> Any:
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def _pictures(count: int, width: int, height: int) -> Pixels:
    """Noise, each picture of its own colour and brightness, so that a classifier tells them apart."""
    random = np.random.default_rng(0)
    tints = random.uniform(0, 200, (count, 1, 1, 3)).astype(np.uint8)
    return tints + random.integers(0, 56, (count, height, width, 3), np.uint8)
