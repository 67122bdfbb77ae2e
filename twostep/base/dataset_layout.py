"""Where a YOLO dataset keeps its splits, images and labels."""

import os
from collections.abc import Sequence
from pathlib import Path

from twostep.base.errors import listing
from twostep.base.files import normalised

CLASS_LIST = "classes.txt"
SPLIT_SPELLINGS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def label_folder(images: Path) -> Path:
    """The last `images` in the path becomes `labels`; with no such folder, they lie beside the images."""
    for folder in (images, *images.parents):
        if folder.name == "images" and os.path.isdir(folder.with_name("labels")):  # noqa: PTH112
            return folder.with_name("labels") / images.relative_to(folder)
    return images


def find_label_files(folder: Path) -> list[Path]:
    """Every `.txt` under a folder but hidden ones and the list of classes."""
    return [path for path in folder.rglob("[!.]*.txt") if path.name != CLASS_LIST]


def split_folders(root: Path) -> dict[str, tuple[Path, ...]]:
    """The splits that lie in `images/SPLIT` or `SPLIT/images`."""
    sources: dict[str, tuple[Path, ...]] = {}
    for spelling, split in SPLIT_SPELLINGS.items():
        if found := tuple(filter(_exists, (root / "images" / spelling, root / spelling / "images"))):
            sources[split] = sources.get(split, ()) + found
    return sources


def default_sources(root: Path) -> dict[str, tuple[Path, ...]]:
    """A set that is not split yet counts as `train`."""
    return split_folders(root) or {"train": (root / "images" if _exists(root / "images") else root,)}


def portable(entry: str) -> str:
    return entry.replace("\\", "/")


def locate(entry: str, bases: Sequence[Path]) -> Path:
    """The file or folder that an entry names. The FileNotFoundError lists the paths tried."""
    entry = portable(entry)
    # Roboflow writes `../train/images` for a folder that lies beside the YAML file.
    spellings = entry, entry.removeprefix("../")
    tried = []
    for place in (normalised(base / spelling) for base in bases for spelling in spellings):
        if _exists(place):
            return place
        tried.append(place)
    raise FileNotFoundError(listing(dict.fromkeys(tried)))


def _exists(source: Path) -> bool:
    """Unlike `Path`'s methods, these functions also answer for text too long to be a name."""
    return os.path.exists(source) or os.path.isdir(label_folder(source))  # noqa: PTH110, PTH112
