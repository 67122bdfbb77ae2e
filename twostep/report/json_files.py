"""`metrics.json` and `predictions.json`."""

import json
import math
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from twostep.evaluation.comparison import Comparison
from twostep.evaluation.run import Evaluation
from twostep.report import figures
from twostep.report.verdict import verdict
from twostep.sinks.image_files import distinct_stems


def metrics_json(model: Evaluation, comparison: Comparison | None, rivals: Sequence[Evaluation]) -> str:
    metrics = _metrics(model)
    if comparison:
        metrics["baseline"] = _metrics(comparison.baseline)
        metrics["comparison"] = {
            "outcome": comparison.outcome,
            "verdict": verdict(model, comparison).headline,
            "map50": comparison.map50._asdict(),
            "map50_95": comparison.map50_95._asdict(),
            "detect_ms": {
                "model": comparison.model_milliseconds,
                "baseline": comparison.baseline_milliseconds,
            },
        }
    if rivals:
        metrics["ranking"] = [{"model": rival.title} | figures.overall(rival) for rival in rivals]
    return json.dumps(_finite(metrics), indent=1) + "\n"


def _metrics(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "model": evaluation.title,
        "dataset": evaluation.dataset,
        "split": evaluation.split,
        "images": len(evaluation.photos),
        **figures.overall(evaluation),
        "operating_conf": evaluation.pipeline.selection.conf_thres,
        "ceiling": evaluation.ceiling and figures.maps(evaluation.ceiling),
        "by_size": figures.by_size(evaluation),
        "timings_ms": evaluation.milliseconds,
        "per_class": figures.per_class(evaluation),
        "confusion": evaluation.operating.confusion.tolist(),
        "failures": evaluation.failures,
        "notes": evaluation.notes,
    }


def _finite(value: Any) -> Any:
    """JSON has no NaN, so a figure that is undefined becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    return value


def predictions_json(model: Evaluation) -> str:
    """COCO results. An image's id is its stem, or its path in the split if stems repeat."""
    names = [photo.name for photo in model.photos]
    ids = [PurePosixPath(name).stem for name in names]
    if len(set(ids)) < len(ids):
        ids = list(distinct_stems(names).values())
    rows = []
    for image_id, found in zip(ids, model.ranked, strict=True):
        xywh = found.xyxy.astype(float)
        xywh[:, 2:] -= xywh[:, :2]
        columns = found.class_id.tolist(), xywh.round(3).tolist(), found.confidence.tolist()
        rows += [
            {"image_id": image_id, "category_id": class_id, "bbox": box, "score": score}
            for class_id, box, score in zip(*columns, strict=True)
        ]
    return json.dumps(rows) + "\n"
