"""What the tools take: a dataset read row by row, and classes by name or id."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from twostep.base.dataset import Dataset, Sample, no_labels
from twostep.base.errors import TwostepError, suggestion
from twostep.base.labels import Row, read_rows
from twostep.base.progress import Progress, quietly

type Location = str | os.PathLike[str]
type Data = Location | Dataset


class Entry(NamedTuple):
    """An image with its label rows as they were written."""

    split: str
    sample: Sample
    rows: list[Row]

    @property
    def stem(self) -> str:
        return self.sample.name.rpartition(".")[0]

    def renamed(self, name: str) -> Entry:
        return self._replace(sample=replace(self.sample, name=name))


def every_split(dataset: Dataset) -> tuple[str, ...]:
    """All splits. One that is named but not found is an error here, as the result would silently lack it."""
    for problem in dataset.missing.values():
        raise TwostepError(f"{problem}; correct or remove that line")
    return dataset.splits


def read_entries(dataset: Dataset, progress: Progress = quietly) -> Iterator[Entry]:
    for split in every_split(dataset):
        samples, has_labels = dataset.samples(split), False
        shown = iter(progress(samples, f"Reading {split}", len(samples)))
        # Reading a run of files and then writing it is quicker than taking turns.
        while run := [
            Entry(split, one, read_rows(one.label, len(dataset.names))) for one in islice(shown, 128)
        ]:
            has_labels = has_labels or any(entry.rows for entry in run)
            yield from run
        if not has_labels:
            raise no_labels(split, samples[0])


def image_of(sample: Sample) -> Path:
    if sample.image is None:
        raise TwostepError(f"{sample.label}: this needs the images, and the dataset has only labels")
    return sample.image


def class_id(wanted: str | int, names: Sequence[str]) -> int:
    """A class by its name or, failing that, by its id."""
    if wanted in names:
        return names.index(wanted)
    if str(wanted) in map(str, range(len(names))):
        return int(wanted)
    raise TwostepError(f"unknown class '{wanted}'; {suggestion(str(wanted), names)}")


def class_ids(wanted: Iterable[str | int] | None, names: Sequence[str]) -> list[int]:
    """The chosen classes in the dataset's order, or all of them."""
    return list(range(len(names))) if wanted is None else sorted({class_id(one, names) for one in wanted})


def require(holds: bool, rule: str) -> None:
    if not holds:
        raise TwostepError(rule)
