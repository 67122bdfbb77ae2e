"""Reading an id or a name where either is accepted."""

import re
from collections.abc import Sequence

from twostep.base.errors import TwostepError, suggestion
from twostep.base.yamlfile import Unquoted
from twostep.config.schema import Reference


def plain_name(name: str) -> str:
    """A name without case or punctuation, so that `Car/Taxi` and `CarTaxi` agree."""
    return re.sub(r"[\W_]", "", name).casefold() or name


def same_names(first: Sequence[str], second: Sequence[str]) -> bool:
    return list(map(plain_name, first)) == list(map(plain_name, second))


def is_keyword(reference: Reference, keyword: str, names: Sequence[str]) -> bool:
    """Whether `id` or `-1` has its special meaning: it does unless it is quoted and is also a name."""
    return reference == keyword and (isinstance(reference, Unquoted) or keyword not in names)


def find_all(reference: Reference, names: Sequence[str]) -> list[int]:
    """The ids that a reference stands for. An unquoted number is an id; anything else is a name first."""
    if not isinstance(reference, str):
        return []
    is_id = reference.isdecimal() and len(reference) < 10 and int(reference) < len(names)
    if not (isinstance(reference, Unquoted) and reference.isdecimal()):
        if exact := [index for index, name in enumerate(names) if name == reference]:
            return exact
        if not reference.lstrip("-").replace(".", "").isdecimal():
            wanted = plain_name(reference)
            return [index for index, name in enumerate(names) if plain_name(name) == wanted]
    return [int(reference)] if is_id else []


def require_all(reference: Reference, names: Sequence[str], where: str, what: str) -> list[int]:
    if found := find_all(reference, names):
        return found
    if not isinstance(reference, str):
        raise TwostepError(f"{where}: expected one {what}, not {reference or 'nothing'}")
    if reference.lstrip("-").isdecimal():
        raise TwostepError(f"{where}: there is no {what} {reference}; the ids run from 0 to {len(names) - 1}")
    raise TwostepError(f"{where}: there is no {what} '{reference}'; {suggestion(reference, names)}")


def require_one(reference: Reference, names: Sequence[str], where: str, what: str = "class") -> int:
    first, *others = require_all(reference, names, where, what)
    if others:
        raise TwostepError(f"{where}: '{reference}' names {what} {first} and {others[0]}; give the id")
    return first
