"""`results.jsonl`: a whole line for each finished image, on disk as soon as it is known."""

import json
from pathlib import Path
from typing import Any

from twostep.base.errors import TwostepError

RESULTS_FILE = "results.jsonl"


class ResultsFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / RESULTS_FILE
        self._file = self.path.open("wb", buffering=0)

    def append(self, record: dict[str, Any]) -> None:
        # A file name that is not valid UTF-8 comes out as JSON escapes.
        line = (json.dumps(record, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
        whole = self._file.tell()
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            self._file.truncate(whole)
            raise TwostepError(f"{self.path}: cannot write it: {error.strerror}") from error

    def close(self) -> None:
        self._file.close()
