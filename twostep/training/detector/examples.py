"""A split's images and objects, with only the labels held in memory."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twostep.base.boxes import Floats, to_centres
from twostep.base.dataset import Dataset
from twostep.base.errors import TwostepError, listing
from twostep.base.images import read_image_size
from twostep.base.labels import Labels
from twostep.base.parallel import ordered_map

_SMALL_PERCENTILE = 10
_SMALL_OBJECT_PIXELS = 24
_AUTOMATIC_SIZES = 320, 640


class Example(NamedTuple):
    image: Path
    size: tuple[int, int]
    labels: Labels


def read_examples(dataset: Dataset, split: str, names: Sequence[str] | None = None) -> list[Example]:
    """Every header is read, so that a file that is no image stops the run before it has cost anything.

    With `names`, a detector's, classes are numbered as that list has them.
    """
    pairs = dataset.labelled(split)
    if names is not None:
        if unknown := [name for name in dataset.names if name not in names]:
            raise TwostepError(
                f"{dataset.root}: has {listing(unknown, 6)}, but the model has {listing(names, 6)}"
            )
        ids = np.array([names.index(name) for name in dataset.names])
        pairs = [(sample, Labels(ids[labels.class_id], labels.xyxy)) for sample, labels in pairs]
    paths = [sample.image for sample, _ in pairs if sample.image]
    if len(paths) < len(pairs):
        raise TwostepError(f"{dataset.root}: training needs images, and the {split} split has only labels")
    sizes = ordered_map(read_image_size, paths)
    return [Example(path, size, labels) for path, size, (_, labels) in zip(paths, sizes, pairs, strict=True)]


def dataset_identity(dataset: Dataset) -> dict[str, object]:
    """It changes when a label that training reads does, so that earlier work is not taken for current."""
    every = (labels for split in ("train", "val") for _, labels in dataset.labelled(split))
    checksum = zlib.crc32(b"\n".join(labels.class_id.tobytes() + labels.xyxy.tobytes() for labels in every))
    return {"dataset": dataset.root, "names": dataset.names, "label checksum": checksum}


def object_sizes(examples: list[Example], letterboxed: bool = True) -> Floats:
    """Each object's width and height, as shares of the detector's input."""
    return np.concatenate(
        [
            to_centres(labels.xyxy)[:, 2:] * (np.divide(size, max(size)) if letterboxed else 1)
            for _, size, labels in examples
        ]
    )


def suitable_size(examples: list[Example]) -> int:
    """The least input size that shows the smaller objects well, but no more than the images hold."""
    small = np.percentile(np.sqrt(object_sizes(examples).prod(axis=1)), _SMALL_PERCENTILE)
    wanted = np.clip(_SMALL_OBJECT_PIXELS / max(small, 1e-6), *_AUTOMATIC_SIZES)
    return int(min(wanted, np.median([max(example.size) for example in examples])))
