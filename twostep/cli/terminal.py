"""What commands show: progress on standard error, results on standard output."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

SHOWN_FAILURES = 10

# With markup and emoji off, a name such as "[red]" or ":dog:" is printed as it is.
_PLAIN: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False}
# Of the processes that torchrun starts, the first speaks for all.
_IS_FOLLOWER = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK") != "0"

console = Console(quiet=_IS_FOLLOWER, **_PLAIN)
messages = Console(quiet=_IS_FOLLOWER, stderr=True, **_PLAIN)


def say(text: str = "", style: str | None = None) -> None:
    console.print(text, style=style, soft_wrap=True)


def warn(text: str) -> None:
    messages.print(text, style="yellow", soft_wrap=True)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` columns are words and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console.print(table)


def with_progress[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Pass items through, with a progress bar where a person is watching."""
    if not messages.is_terminal:
        yield from items
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=messages, transient=True, refresh_per_second=4) as progress:
        yield from progress.track(items, total=total)
