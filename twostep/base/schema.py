"""Checking settings against a schema, with one plain line for the first problem."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from twostep.base.errors import TwostepError, suggestion


class Schema(BaseModel):
    """A mapping with known keys; an unknown one is answered with the nearest valid name."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        for key in content:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {suggestion(str(key), cls.model_fields)}")
        return {key: value for key, value in content.items() if value is not None}


def validated[ModelT: BaseModel](schema: type[ModelT], content: Any, where: object) -> ModelT:
    """Check `content` against a schema; the first problem is reported as `where: key: cause`."""
    with refusing(where):
        return schema.model_validate(content)


def first_problem(error: ValueError) -> str:
    """One line, where pydantic gives several for each problem."""
    if not isinstance(error, ValidationError):
        return str(error)
    problem = error.errors()[0]
    cause = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("model_type", "dict_type"):
        cause = "expected lines of the form 'key: value'"
    if problem["type"] != "value_error" and isinstance(problem["input"], str):
        cause += f", not '{problem['input'][:80]}'"
    return ": ".join([*map(str, problem["loc"]), cause])


@contextmanager
def refusing(where: object) -> Iterator[None]:
    """Report a ValueError of our own checks, or of a schema's, as `where: cause`."""
    try:
        yield
    except ValueError as error:
        raise TwostepError(f"{where}: {first_problem(error)}") from None


def _names_in_order(names: Any) -> Any:
    if not isinstance(names, dict):
        return names
    by_id = {str(key): name for key, name in names.items()}
    ids = [str(number) for number in range(len(names))]
    if missing := [number for number in ids if number not in by_id]:
        raise ValueError(f"ids must run from 0 without gaps, but {missing[0]} is missing")
    return [by_id[number] for number in ids]


Names = Annotated[tuple[str, ...], BeforeValidator(_names_in_order)]
"""Class names, given as a list or as a mapping from id to name."""
