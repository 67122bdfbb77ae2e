"""The clock of a `fit`: which steps are done, what they took, and how much work still fits."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic

from twostep.base.dataset import Dataset, Sample
from twostep.base.errors import blaming
from twostep.base.files import read_text, write_file
from twostep.evaluation.run import RANKING
from twostep.pipeline import Pipeline
from twostep.training.sampling import at_most

QUICK_RANKING = replace(RANKING, conf_thres=0.01, max_det=100)
"""The long tail that `twostep test` ranks adds little mAP, and classifying it would take most of the time."""

_TRIAL_IMAGES = 6
_LEAST_IMAGES = 16


class Budget:
    """Only finished steps are on record; an interrupted trainer keeps its own time."""

    def __init__(self, minutes: float, record: Path, started: float) -> None:
        self.total, self._record, self._since = minutes * 60, record, started
        with blaming(record, "cannot read it"):
            self._spent: dict[str, float] = json.loads(read_text(record)) if record.is_file() else {}

    @property
    def left(self) -> float:
        """Seconds."""
        return self.total - sum(self._spent.values()) - (monotonic() - self._since)

    def once(self, name: str, step: Callable[[], object]) -> None:
        """Run a step, unless an earlier run has finished it."""
        if name not in self._spent:
            step()
            self._spent[name], self._since = round(monotonic() - self._since, 1), monotonic()
            write_file(self._record, json.dumps(self._spent, indent=2) + "\n")


@dataclass(frozen=True)
class Portion(Dataset):
    """A dataset with some splits thinned evenly."""

    limits: Mapping[str, int] = field(default_factory=dict)

    def samples(self, split: str) -> list[Sample]:
        every = super().samples(split)
        return at_most(self.limits.get(split, len(every)), every)


def affordable(dataset: Dataset, seconds: Mapping[str, float], seconds_an_image: float) -> Portion:
    """As much of each split as can be gone through in its seconds."""
    limits = {split: max(int(time / seconds_an_image), _LEAST_IMAGES) for split, time in seconds.items()}
    return Portion(**vars(dataset), limits=limits)


def time_an_image(pipeline: Pipeline, dataset: Dataset, ranked: bool = False) -> float:
    images = [sample.image for sample in at_most(_TRIAL_IMAGES, dataset.samples("val")) if sample.image]
    for trial in (images[:2], images):  # the first pays for compiling
        start = monotonic()
        list(pipeline.stream(trial, QUICK_RANKING if ranked else None))
    return (monotonic() - start) / len(images)
