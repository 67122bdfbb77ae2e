"""Evaluation results as files: `metrics.json`, `predictions.json` and `report.html`."""

from collections.abc import Sequence
from pathlib import Path

from twostep.base.files import write_file, write_lines
from twostep.evaluation.comparison import Comparison
from twostep.evaluation.run import Evaluation
from twostep.report.json_files import metrics_json, predictions_json
from twostep.report.page import render_page


def write_report(
    folder: Path, model: Evaluation, comparison: Comparison | None = None, rivals: Sequence[Evaluation] = ()
) -> None:
    """Write the files for `model`. `rivals` are all the models tried, best first, if several were."""
    write_file(folder / "metrics.json", metrics_json(model, comparison, rivals))
    write_file(folder / "predictions.json", predictions_json(model))
    write_lines(folder / "classes.txt", model.names)
    write_file(folder / "report.html", render_page(model, comparison, rivals).encode(errors="replace"))
