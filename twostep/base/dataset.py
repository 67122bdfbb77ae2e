"""A YOLO dataset on disk: its class names, its splits, and each image's label file. Nothing is cached."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator

from twostep.base.errors import TwostepError, listing
from twostep.base.files import normalised, read_lines
from twostep.base.images import find_images
from twostep.base.labels import Labels, read_labels
from twostep.base.yamlfile import Names, Schema, read_yaml, validated

DATA_FILES = ("data.yaml", "data.yml", "dataset.yaml")
SPLITS = ("train", "val", "test")
SPLIT_SPELLINGS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}

_Places = Annotated[tuple[str, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]


class _DataFile(Schema):
    names: Names
    nc: int | None = None
    transform: Literal["gradient"] | None = None
    plain: str | None = None  # the same set before `transform`, which twostep applies itself
    path: str = "."
    train: _Places = ()
    val: _Places = ()
    valid: _Places = ()
    validation: _Places = ()
    test: _Places = ()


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

    @classmethod
    def load(cls, path: "str | os.PathLike[str] | Dataset") -> "Dataset":
        """From a `data.yaml`, its folder, or a folder with `classes.txt`, `images/` and `labels/`."""
        if isinstance(path, Dataset):
            return path
        path = normalised(path)
        if not path.is_dir():
            return cls._from_yaml(path)
        for name in DATA_FILES:
            if (path / name).is_file():
                return cls._from_yaml(path / name)
        for names_file in (path / "classes.txt", path / "labels/classes.txt"):
            if names_file.is_file():
                return cls(path, checked_names(read_lines(names_file), names_file), _split_folders(path))
        raise TwostepError(f"{path}: not a dataset; it has neither data.yaml nor classes.txt")

    @classmethod
    def _from_yaml(cls, path: Path) -> Self:
        content = validated(_DataFile, _our_keys(read_yaml(path), path), path)
        if content.nc not in (None, len(content.names)):
            raise TwostepError(f"{path}: nc is {content.nc}, but there are {len(content.names)} names")
        # `path:` often names where the set lay on another machine, so the file's own folder is tried too.
        bases = [normalised(path.parent / _portable(content.plain or content.path))]
        bases += [] if content.plain else [path.parent]
        sources, missing = _locate_splits(content, bases, path)
        if not sources and not content.plain:  # YOLOv7 reads the paths from the working folder
            bases = [*bases, Path.cwd()]
            sources, missing = _locate_splits(content, bases, path)
        if not sources and not missing:
            sources = _split_folders(path.parent)
        elif not sources:
            raise TwostepError(next(iter(missing.values())))
        root = bases[0] if bases[0].is_dir() else path.parent
        return cls(root, checked_names(content.names, path), sources, missing, content.transform)

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(self.sources)

    def samples(self, split: str) -> list[Sample]:
        """A split's images, sorted by name."""
        split = SPLIT_SPELLINGS.get(split, split)
        if split not in self.sources:
            absent = f"{self.root}: has no '{split}' split, only {listing(self.splits)}"
            raise TwostepError(self.missing.get(split, absent))
        found = [part for source in self.sources[split] for part in self._contents(source) if part[1]]
        if not found:
            raise TwostepError(f"{listing(self.sources[split])}: no images in the {split} split")
        common = os.path.commonpath([folder for folder, _ in found])
        samples, label_folder = {}, cache(lambda folder, below: _label_folder(folder / below))
        for folder, files in found:
            within = f"{folder.relative_to(common).as_posix()}/".removeprefix("./")
            for inner, image in files.items():
                below, _, file = inner.rpartition("/")
                label = label_folder(folder, below) / f"{file.rpartition('.')[0]}.txt"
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
        folders = {_label_folder(source) for sources in self.sources.values() for source in sources}
        return sorted({path for folder in folders for path in _find_label_files(folder)})

    def _contents(self, source: Path) -> Iterator[tuple[Path, Mapping[str, Path | None]]]:
        """Image folders, each with its images by name; with no images, the names of its label files."""
        if source.is_file():
            for entry in read_lines(source):
                try:
                    image = _locate(entry, (source.parent, self.root))
                except FileNotFoundError as tried:
                    raise TwostepError(f"{source}: '{entry}' not found; tried {tried}") from None
                yield image.parent, {image.name: image}
        elif source.is_dir() and (images := find_images(source)):
            yield source, _by_name(source, images)
        else:
            folder = _label_folder(source)
            yield source, dict.fromkeys(_by_name(folder, _find_label_files(folder)))


