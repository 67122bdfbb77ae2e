"""Reading a `data.yaml`, and finding the splits that it names."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator

from twostep.base.dataset_layout import SPLIT_SPELLINGS, default_sources, locate, portable, split_folders
from twostep.base.errors import TwostepError
from twostep.base.files import normalised
from twostep.base.schema import Names, Schema, validated
from twostep.base.yamlfile import read_yaml

_Places = Annotated[tuple[str, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]


class DataFile(Schema):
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


class Splits(NamedTuple):
    """The places of the splits that were found, and for each of the others the paths tried."""

    root: Path
    sources: dict[str, tuple[Path, ...]]
    missing: dict[str, str]
    unfilled: dict[str, str]


def read_data_file(path: Path) -> DataFile:
    content = validated(DataFile, _our_keys(read_yaml(path), path), path)
    if content.nc not in (None, len(content.names)):
        raise TwostepError(f"{path}: nc is {content.nc}, but there are {len(content.names)} names")
    return content


def _our_keys(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """Other tools keep their own keys in this file; only one that looks like a slip for ours is refused."""
    if "kpt_shape" in content:
        raise TwostepError(f"{path}: a pose dataset; its keypoints cannot be told from polygons")
    unused = [key for key in ("names", "nc", "path", *SPLIT_SPELLINGS) if key not in content]
    for key in content.keys() - DataFile.model_fields.keys():
        if near := get_close_matches(
            key.lower(), [ours for ours in unused if ours[0] == key[:1].lower()], 1, 0.65
        ):
            raise TwostepError(f"{path}: unknown key '{key}'; did you mean '{near[0]}'?")
    return {key: value for key, value in content.items() if key in DataFile.model_fields}


def find_splits(content: DataFile, path: Path) -> Splits:
    stated = normalised(path.parent / portable(content.plain or content.path))
    root = stated if os.path.isdir(stated) else path.parent  # noqa: PTH112  # it may be too long a name
    # `path:` often names where the set lay on another machine, so the file's own folder is tried too.
    bases = [stated] if content.plain else [stated, path.parent]
    splits = _locate_splits(content, root, bases, path)
    if not splits.sources and not content.plain:  # YOLOv7 reads the paths from the working folder
        splits = _locate_splits(content, root, [*bases, Path.cwd()], path)
    if splits.sources:
        return splits
    for problem in (splits.missing | splits.unfilled).values():
        raise TwostepError(problem)
    return splits._replace(sources=default_sources(path.parent))


def _locate_splits(content: DataFile, root: Path, bases: Sequence[Path], path: Path) -> Splits:
    splits, named = Splits(root, {}, {}, {}), set()
    for key, split in SPLIT_SPELLINGS.items():
        if not (entries := getattr(content, key)):
            continue
        if split in named:
            raise TwostepError(f"{path}: '{key}' names the {split} split a second time")
        named.add(split)
        try:
            splits.sources[split] = tuple(locate(entry, bases) for entry in entries)
        except FileNotFoundError as tried:
            absent = splits.unfilled if _is_unfilled(split, entries, bases) else splits.missing
            absent[split] = f"{path}: {key}: not found; tried {tried}"
    return splits


def _is_unfilled(split: str, entries: Sequence[str], bases: Sequence[Path]) -> bool:
    """Exporters name the usual folders of val and test even when they have put no image there."""
    parts = [part for part in PurePosixPath(portable(entries[0])).parts if part != ".."]
    is_usual = len(entries) == 1 and {SPLIT_SPELLINGS.get(part, part) for part in parts} == {split, "images"}
    return split != "train" and is_usual and not any(split in split_folders(base) for base in bases)
