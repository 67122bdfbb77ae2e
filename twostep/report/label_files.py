"""The scored boxes as YOLO label files."""

from pathlib import Path

from twostep.base.files import write_file
from twostep.evaluation.run import Evaluation
from twostep.sinks.image_files import distinct_stems, label_text


def write_labels(folder: Path, model: Evaluation, with_confidence: bool) -> None:
    stems = distinct_stems([photo.name for photo in model.photos])
    for photo, found in zip(model.photos, model.ranked, strict=True):
        write_file(folder / f"{stems[photo.name]}.txt", label_text(found, photo.size, with_confidence))