def _locate_splits(
    content: _DataFile, bases: Sequence[Path], path: Path
) -> tuple[dict[str, tuple[Path, ...]], dict[str, str]]:
    """The splits that were found, and for each of the others the paths tried."""
    sources: dict[str, tuple[Path, ...]] = {}
    missing: dict[str, str] = {}
    for key, split in SPLIT_SPELLINGS.items():
        if not (entries := getattr(content, key)):
            continue
        if split in sources or split in missing:
            raise TwostepError(f"{path}: '{key}' names the {split} split a second time")
        try:
            sources[split] = tuple(_locate(entry, bases) for entry in entries)
        except FileNotFoundError as tried:
            missing[split] = f"{path}: {key}: not found; tried {tried}"
    return sources, missing


def no_labels(split: str, first: Sample) -> TwostepError:
    return TwostepError(f"the {split} split has no labels; those of {first.name} would be in {first.label}")


def _find_label_files(folder: Path) -> list[Path]:
    """Every `.txt` under a folder but hidden ones and the list of classes."""
    return [
        path for path in folder.rglob("*.txt") if path.name != "classes.txt" and not path.name.startswith(".")
    ]


def checked_names(names: Sequence[str], where: object) -> tuple[str, ...]:
    """Class names as plain text; since classes are matched by name, each must have its own."""
    if not names or not all(name.strip() for name in names):
        raise TwostepError(f"{where}: every class needs a name")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise TwostepError(f"{where}: {uses} classes are named '{name}'")
    return tuple(map(str, names))


def _our_keys(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """Other tools keep their own keys in this file; only one that looks like a slip for ours is refused."""
    if "kpt_shape" in content:
        raise TwostepError(f"{path}: a pose dataset; its keypoints cannot be told from polygons")
    unused = [key for key in ("names", "nc", "path", *SPLIT_SPELLINGS) if key not in content]
    for key in content.keys() - _DataFile.model_fields.keys():
        if near := get_close_matches(
            key.lower(), [ours for ours in unused if ours[0] == key[:1].lower()], 1, 0.65
        ):
            raise TwostepError(f"{path}: unknown key '{key}'; did you mean '{near[0]}'?")
    return {key: value for key, value in content.items() if key in _DataFile.model_fields}


def _portable(entry: str) -> str:
    return entry.replace("\\", "/")


def _by_name(folder: Path, paths: list[Path]) -> dict[str, Path]:
    start = len(folder.as_posix()) + 1  # far quicker than `relative_to`
    return {path.as_posix()[start:]: path for path in paths}


def _label_folder(images: Path) -> Path:
    """The last `images` in the path becomes `labels`; with no such folder, they lie beside the images."""
    for folder in (images, *images.parents):
        if folder.name == "images" and folder.with_name("labels").is_dir():
            return folder.with_name("labels") / images.relative_to(folder)
    return images


def _exists(source: Path) -> bool:
    return source.exists() or _label_folder(source).is_dir()


def _locate(entry: str, bases: Sequence[Path]) -> Path:
    entry = _portable(entry)
    # Roboflow writes `../train/images` for a folder that lies beside the YAML file.
    spellings = entry, entry.removeprefix("../")
    tried = []
    for place in (normalised(base / spelling) for base in bases for spelling in spellings):
        if _exists(place):
            return place
        tried.append(place)
    raise FileNotFoundError(listing(dict.fromkeys(tried)))


def _split_folders(root: Path) -> dict[str, tuple[Path, ...]]:
    """`images/SPLIT` or `SPLIT/images`; a set that is not split yet counts as `train`."""
    sources: dict[str, tuple[Path, ...]] = {}
    for spelling, split in SPLIT_SPELLINGS.items():
        if found := tuple(filter(_exists, (root / "images" / spelling, root / spelling / "images"))):
            sources[split] = sources.get(split, ()) + found
    return sources or {"train": (root / "images" if _exists(root / "images") else root,)}
