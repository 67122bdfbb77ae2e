"""Errors that a user can mend, and helpers that word them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class TwostepError(Exception):
    """A problem with the user's input or setup. The message names the file and the cause."""


class ImageError(TwostepError, ValueError):
    """One image cannot be used; a run over many goes on without it."""


class PluginError(TwostepError):
    """A plugin could not be loaded, raised, or broke its contract."""


_EXTRA_MODULES = {
    "train": "torch",
    "keras": "tensorflow",
    "supervision": "supervision",
    "video": "av",
    "ray": "ray",
}


def require_extra(extra: str, purpose: str) -> None:
    """Stop with the install command unless the extra is there. Imports nothing."""
    if find_spec(_EXTRA_MODULES[extra]) is None:
        raise TwostepError(
            f"{purpose} needs the '{extra}' extra: run pip install \".[{extra}]\" in the twostep folder"
        )


@contextmanager
def blaming(culprit: object, problem: str, kind: type[TwostepError] = TwostepError) -> Iterator[None]:
    """Turn whatever foreign code raises into one line: `culprit: problem (its reason)`."""
    try:
        yield
    except TwostepError:
        raise
    except Exception as error:
        # Native libraries put their call stack first and the reason last.
        reason = (str(error).strip().splitlines() or [""])[-1]
        raise kind(f"{culprit}: {problem} ({type(error).__name__}: {reason[:300]})") from error


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest valid one, or else the choices."""
    by_lower_case = {name.lower(): name for name in valid}
    if nearest := get_close_matches(wrong.lower(), by_lower_case, n=1):
        return f"did you mean '{by_lower_case[nearest[0]]}'?"
    return f"choose from {listing(by_lower_case.values())}"
