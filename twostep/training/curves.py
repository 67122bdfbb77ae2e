"""A run's history, as a table and as a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twostep.base.files import write_file

_WIDTH, _HEIGHT, _MARGIN = 260, 200, 44  # of one panel
_INK = "#2563eb"


class Epoch(NamedTuple):
    number: int
    seconds: float
    """Since the run began."""
    losses: dict[str, float]
    scores: dict[str, float]
    """Of the averaged weights, on the validation split."""

    @property
    def figures(self) -> dict[str, float]:
        return {f"{name}_loss": loss for name, loss in self.losses.items()} | {
            f"val_{name}": score for name, score in self.scores.items()
        }

    def __str__(self) -> str:
        figures = "  ".join(f"{name} {value:.3f}" for name, value in self.figures.items())
        return f"epoch {self.number:3}  {self.seconds / 60:5.1f} min  {figures}"


def write_curves(out: Path, history: Sequence[Epoch]) -> None:
    """Write `history.csv` and `curves.svg`."""
    names = list(history[0].figures)
    table = np.array([[epoch.number, epoch.seconds, *epoch.figures.values()] for epoch in history])
    rows = [["epoch", "seconds", *names], *([f"{value:.6g}" for value in row] for row in table)]
    write_file(out / "history.csv", "".join(",".join(row) + "\n" for row in rows))
    panels = "".join(_panel(place, name, table[:, 2 + place]) for place, name in enumerate(names))
    write_file(
        out / "curves.svg",
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH * len(names)} {_HEIGHT}" '
        f'font-family="sans-serif" font-size="11" style="background:white">{panels}</svg>\n',
    )


def _panel(place: int, title: str, values: np.ndarray) -> str:
    left, right, top, bottom = _MARGIN, _WIDTH - 10, 28, _HEIGHT - 28
    xs = np.linspace(left, right, len(values))
    ys = np.interp(values, [values.min(), values.max()], [bottom, top])
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    return (
        f'<g transform="translate({place * _WIDTH})" text-anchor="end">'
        f'<text x="{left}" y="16" text-anchor="start" font-weight="bold">{title}</text>'
        f'<path d="M{left} {top}V{bottom}H{right}" fill="none" stroke="#999"/>'
        f'<text x="{left - 4}" y="{top + 4}">{values.max():.3g}</text>'
        f'<text x="{left - 4}" y="{bottom}">{values.min():.3g}</text>'
        f'<text x="{right}" y="{bottom + 16}">epoch {len(values)}</text>'
        f'<polyline points="{points}" fill="none" stroke="{_INK}" stroke-width="2"/></g>'
    )
