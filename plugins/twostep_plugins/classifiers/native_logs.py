"""Keeping the start-up messages of native libraries off the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STANDARD_ERROR = 2


@contextmanager
def without_native_logs() -> Iterator[None]:
    """LiteRT and TensorFlow write to standard error as they load, and no setting stops that."""
    sys.stderr.flush()
    original, nowhere = os.dup(_STANDARD_ERROR), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, _STANDARD_ERROR)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, _STANDARD_ERROR)
        os.close(original)
        os.close(nowhere)
