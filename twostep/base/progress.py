"""How long work lets its caller show progress."""

from collections.abc import Callable, Iterable
from typing import Any

type Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Wraps an iterable, given a label and its length, as `tqdm` does."""


def quietly(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    return items
