"""Annotation formats. A reader turns files into `Record`s, and a writer turns `Photo`s into files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from twostep.base.errors import TwostepError, listing
from twostep_datasets.formats import (
    coco,
    corners,
    createml,
    cub,
    dataloop,
    open_images,
    tf_csv,
    tfrecord,
    voc,
    yolo,
)
from twostep_datasets.formats.photos import Photo
from twostep_datasets.formats.records import Annotations
from twostep_datasets.formats.source import Source


class Reader(NamedTuple):
    """`files` are those of a source that are in this format."""

    files: Callable[[Source], Iterator[Path]]
    read: Callable[[Source], Annotations]


READERS = {
    "coco": Reader(coco.files, coco.read),
    "corners": Reader(corners.files, corners.read),
    "createml": Reader(createml.files, createml.read),
    "csv": Reader(tf_csv.files, tf_csv.read),
    "cub": Reader(cub.files, cub.read),
    "dataloop": Reader(dataloop.files, dataloop.read),
    "open-images": Reader(open_images.files, open_images.read),
    "voc": Reader(voc.files, voc.read),
    "yolo": Reader(yolo.files, yolo.read),
}

WRITERS: dict[str, Callable[[Path, Sequence[str], Iterator[Photo]], None]] = {
    "coco": coco.write,
    "csv": tf_csv.write,
    "tfrecord": tfrecord.write,
    "voc": voc.write,
    "yolo": yolo.write,
}


def recognise(source: Source) -> str:
    found = {name: first for name, reader in READERS.items() if (first := next(reader.files(source), None))}
    if "corners" in found:  # such rows often lie where YOLO's would, and pixels cannot be YOLO's
        found.pop("yolo", None)
    if not found and source.path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz"):
        raise TwostepError(f"{source.path}: unpack this archive, and name its folder")
    if not found:
        hint = f"; a CSV needs the columns {listing(tf_csv.COLUMNS)}" if any(source.files(".csv")) else ""
        raise TwostepError(f"{source.path}: no annotations in a known format ({listing(READERS)}){hint}")
    if len(found) > 1:
        examples = listing(f"{name} ({path.name})" for name, path in found.items())
        raise TwostepError(f"{source.path}: holds several formats: {examples}; choose one with --from")
    return next(iter(found))
