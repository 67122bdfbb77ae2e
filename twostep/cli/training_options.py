"""Options that the training commands share."""

import argparse
from pathlib import Path

from pydantic import ValidationError

from twostep.base.errors import TwostepError
from twostep.base.schema import Schema, first_problem
from twostep.cli.terminal import say, with_progress
from twostep.training.settings import Display, Recipe

TERMINAL = Display(say, with_progress)


def add_run(parser: argparse.ArgumentParser, needs_out: bool = True) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=needs_out, metavar="DIR", help="a new folder, or a run to resume")
    add("--minutes", type=float, metavar="N", help="finish within this time, pacing the schedule to it")
    add("--device", help="where to train: cpu, cuda, or a GPU's number (default: cpu)")
    add("--threads", type=int, metavar="N", help="CPU threads (default: all)")
    add("--seed", type=int, help="without --minutes, the same seed gives the same model (default: 0)")


def add_recipe(parser: argparse.ArgumentParser, recipe: type[Recipe]) -> None:
    epochs, patience = (recipe.model_fields[name].default for name in ("epochs", "patience"))
    add = parser.add_argument
    add("--epochs", type=int, metavar="N", help=f"the most passes over the data (default: {epochs})")
    add("--patience", type=int, metavar="N", help=f"stop after N epochs without gain (default: {patience})")
    add("--batch-size", type=int, metavar="N", help="images a step (default: to suit the device)")
    add("--learning-rate", type=float, metavar="F", help="a factor on the built-in rates (default: 1)")


def chosen[SchemaT: Schema](schema: type[SchemaT], args: argparse.Namespace) -> SchemaT:
    """The options that are named like the schema's fields, checked by it."""
    try:
        return schema.model_validate({name: getattr(args, name, None) for name in schema.model_fields})
    except ValidationError as error:
        field, colon, cause = first_problem(error).partition(": ")
        flag = f"--{field.replace('_', '-')}" if field in schema.model_fields else field
        raise TwostepError(flag + colon + cause) from None
