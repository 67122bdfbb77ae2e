"""Finding what is wrong with a dataset before a model learns it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from twostep.base.boxes import area, iou
from twostep.base.dataset import Dataset, Sample, no_labels
from twostep.base.errors import ImageError, TwostepError, listing
from twostep.base.labels import Labels, read_rows
from twostep.base.progress import Progress, quietly
from twostep_datasets.inputs import Data, Entry, require
from twostep_datasets.lookalikes import connected, same_photos, thumbnails

_BLOCK = 256  # boxes compared with all the others at a time


class Finding(NamedTuple):
    """A fault, or with `harmless` something to know. The message starts with the file."""

    kind: str
    message: str
    harmless: bool = False


def check(data: Data, *, iou_thres: float = 0.9, progress: Progress = quietly) -> list[Finding]:
    """Read every label and image. Two boxes that overlap by `iou_thres` are taken for one object."""
    require(0 < iou_thres <= 1, f"the IoU threshold must be above 0 and at most 1, not {iou_thres:g}")
    dataset = Dataset.load(data)
    findings = [Finding("missing split", problem) for problem in dataset.missing.values()]
    findings += [Finding("empty split", problem, harmless=True) for problem in dataset.unfilled.values()]
    entries: list[Entry] = []
    for split in dataset.splits:
        try:
            samples = dataset.samples(split)
        except TwostepError as error:
            findings.append(Finding("missing split", str(error)))
            continue
        found = []
        for sample in progress(samples, f"Checking {split}", len(samples)):
            try:
                found.append(Entry(split, sample, read_rows(sample.label, len(dataset.names))))
            except TwostepError as error:
                findings.append(Finding("broken labels", str(error)))
                found.append(Entry(split, sample, []))
            findings += _box_findings(found[-1], dataset.names, iou_thres)
        findings += _coverage_findings(found, dataset)
        entries += found
    findings += _file_findings([entry.sample for entry in entries], dataset)
    findings += _image_findings([entry for entry in entries if entry.sample.image], progress)
    return findings


def _box_findings(entry: Entry, names: Sequence[str], iou_thres: float) -> Iterator[Finding]:
    rows, path = entry.rows, entry.sample.label
    labels = Labels.from_rows(rows)
    if labels.clipped:
        yield Finding("clipped box", f"{path}: {labels.clipped} of its boxes reach outside the image", True)
    for box in np.flatnonzero(area(labels.xyxy) == 0):
        yield Finding("empty box", f"{path}, line {rows[box].line}: the box has no area")
    for start in range(1, len(rows), _BLOCK):
        with_earlier = np.tril(iou(labels.xyxy[start : start + _BLOCK], labels.xyxy), start - 1)
        for box in np.flatnonzero(with_earlier.max(axis=1) >= iou_thres):
            first, second = rows[with_earlier[box].argmax()], rows[start + box]
            where = f"{path}, lines {first.line} and {second.line}"
            name, other = names[first.class_id], names[second.class_id]
            if name == other:
                yield Finding("repeated box", f"{where}: one '{name}' is labelled twice")
            else:
                yield Finding("two classes", f"{where}: one object is labelled '{name}' and '{other}'")


def _coverage_findings(entries: list[Entry], dataset: Dataset) -> Iterator[Finding]:
    split, first, _ = entries[0]
    seen = {row.class_id for entry in entries for row in entry.rows}
    if not seen:
        yield Finding("no labels", str(no_labels(split, first)))
    elif absent := [name for index, name in enumerate(dataset.names) if index not in seen]:
        yield Finding("absent class", f"{dataset.root}: the {split} split has no {listing(absent)}", True)


def _file_findings(samples: list[Sample], dataset: Dataset) -> Iterator[Finding]:
    owners: dict[str, Sample] = {}
    for sample in samples:
        if (owner := owners.setdefault(str(sample.label), sample)).image != sample.image:
            yield Finding("shared labels", f"{sample.label}: serves both {owner.name} and {sample.name}")
    for path in dataset.label_files():
        if str(path) not in owners:
            yield Finding("no image", f"{path}: there is no image of this name")


def _image_findings(entries: list[Entry], progress: Progress) -> Iterator[Finding]:
    paths = [entry.sample.image for entry in entries if entry.sample.image]
    small = thumbnails(paths, progress)
    yield from (Finding("broken image", str(error)) for error in small if isinstance(error, ImageError))
    for copies in connected(len(paths), same_photos(small)):
        by_split = {entries[place].split: paths[place] for place in copies}
        if len(by_split) > 1:
            yield Finding(
                "in two splits",
                f"{listing(by_split.values())}: the same photo is in {' and '.join(by_split)}",
            )
