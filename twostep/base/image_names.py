"""Which files are images, going by their names."""

import os
from collections.abc import Callable, Container, Iterator
from pathlib import Path

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".jpe", ".mpo")
IMAGE_SUFFIXES = frozenset({*JPEG_SUFFIXES, ".avif", ".bmp", ".gif", ".png", ".tif", ".tiff", ".webp"})
UNREADABLE_SUFFIXES = (".heic", ".heif")


def has_suffix(name: str, suffixes: Container[str]) -> bool:
    """Whether a file name ends in one of these; that of a hidden file such as `._a.jpg` never counts."""
    return not name.startswith(".") and name[name.rfind(".") :].lower() in suffixes


def is_image_name(name: str) -> bool:
    return has_suffix(name, IMAGE_SUFFIXES)


def find_images(
    folder: Path,
    wanted: Callable[[str], bool] = is_image_name,
    enter: Callable[[Path], bool] = lambda _: True,
) -> list[Path]:
    """Every image under a folder, sorted, leaving out hidden folders and those that `enter` refuses."""

    def walk(current: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
        if (real := current.resolve()) in ancestors:  # a link may lead back up the tree
            return
        for entry in sorted(os.scandir(current), key=lambda entry: entry.name):
            if entry.is_dir():
                if not entry.name.startswith(".") and enter(current / entry.name):
                    yield from walk(current / entry.name, ancestors | {real})
            elif wanted(entry.name):
                yield current / entry.name

    return list(walk(folder, frozenset()))
