"""What makes two runs the same, so that one may continue the other."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from twostep.base.files import content_digest
from twostep.config.schema import CLASSES_FILE, MODELS_FILE
from twostep.pipeline import Pipeline

FORMAT = 1

_MAY_CHANGE = ("threads", "second_stage")  # the second stage is known by its files, wherever they lie


def identity(pipeline: Pipeline, source: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    models = {role: content_digest(path) for role, path in _model_files(pipeline)}
    kept = {key: value for key, value in settings.items() if key not in _MAY_CHANGE}
    return json.loads(json.dumps({"format": FORMAT, "source": source} | kept | models))


def _model_files(pipeline: Pipeline) -> Iterator[tuple[str, Path]]:
    for number, path in enumerate(pipeline.first_stage.files):
        yield f"detector's {path.suffix} file" if number else "weights", path
    if stage := pipeline.second_stage:
        yield from ((name, stage.folder / name) for name in (CLASSES_FILE, MODELS_FILE))
        for number, step in enumerate(stage.steps, 1):
            yield from ((f"{path.name} of entry {number}", path) for path in step.files)


def differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    return [key for key in {**first, **second} if first.get(key) != second.get(key)]
