"""Reading and writing files so that nothing is lost and nothing half-written looks whole."""

import csv
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import get_ident

from twostep.base.errors import TwostepError

MAX_MODEL_BYTES = 4_000_000_000
PARTIAL_PREFIX = ".partial-"
FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")

_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$')


def refuse_oversized(path: Path, limit: int = MAX_MODEL_BYTES, what: str = "a model") -> None:
    if path.is_file() and path.stat().st_size > limit:
        raise TwostepError(f"{path}: larger than the limit of {limit:,} bytes for {what}")


def read_text(path: Path) -> str:
    """A UTF-8 file's text, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TwostepError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise TwostepError(f"{path}: {error.strerror}") from None


def read_lines(path: Path) -> list[str]:
    """A file's lines that are not blank, stripped."""
    return [text for line in read_text(path).splitlines() if (text := line.strip())]


def normalised(path: str | os.PathLike[str]) -> Path:
    """Absolute and free of `..`, but with links left alone: labels and outputs lie beside a link."""
    return Path(os.path.normpath(Path(path).absolute()))


def content_digest(path: Path) -> str:
    """The SHA-256 of a file, or of the files in a folder."""
    if path.is_dir():
        parts = (f"{file.relative_to(path)} {content_digest(file)}" for file in sorted(path.iterdir()))
        return hashlib.sha256(os.fsencode("\n".join(parts))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes `path`'s place once the block has succeeded."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{os.getpid()}-{get_ident()}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise TwostepError(f"{path}: cannot write it: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_partial_files(folder: Path) -> None:
    """Those that `replacing` leaves when its process is killed."""
    for partial in folder.rglob(f"{PARTIAL_PREFIX}*"):
        partial.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes | memoryview) -> None:
    """Write a whole file or none of it, making its folders."""
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_file(path, "".join(f"{line}\n" for line in lines))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_SIGNS) else cell for cell in row]
            for row in rows
        )


def claim_output_folder(out: Path, *inputs: Path) -> Path:
    """Create `out`, refusing a folder that holds anything or lies in an input folder."""
    for source in inputs:
        if out.resolve().is_relative_to(source.resolve()):
            raise TwostepError(f"{out}: the output folder must be outside the input {source}")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise TwostepError(f"{out}: already exists and is not empty; choose a new folder")
    out.mkdir(parents=True, exist_ok=True)
    return out


def claim_run_folder(project: Path, name: str, exist_ok: bool = False) -> Path:
    """Create `project/name`, or `name2`, `name3` and so on if that is taken."""
    for number in count(1):
        folder = project / (name if number == 1 else f"{name}{number}")
        if exist_ok or not os.path.lexists(folder):
            break
    folder.mkdir(parents=True, exist_ok=exist_ok)
    return folder


def safe_name(name: str) -> str:
    """A class name as a folder name on any system. `urllib.parse.unquote` gives the name back."""
    return _UNSAFE_IN_NAMES.sub(lambda match: f"%{ord(match[0]):02X}", name)
