"""An argument parser that answers a mistake in one line."""

import argparse
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NoReturn

from twostep.base.errors import TwostepError, listing, suggestion


class Parser(argparse.ArgumentParser):
    """Subcommands get this class too. A description is shown as it is written."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        raise TwostepError(f"{message} (see '{self.prog} --help')")

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Leftovers are refused here, by the subcommand whose flags they may be misspellings of."""
        if args == [] and self._subparsers:
            self.print_help()
            self.exit(2)
        namespace, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(self._explain(unknown))
        return namespace, []

    def _explain(self, unknown: list[str]) -> str:
        flags = self._option_string_actions
        if unknown[0].startswith("-"):
            nearest = get_close_matches(unknown[0], flags, n=1, cutoff=0.75)
            return f"unknown flag {unknown[0]}" + "".join(f"; did you mean {flag}?" for flag in nearest)
        advice = "; give one --source, such as a folder or a quoted glob" if "--source" in flags else ""
        return f"did not expect {listing(unknown, 3)}{advice}"

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            name = action.option_strings[0] if action.option_strings else str(action.metavar).lower()
            self.error(f"unknown {name} '{value}'; {suggestion(value, action.choices)}")
