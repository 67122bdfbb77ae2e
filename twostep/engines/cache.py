"""Converted models, kept by the content of what they were made from."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from twostep.base.files import content_digest, write_file

# Raise this when a conversion's output changes, so that older entries are not used.
_REVISION = 2


def cache_folder() -> Path:
    """`$TWOSTEP_CACHE` or the user's cache; a temporary folder where that is read-only."""
    folder = Path(os.environ.get("TWOSTEP_CACHE") or user_cache_path("twostep"))
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if folder.is_dir() and os.access(folder, os.W_OK) else Path(_temporary_folder().name)


@cache
def _temporary_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="twostep-")


def cached_onnx(sources: Iterable[Path | str], convert: Callable[[], bytes]) -> Path:
    """The ONNX file made from these files' contents and these settings; `convert` makes it the first time."""
    parts = [content_digest(source) if isinstance(source, Path) else source for source in sources]
    digest = hashlib.sha256(repr([_REVISION, *parts]).encode())
    path = cache_folder() / f"{digest.hexdigest()[:32]}.onnx"
    if not path.is_file():
        write_file(path, convert())
    return path
