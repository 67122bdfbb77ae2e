"""The images and videos that a file, folder tree, glob or list file stands for."""

import os
import re
from functools import cache
from pathlib import Path

from twostep.base.errors import TwostepError
from twostep.base.files import normalised, read_lines
from twostep.base.image_names import UNREADABLE_SUFFIXES, find_images, has_suffix, is_image_name
from twostep.base.inputs import is_video_name, without_secrets
from twostep.base.run_files import RESULTS_FILE, RUN_FILE


def find_files(source: Path) -> tuple[Path, list[Path]]:
    """The folder that names are relative to, and the files."""
    if source.is_dir():
        return source, _walk(source)
    if source.is_file():
        return _read_list(source) if source.suffix.lower() == ".txt" else (source.parent, [source])
    if re.search(r"[*?\[]", str(source)):
        return _expand(source)
    raise TwostepError(f"{source}: no such file or folder")


def _is_wanted(name: str) -> bool:
    """Photos in a format that cannot be read are wanted too, so that each is reported."""
    return is_image_name(name) or is_video_name(name) or has_suffix(name, UNREADABLE_SUFFIXES)


def _is_earlier_run(folder: Path) -> bool:
    """Such a folder may lie inside the source, and its pictures are not input."""
    return all(os.access(folder / name, os.F_OK) for name in (RUN_FILE, RESULTS_FILE))


def _walk(root: Path) -> list[Path]:
    """A folder that may not be read comes last, as an input that fails."""
    closed = []

    def enter(folder: Path) -> bool:
        if not os.access(folder, os.R_OK | os.X_OK):
            closed.append(folder)
            return False
        return not _is_earlier_run(folder)

    return find_images(root, _is_wanted, enter) + closed


def _read_list(path: Path) -> tuple[Path, list[Path]]:
    """Lines are paths from the list's own folder or, as YOLO lists often are, from the working folder."""
    folder = normalised(path.parent)
    paths: dict[Path, None] = {}  # each once, in order
    for line in read_lines(path):
        if line.startswith("#"):
            continue
        if "://" in line:
            raise TwostepError(f"{path}: lists {without_secrets(line)}; give each stream a run of its own")
        named = Path(line.strip('"').replace("\\", "/")).expanduser()
        from_here = os.access(named, os.F_OK) and not os.access(folder / named, os.F_OK)
        paths[normalised(named if from_here else folder / named)] = None
    if all(image.is_relative_to(folder) and image != folder for image in paths):
        return folder, list(paths)
    return Path(os.path.commonpath([image.parent for image in paths])), list(paths)


def _expand(pattern: Path) -> tuple[Path, list[Path]]:
    # Folders that exist are taken literally, whatever brackets their names hold.
    root = next(parent for parent in pattern.parents if parent.is_dir())
    rest = re.sub(r"\*\*(?=[^/])", "**/*", pattern.relative_to(root).as_posix())
    try:
        matches = sorted(root.glob(rest))
    except ValueError as error:
        raise TwostepError(f"{pattern}: {error}") from None

    @cache
    def is_passed_over(folder: Path) -> bool:
        if folder == root:
            return False
        return folder.name.startswith(".") or _is_earlier_run(folder) or is_passed_over(folder.parent)

    paths: list[Path] = []
    for match in matches:
        if match.is_dir():
            paths += [] if is_passed_over(match) else _walk(match)
        elif _is_wanted(match.name) and not is_passed_over(match.parent):
            paths.append(match)
    return root, list(dict.fromkeys(paths))
