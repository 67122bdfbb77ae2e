"""Converting annotations from one tool's format to another's."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from unicodedata import normalize

from twostep.base.dataset import SPLITS, Dataset, checked_names
from twostep.base.errors import CONTROL_CHARACTERS, ImageError, TwostepError, suggestion
from twostep.base.progress import Progress, quietly
from twostep_datasets.formats import READERS, WRITERS, recognise
from twostep_datasets.formats.photos import Photo, measure, unused
from twostep_datasets.formats.records import Annotations, Record
from twostep_datasets.formats.source import Source
from twostep_datasets.inputs import Location, class_id, require
from twostep_datasets.output import building


@dataclass
class Converted:
    """Images written by split, boxes by class, what was left out or mended, and why any image failed."""

    from_format: str
    names: Sequence[str] = ()
    images: Counter[str] = field(default_factory=Counter)
    boxes: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)


def convert(
    source: Location,
    out: Location,
    *,
    from_format: str | None = None,
    to: str = "yolo",
    classes: Iterable[str | int] | None = None,
    images: Location | None = None,
    progress: Progress = quietly,
) -> Converted:
    """Convert a folder of annotations, or one file. `images` is their folder, if it is not the same.

    `classes` chooses classes and their order; images that hold none of them are left out.
    """
    require(to in WRITERS, f"unknown format '{to}'; {suggestion(to, WRITERS)}")
    files = Source(Path(source), Path(images) if images else None)
    name = from_format or recognise(files)
    require(name in READERS, f"unknown format '{name}'; {suggestion(name, READERS)}")
    inputs = Dataset.load(source) if name == "yolo" else files.path, Path(images or source)
    with building(out, *inputs) as folder:
        found = READERS[name].read(files)
        report = Converted(name, notes=Counter({f"{what} left out": n for what, n in found.left_out.items()}))
        records = _with_images(found.records, files, report)
        report.names = _class_names(found, classes)
        if report.names:
            checked_names(report.names, source)
        if classes is not None:
            records = list(_only(set(report.names), records, report.notes))
        WRITERS[to](folder, report.names, _photos(records, report, progress))
        if not report.boxes:
            raise TwostepError(next(iter(report.failures), f"{source}: no {name} boxes to convert"))
    return report


def _class_names(found: Annotations, chosen: Iterable[str | int] | None) -> list[str]:
    """The chosen classes, or else those that the files list and then any others in alphabetical order."""
    used = {box.name: record for record in found.records for box in record.boxes}
    names = [*found.names, *sorted(used.keys() - set(found.names))]
    if chosen is not None:
        names = list(dict.fromkeys(names[class_id(one, names)] for one in chosen))
    certain = set(found.names if chosen is None else [*found.names, *names])
    spelling = {_folded(name): name for name in reversed(names)}
    for name, record in used.items():
        if not name or CONTROL_CHARACTERS.search(name):
            raise TwostepError(f"{record.file}: a box of '{record.image}' needs a class name in plain text")
        if name not in certain and (other := spelling.get(_folded(name), name)) != name:
            raise TwostepError(
                f"{record.file}: '{name}' looks like another spelling of '{other}'; "
                "correct one of them, or name both with --classes"
            )
    return names


def _folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split()).rstrip(".")


def _with_images(records: list[Record], source: Source, report: Converted) -> list[Record]:
    """The records whose images are there, each with its path and split."""
    if records and all(record.path for record in records):
        return records
    hint = f"{source.image_folder}: holds no images; name their folder with --images"
    require(bool(source.images.paths), hint)
    located: dict[Path, Record] = {}
    for record in records:
        try:
            path = source.images.find(record.image, record.file)
        except ImageError as error:
            report.failures.append(str(error))
            continue
        if path in located:
            raise TwostepError(
                f"{path}: annotated twice, in {located[path].file} and {record.file}; "
                "convert one file at a time"
            )
        split = record.split or source.split_of(path.parent) or "train"
        located[path] = replace(record, path=path, split=split)
    report.notes["images without annotations left out"] = len(source.images.paths) - len(located)
    return list(located.values())


def _only(wanted: set[str], records: list[Record], notes: Counter[str]) -> Iterator[Record]:
    for record in records:
        boxes = [box for box in record.boxes if box.name in wanted]
        notes["boxes of other classes left out"] += len(record.boxes) - len(boxes)
        notes["images without the chosen classes left out"] += not boxes
        if boxes:
            yield replace(record, boxes=boxes)


def _photos(records: list[Record], report: Converted, progress: Progress) -> Iterator[Photo]:
    class_ids = {name: index for index, name in enumerate(report.names)}
    for split in SPLITS:
        members = [(record.path, record) for record in records if record.split == split and record.path]
        if not members:
            continue
        top = os.path.commonpath({path.parent for path, _ in members})
        taken: set[str] = set()
        for path, record in progress(members, f"Converting {split}", len(members)):
            try:
                size, labels, notes = measure(record, path, class_ids)
            except ImageError as error:
                report.failures.append(str(error))
                continue
            report.images[split] += 1
            report.boxes.update(report.names[index] for index in labels.class_id.tolist())
            report.notes.update(notes)
            name = unused(path.relative_to(top).with_suffix("").as_posix(), taken) + path.suffix
            yield Photo(split, name, path, size, labels)
