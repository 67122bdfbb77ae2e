"""A dataset's class counts and box sizes as an SVG picture."""

import re
from collections.abc import Iterator
from html import escape

import numpy as np

from twostep_datasets.counting import Stats

_COLOURS = {"train": "#2563a8", "val": "#e8a33d", "test": "#3f9e7c"}
_ROW, _TOP, _PANEL, _GAP = 22, 64, 320, 80
_LETTER = 7  # about a letter's width
_LONGEST_NAME = 40
_SIZE_TICKS = (0.01, 0.03, 0.1, 0.3, 1.0)


def plot_stats(stats: Stats) -> str:
    """A row per class, the commonest first: its boxes in each split, and the spread of their sizes."""
    names = [name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…" for name in stats.names]
    left = 24 + _LETTER * max(map(len, names))
    right = left + _PANEL + _GAP
    width, height = right + _PANEL + 30, _TOP + _ROW * len(names) + 16
    shapes = [_bar(0, width, height / 2, height, "white"), *_legend(stats, left), *_size_axis(right, height)]
    totals = stats.total_boxes
    scale = _PANEL / totals.max()
    for row, index in enumerate(np.argsort(-totals, kind="stable")):
        x, y = left, _TOP + _ROW * (row + 0.5)
        shapes.append(_text(left - 8, y, names[index], 'text-anchor="end"'))
        for split, counts in stats.boxes.items():
            shapes.append(_bar(x, x + counts[index] * scale, y, 14, _COLOURS[split]))
            x += counts[index] * scale
        shapes.append(_text(x + 6, y, f"{totals[index]:,}"))
        if totals[index]:
            least, low, median, high, most = (right + _along(size) for size in stats.sizes[index])
            shapes.append(_bar(least, most, y, 2, "#9aa5b1") + _bar(low, high, y, 12, "#9aa5b1"))
            shapes.append(_bar(median - 1, median + 1, y, 16, "#1f2933"))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="12" fill="#1f2933">\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _legend(stats: Stats, left: float) -> Iterator[str]:
    yield _text(left, 20, "Boxes", 'font-weight="bold"')
    for place, split in enumerate(stats.boxes):
        x = left + 70 * place
        yield _bar(x, x + 12, _TOP - 18, 12, _COLOURS[split]) + _text(x + 17, _TOP - 18, split)


def _size_axis(left: float, height: float) -> Iterator[str]:
    yield _text(left, 20, "Box side as a share of the image's", 'font-weight="bold"')
    for tick in _SIZE_TICKS:
        x = left + _along(tick)
        yield _text(x, _TOP - 18, f"{tick:.0%}", 'text-anchor="middle"')
        yield _bar(x - 0.5, x + 0.5, (_TOP + height - 16) / 2, height - _TOP - 8, "#e4e7eb")


def _along(size: float) -> float:
    """On a logarithmic axis, with anything smaller than the first tick at its start."""
    return _PANEL * (1 - np.log(max(size, _SIZE_TICKS[0])) / np.log(_SIZE_TICKS[0]))


def _bar(start: float, end: float, y: float, thickness: float, colour: str) -> str:
    place = f'x="{start:.1f}" y="{y - thickness / 2:.1f}" width="{end - start:.1f}" height="{thickness}"'
    return f'<rect {place} fill="{colour}"/>'


def _text(x: float, y: float, words: str, style: str = "") -> str:
    printable = re.sub(r"[\x00-\x1f]", " ", words)  # XML cannot hold control characters
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" {style}>{escape(printable)}</text>'
