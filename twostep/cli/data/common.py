"""Options and endings that several tools share."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from twostep.cli import SOME_FAILED
from twostep.cli.terminal import counted, say, show_table, warn


class _CommaSeparated(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        parts = [part.strip() for value in values for part in value.split(",")]
        setattr(namespace, self.dest, (getattr(namespace, self.dest) or []) + parts)


def add_list(parser: argparse.ArgumentParser, option: str, metavar: str, help: str) -> None:
    """An option whose values may be parted by spaces or by commas."""
    parser.add_argument(option, nargs="+", action=_CommaSeparated, metavar=metavar, help=help)


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a data.yaml, or a dataset's folder")


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, help="the same seed gives the same result (default: 0)"
    )


def add_detector(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--weights", type=Path, metavar="W", help=help)
    parser.add_argument("--img-size", "--img", type=int, metavar="N", help="the detector's input size")


def announce(images: Mapping[str, int], out: Path) -> None:
    splits = ", ".join(f"{split} {count:,}" for split, count in images.items())
    say(f"{counted(sum(images.values()), 'image')} ({splits}) in {out}")


def show_losses(before: Mapping[str, int], after: Mapping[str, int]) -> None:
    """A table of the classes that lost boxes."""
    if rows := [
        (name, f"{had:,}", f"{after[name]:,}") for name, had in sorted(before.items()) if after[name] < had
    ]:
        show_table(["class", "before", "after"], rows)
        say()


def status_after(failures: Sequence[str]) -> int:
    """Name the images that were left out, and give the exit status."""
    for failure in failures:
        warn(failure)
    if failures:
        warn(f"{counted(len(failures), 'image')} left out")
    return SOME_FAILED if failures else 0
