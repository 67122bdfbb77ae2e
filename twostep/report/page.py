"""`report.html`: one file with no scripts and no outside references."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from twostep import __version__
from twostep.evaluation.comparison import DRAWS, Comparison
from twostep.evaluation.run import Evaluation
from twostep.report import figures
from twostep.report.gallery import gallery
from twostep.report.verdict import verdict

_MATRIX_CLASSES = 24
_CURVES = 47


class Curves(NamedTuple):
    title: str
    lines: list[str]
    """SVG points in a 100 by 100 box, for each model."""


def render_page(model: Evaluation, comparison: Comparison | None, rivals: Sequence[Evaluation]) -> str:
    environment = Environment(
        loader=PackageLoader("twostep.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": figures.percent, "points": figures.points}
    models = [comparison.baseline, model] if comparison else [model]
    shown = _most_confused(models)
    return environment.get_template("report.html").render(
        version=__version__,
        model=model,
        comparison=comparison,
        draws=DRAWS,
        verdict=verdict(model, comparison),
        notes=dict.fromkeys(note for each in models for note in each.notes),
        headings=figures.HEADINGS,
        columns=[_column(each, shown) for each in models],
        matrix_names=[model.names[index] for index in shown]
        + ["other classes"] * (len(shown) < len(model.names)),
        rivals=[(rival, figures.overall(rival)) for rival in rivals],
        curves=_curves(models),
        gallery=gallery(model),
    )


def _column(evaluation: Evaluation, shown: list[int]) -> dict[str, Any]:
    return {
        "evaluation": evaluation,
        "overall": figures.overall(evaluation),
        "per_class": figures.per_class(evaluation),
        "by_size": figures.by_size(evaluation),
        "matrix": _condensed(evaluation.operating.confusion, shown).tolist(),
    }


def _most_confused(models: Sequence[Evaluation]) -> list[int]:
    """The classes that a matrix has room for, in the dataset's order."""
    confusion = np.sum([each.operating.confusion for each in models], axis=0)
    errors = (confusion.sum(axis=0) + confusion.sum(axis=1) - 2 * confusion.diagonal())[:-1]
    return sorted(np.argsort(-errors, kind="stable")[:_MATRIX_CLASSES].tolist())


def _condensed(confusion: np.ndarray, shown: list[int]) -> np.ndarray:
    """The matrix with the classes that are not shown summed into one row and column."""
    others = sorted(set(range(len(confusion) - 1)).difference(shown))
    groups = [[index] for index in shown] + [others] * bool(others) + [[len(confusion) - 1]]
    return np.array([[confusion[np.ix_(rows, columns)].sum() for columns in groups] for rows in groups])


def _curves(models: Sequence[Evaluation]) -> list[Curves]:
    """The mean curve, then those of the weakest classes."""
    ap50 = models[-1].scores.ap[:, 0]
    labelled = sorted(np.flatnonzero(~np.isnan(ap50)).tolist(), key=lambda index: ap50[index])
    precisions = np.array([[each.matches.precision_curve(index) for each in models] for index in labelled])
    titles = ["All classes", *(models[-1].names[index] for index in labelled[:_CURVES])]
    return [
        Curves(title, [" ".join(f"{x},{100 - 100 * y:.0f}" for x, y in enumerate(line)) for line in lines])
        for title, lines in zip(titles, [precisions.mean(axis=0), *precisions], strict=False)
    ]
