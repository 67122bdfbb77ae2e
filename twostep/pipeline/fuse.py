"""Telling a plugin that fails on some images from one that is broken."""

from collections.abc import Iterator
from contextlib import contextmanager

from twostep.base.errors import ImageError, PluginError

FAILURES_IN_A_ROW = 8


class Fuse:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._failures = 0

    @contextmanager
    def one_image(self) -> Iterator[None]:
        """A plugin's error fails just this image, unless it has failed too many in a row."""
        try:
            yield
        except PluginError as error:
            self._failures += 1
            if self._failures >= FAILURES_IN_A_ROW:
                raise PluginError(f"{error}; stopped after {FAILURES_IN_A_ROW} failures in a row") from error
            raise ImageError(str(error)) from error
        self.reset()
