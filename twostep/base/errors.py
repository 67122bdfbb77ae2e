"""Errors that a user can mend, and helpers that word them."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec

CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class TwostepError(Exception):
    """A problem with the user's input or setup. The message names the file and the cause."""

    def __str__(self) -> str:
        """One line, which cannot steer a terminal, whatever text it quotes from a file."""
        return CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], super().__str__())


class ImageError(TwostepError, ValueError):
    """One image cannot be used; a run over many goes on without it."""


class PluginError(TwostepError):
    """A plugin could not be loaded, raised, or broke its contract."""


_EXTRA_MODULES = {
    "train": ("torch", "timm", "efficientnet_pytorch", "nncf", "onnxruntime", "onnxscript"),
    "keras": ("tensorflow", "keras"),
    "supervision": ("supervision",),
    "video": ("av",),
    "ray": ("ray", "pyarrow", "pandas"),
}


def require_extra(extra: str, purpose: str) -> None:
    """Stop with the install command unless the extra is there. Imports nothing."""
    if not all(map(find_spec, _EXTRA_MODULES[extra])):
        # The pip of this very environment keeps the installed twostep, wherever that came from.
        command = shlex.join([sys.executable, "-m", "pip", "install", f"twostep[{extra}]"])
        raise TwostepError(f"{purpose} needs the '{extra}' extra: run {command}")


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
