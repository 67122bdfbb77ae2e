"""From what a user names as a source to the images and frames in it."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

from twostep.base.errors import ImageError, TwostepError, require_extra
from twostep.base.files import read_lines
from twostep.base.images import ImageLike, as_pixels, find_images, is_image_name
from twostep.base.inputs import Input, LiveAddress, Moment, is_video_name, without_secrets

Source: TypeAlias = ImageLike | int | Iterable[ImageLike | Input]

_STREAM_URL = re.compile(r"(rtsps?|rtmps?|https?|srt|udp)://", re.IGNORECASE)


def as_inputs(source: Source, as_video: bool = False) -> Iterable[Input]:
    """With `as_video`, the arrays and PIL images of an iterable are the frames of one video."""
    if isinstance(source, str | int | os.PathLike):
        return list_inputs(str(source))
    if isinstance(source, Image.Image) or (isinstance(source, np.ndarray) and source.ndim < 4):
        source = [source]
    return (_as_input(image, number, as_video) for number, image in enumerate(source))


def _as_input(image: ImageLike | Input, number: int, as_video: bool) -> Input:
    if isinstance(image, Input):
        return image
    if isinstance(image, str | os.PathLike):
        return Input(Path(image).as_posix(), Path(image))
    name, moment = (
        ("frames", Moment(number, Fraction(number), Fraction(1))) if as_video else (str(number), None)
    )
    try:
        # Copied now, as the caller may fill the same buffer again before a worker reads it.
        return Input(name, as_pixels(image).copy(), moment)
    except ImageError as error:
        return Input(name, error, moment)


def is_live(source: Input) -> bool:
    return isinstance(source.image, LiveAddress) or bool(source.moment and source.moment.live)


def is_video(source: Input) -> bool:
    return isinstance(source.image, LiveAddress) or (
        isinstance(source.image, Path) and is_video_name(source.image.name)
    )


def frames_of(inputs: Iterable[Input], stride: int = 1) -> Iterator[Input]:
    """The inputs, with each video replaced by every `stride`-th of its frames."""
    if stride < 1:
        raise TwostepError(f"vid_stride must be at least 1, not {stride}")
    for source in inputs:
        if not is_video(source):
            yield source
            continue
        try:
            require_extra("video", f"{source.name}: reading video")
        except TwostepError as error:
            yield Input(source.name, ImageError(str(error)))
            continue
        from twostep.video.files import read_frames
        from twostep.video.live import read_live

        read = read_live if is_live(source) else read_frames
        yield from read(source.name, str(source.image), stride)


def list_inputs(source: str, skip: Collection[Path] = ()) -> list[Input]:
    """The inputs of a file, folder tree, glob, list file, camera or URL, but none under `skip`."""
    if _STREAM_URL.match(source):
        inputs = [Input(without_secrets(source), LiveAddress(source))]
    elif source.isdecimal() and not Path(source).exists():
        inputs = [Input(f"camera {source}", LiveAddress(source))]
    else:
        root, paths = _find(Path(source).expanduser(), skip)
        inputs = [Input("/".join(path.parts[len(root.parts) :]), path) for path in paths]
    if not inputs:
        raise TwostepError(f"{source}: no images or videos found")
    if all(map(is_video, inputs)):
        require_extra("video", f"{inputs[0].name}: reading video")
    return inputs


def _is_media_name(name: str) -> bool:
    return is_image_name(name) or is_video_name(name)


def _find(source: Path, skip: Collection[Path]) -> tuple[Path, list[Path]]:
    """The folder that names are relative to, and the files."""
    if source.is_dir():
        return source, find_images(source, skip, _is_media_name)
    if source.is_file():
        return _read_list(source) if source.suffix.lower() == ".txt" else (source.parent, [source])
    if re.search(r"[*?\[]", str(source)):
        return _expand(source, skip)
    raise TwostepError(f"{source}: no such file or folder")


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
            paths += find_images(match, skip, _is_media_name)
        elif _is_media_name(match.name):
            paths.append(match)
    return root, list(dict.fromkeys(paths))
