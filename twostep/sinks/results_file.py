"""`results.jsonl`: a whole line for each finished image or frame, on disk as soon as it is known."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from twostep.base.errors import TwostepError

type Record = dict[str, Any]


class ResultsFile:
    def __init__(self, path: Path, keep_bytes: int = 0) -> None:
        self._path, self._length = path, keep_bytes
        self._file = path.open("ab", buffering=0)
        self._file.truncate(keep_bytes)

    def append(self, record: Record) -> None:
        # A file name that is not valid UTF-8 comes out as JSON escapes.
        line = rest = (json.dumps(record, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._file.truncate(self._length)
            raise TwostepError(f"{self._path}: cannot write it: {error.strerror}") from error
        self._length += len(line)

    def close(self) -> None:
        self._file.close()


def read_records(path: Path) -> Iterator[tuple[Record, int]]:
    """Each record and the offset after it, up to any line that a crash left unfinished."""
    end = 0
    with path.open("rb") as file:
        for line in file:
            try:
                record = json.loads(line)
            except ValueError:
                return
            if not line.endswith(b"\n"):
                return
            end += len(line)
            yield record, end
