"""The scored boxes as YOLO label files."""

from pathlib import Path

import numpy as np

from twostep.base.files import write_file
from twostep.base.labels import format_labels
from twostep.evaluation.run import Evaluation
from twostep.sinks.image_files import distinct_stems


def write_labels(folder: Path, model: Evaluation, with_confidence: bool) -> None:
    stems = distinct_stems([photo.name for photo in model.photos])
    for photo, found in zip(model.photos, model.ranked, strict=True):
        fractions = found.xyxy / np.array(photo.size * 2)
        rows = format_labels(found.class_id, fractions, found.confidence if with_confidence else None)
        write_file(folder / f"{stems[photo.name]}.txt", rows)
