"""How fast a pipeline runs on given photos, and in how much memory."""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from twostep.base.errors import TwostepError
from twostep.pipeline import Pipeline, Result
from twostep.pipeline.tally import Tally

PERCENTILES = (50, 95, 99)

_WARM_UP = 4


@dataclass(frozen=True)
class Speed:
    detector: str
    photos_per_second: float
    latency_ms: list[float]
    """One photo at a time, at each of PERCENTILES."""
    stage_ms: dict[str, float]
    """One photo at a time, so that the stages do not overlap."""
    boxes_per_photo: float
    peak_megabytes: float


def measure(weights: Path | None, settings: dict[str, Any], photos: list[Path], count: int) -> Speed:
    """Time `count` photos, going round `photos`, in a new process so that the peak memory is this run's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, weights, settings, list(islice(cycle(photos), count))).result()


def _measure(weights: Path | None, settings: dict[str, Any], photos: list[Path]) -> Speed:
    pipeline = Pipeline.load(weights, **settings)
    _count_boxes(pipeline, photos[:_WARM_UP])
    start = perf_counter()
    boxes = _count_boxes(pipeline, photos)
    seconds, peak = perf_counter() - start, _peak_megabytes()

    _count_boxes(pipeline, photos[:1])
    tally, latencies = Tally(), []
    for photo in photos:
        start = perf_counter()
        [result] = pipeline.stream([photo])
        latencies.append(1000 * (perf_counter() - start))
        tally.add_times(result.seconds)
    return Speed(
        detector=pipeline.describe(1),
        photos_per_second=len(photos) / seconds,
        latency_ms=np.percentile(latencies, PERCENTILES).tolist(),
        stage_ms=tally.stage_milliseconds(),
        boxes_per_photo=boxes / len(photos),
        peak_megabytes=peak,
    )


def _count_boxes(pipeline: Pipeline, photos: list[Path]) -> int:
    def boxes(result: Result) -> int:
        if result.error:  # a failure is quick, and would flatter the figures
            raise TwostepError(result.error)
        return len(result.detections)

    return sum(map(boxes, pipeline.stream(photos)))


def _peak_megabytes() -> float:
    if sys.platform == "win32":
        return float("nan")
    if sys.platform == "linux":  # where getrusage would report the parent's peak if that was higher
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
