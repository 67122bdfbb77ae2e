"""Telling a plugin that fails on some images from one that is broken."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from twostep.base.errors import ImageError, PluginError

FAILURES_IN_A_ROW = 8


class Fuse:
    def __init__(self) -> None:
        self._failures = 0
        self._has_worked = False

    def note_success(self) -> None:
        self._failures, self._has_worked = 0, True

    @contextmanager
    def one_image(self, trial: Callable[[], object]) -> Iterator[None]:
        """A plugin's error fails just this image, unless the plugin seems broken.

        It does after many failures in a row, if it has never worked or now fails `trial` as well.
        """
        try:
            yield
        except PluginError as error:
            self._failures += 1
            if self._failures % FAILURES_IN_A_ROW == 0 and not (self._has_worked and _passes(trial)):
                raise PluginError(f"{error}; stopped after {self._failures} failures in a row") from error
            raise ImageError(str(error)) from error
        self.note_success()


def _passes(trial: Callable[[], object]) -> bool:
    try:
        trial()
    except PluginError:
        return False
    return True
