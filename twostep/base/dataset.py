"""A YOLO dataset on disk: its class names, its splits, and each image's label file. Nothing is cached."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, Self

from twostep.base.data_file import find_splits, read_data_file
from twostep.base.dataset_layout import (
    CLASS_LIST,
    SPLIT_SPELLINGS,
    default_sources,
    find_label_files,
    label_folder,
    locate,
)
from twostep.base.errors import CONTROL_CHARACTERS, TwostepError, listing
from twostep.base.files import normalised, read_lines
from twostep.base.image_names import find_images
from twostep.base.labels import Labels, read_labels

DATA_FILES = ("data.yaml", "data.yml", "dataset.yaml")
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Sample:
    """An image and its label file. `name` is its path within the split; label-only sets have no `image`."""

    name: str
    image: Path | None
    label: Path


@dataclass(frozen=True)
class Dataset:
    """`sources` are each split's image folders or list files; `missing` says why a named split is absent."""

    root: Path
    names: tuple[str, ...]
    sources: Mapping[str, tuple[Path, ...]]
    missing: Mapping[str, str] = field(default_factory=dict)
    transform: Literal["gradient"] | None = None
    """What a detector trained on this set should do to each image first."""
    unfilled: Mapping[str, str] = field(default_factory=dict)
    """Like `missing`, for a val or test split that an exporter named and left out. That is no mistake."""

    @classmethod
    def load(cls, path: str | os.PathLike[str] | Dataset) -> Dataset:
        """From a `data.yaml`, its folder, or a folder with `classes.txt`, `images/` and `labels/`."""
        if isinstance(path, Dataset):
            return path
        path = normalised(path)
        if not path.is_dir():
            return cls._from_yaml(path)
        for name in DATA_FILES:
            if (path / name).is_file():
                return cls._from_yaml(path / name)
        for names_file in (path / CLASS_LIST, path / "labels" / CLASS_LIST):
            if names_file.is_file():
                return cls(path, checked_names(read_lines(names_file), names_file), default_sources(path))
        raise TwostepError(
            f"{path}: not a dataset; it has neither data.yaml nor classes.txt. "
            "'twostep data convert' reads VOC, COCO and other formats"
        )

    @classmethod
    def _from_yaml(cls, path: Path) -> Self:
        content = read_data_file(path)
        root, sources, missing, unfilled = find_splits(content, path)
        return cls(root, checked_names(content.names, path), sources, missing, content.transform, unfilled)

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(self.sources)

    def samples(self, split: str) -> list[Sample]:
        """A split's images, sorted by name."""
        split = SPLIT_SPELLINGS.get(split, split)
        if split not in self.sources:
            absent = f"{self.root}: has no '{split}' split, only {listing(self.splits)}"
            raise TwostepError(self.missing.get(split) or self.unfilled.get(split, absent))
        found = [part for source in self.sources[split] for part in self._contents(source) if part[1]]
        if not found:
            raise TwostepError(f"{listing(self.sources[split])}: no images in the {split} split")
        common = os.path.commonpath([folder for folder, _ in found])
        samples, labels_in = {}, cache(lambda folder, below: label_folder(folder / below))
        for folder, files in found:
            within = f"{Path(os.path.relpath(folder, common)).as_posix()}/".removeprefix("./")
            for inner, image in files.items():
                below, _, file = inner.rpartition("/")
                label = labels_in(folder, below) / f"{file.rpartition('.')[0]}.txt"
                samples[within + inner] = Sample(within + inner, image, label)
        return [samples[name] for name in sorted(samples)]

    def labelled(self, split: str) -> list[tuple[Sample, Labels]]:
        """A split's images with their objects."""
        pairs = [(sample, read_labels(sample.label, len(self.names))) for sample in self.samples(split)]
        if not any(len(labels) for _, labels in pairs):
            raise no_labels(split, pairs[0][0])
        return pairs

    def label_files(self) -> list[Path]:
        """All files in the splits' label folders, whether or not they have an image."""
        folders = {label_folder(source) for sources in self.sources.values() for source in sources}
        return sorted({path for folder in folders for path in find_label_files(folder)})

    def _contents(self, source: Path) -> Iterator[tuple[Path, Mapping[str, Path | None]]]:
        """Image folders, each with its images by name; with no images, the names of its label files."""
        if source.is_file():
            for entry in read_lines(source):
                try:
                    image = locate(entry, (source.parent, self.root))
                except FileNotFoundError as tried:
                    raise TwostepError(f"{source}: '{entry}' not found; tried {tried}") from None
                if not image.is_file():
                    raise TwostepError(f"{source}: '{entry}' is a folder; a list file names images")
                yield image.parent, {image.name: image}
        elif source.is_dir() and (images := find_images(source)):
            yield source, _by_name(source, images)
        else:
            folder = label_folder(source)
            yield source, dict.fromkeys(_by_name(folder, find_label_files(folder)))


def no_labels(split: str, first: Sample) -> TwostepError:
    return TwostepError(f"the {split} split has no labels; those of {first.name} would be in {first.label}")


def checked_names(names: Sequence[str], where: object) -> tuple[str, ...]:
    """Class names as plain text; since classes are matched by name, each must have its own."""
    if not names or not all(name.strip() for name in names):
        raise TwostepError(f"{where}: every class needs a name")
    for name in filter(CONTROL_CHARACTERS.search, names):
        raise TwostepError(f"{where}: the class name '{name[:40]}' is not plain text")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise TwostepError(f"{where}: {uses} classes are named '{name}'")
    return tuple(map(str, names))


def _by_name(folder: Path, paths: list[Path]) -> dict[str, Path]:
    start = len(folder.as_posix()) + 1  # far quicker than `relative_to`
    return {path.as_posix()[start:]: path for path in paths}
