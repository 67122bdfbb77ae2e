"""From what a user names as a source to the images in it."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from twostep.base.errors import TwostepError
from twostep.base.files import read_lines
from twostep.base.images import ImageLike, find_images, is_image_name


class Input(NamedTuple):
    name: str
    """The path relative to the source folder, or an array's number in the stream."""
    image: ImageLike


Source: TypeAlias = ImageLike | Iterable[ImageLike | Input]


def as_inputs(source: Source) -> Iterator[Input]:
    if isinstance(source, str | os.PathLike):
        return iter(list_inputs(Path(source)))
    if isinstance(source, Image.Image) or (isinstance(source, np.ndarray) and source.ndim < 4):
        source = [source]
    return (_named(image, number) for number, image in enumerate(source))


def _named(image: ImageLike | Input, number: int) -> Input:
    if isinstance(image, Input):
        return image
    return Input(Path(image).as_posix() if isinstance(image, str | os.PathLike) else str(number), image)


def list_inputs(source: Path, skip: Collection[Path] = ()) -> list[Input]:
    """The images of a file, folder tree, glob or list file, leaving out the folders in `skip`."""
    source = source.expanduser()
    if source.is_dir():
        root, paths = source, find_images(source, skip)
    elif source.is_file() and source.suffix.lower() == ".txt":
        root, paths = _read_list(source)
    elif source.is_file():
        root, paths = source.parent, [source]
    elif re.search(r"[*?\[]", str(source)):
        root, paths = _expand(source, skip)
    else:
        raise TwostepError(f"{source}: no such file or folder")
    if not paths:
        raise TwostepError(f"{source}: no images found")
    depth = len(root.parts)
    return [Input("/".join(path.parts[depth:]), path) for path in paths]


def _read_list(path: Path) -> tuple[Path, list[Path]]:
    """Lines are paths from the list's own folder or, as YOLO lists often are, from the working folder."""
    folder = _normalised(path.parent)
    lines = [
        Path(line.strip('"').replace("\\", "/")).expanduser() for line in read_lines(path) if line[0] != "#"
    ]
    places = (line if line.exists() and not (folder / line).exists() else folder / line for line in lines)
    paths = list(dict.fromkeys(map(_normalised, places)))
    if all(image.is_relative_to(folder) and image != folder for image in paths):
        return folder, paths
    return Path(os.path.commonpath([image.parent for image in paths])), paths


def _normalised(path: Path) -> Path:
    """Absolute and free of `..`, but with links left alone, so that names stay as the user knows them."""
    return Path(os.path.normpath(path.absolute()))


def _expand(pattern: Path, skip: Collection[Path]) -> tuple[Path, list[Path]]:
    # Folders that exist are taken literally, whatever brackets their names hold.
    root = next(parent for parent in pattern.parents if parent.is_dir())
    rest = re.sub(r"\*\*(?=[^/])", "**/*", pattern.relative_to(root).as_posix())
    try:
        matches = sorted(root.glob(rest))
    except ValueError as error:
        raise TwostepError(f"{pattern}: {error}") from None
    unwanted = [folder.resolve() for folder in skip if not root.resolve().is_relative_to(folder.resolve())]
    paths: list[Path] = []
    for match in matches:
        is_hidden = any(part.startswith(".") for part in match.relative_to(root).parts)
        if is_hidden or any(map(match.resolve().is_relative_to, unwanted)):
            continue
        if match.is_dir():
            paths += find_images(match, skip)
        elif is_image_name(match.name):
            paths.append(match)
    return root, list(dict.fromkeys(paths))
