"""Reading each layout of YOLO export into candidates. All take the outputs for a batch of one image."""

from collections.abc import Sequence

from twostep.base.boxes import Floats, to_corners
from twostep.detectors import Candidates
from twostep.detectors.decode import decode_grids
from twostep.networks.cards import Head


def raw_grids(heads: Sequence[Head], outputs: Sequence[Floats], threshold: float) -> Candidates:
    """YOLOv5 and v7 without `--grid`: `(1, anchors, H, W, 5 + classes)` for each level."""
    levels = [output[0].transpose(0, 3, 1, 2) for output in outputs]
    return decode_grids(levels, heads, threshold)


def anchor_rows(classes: int, outputs: Sequence[Floats], threshold: float) -> Candidates:
    """YOLOv5, and v7 with `--grid`: rows of centre, size, objectness and class scores."""
    rows = outputs[0][0]
    rows = rows[rows[:, 4] > threshold]
    objectness = rows[:, 4:5]
    # YOLO trainers leave a lone class's score untrained.
    return Candidates(to_corners(rows[:, :4]), objectness * (rows[:, 5 : 5 + classes] if classes > 1 else 1))


def cell_columns(classes: int, outputs: Sequence[Floats], threshold: float) -> Candidates:
    """YOLOv8 and YOLO11: columns of centre, size and class scores."""
    columns = outputs[0][0, : 4 + classes]
    rows = columns[:, columns[4:].max(axis=0) > threshold].T
    return Candidates(to_corners(rows[:, :4]), rows[:, 4:])


def final_rows(classes: int, outputs: Sequence[Floats], threshold: float) -> Candidates:
    """YOLO26, and Ultralytics exports with NMS: rows of corners, score and class."""
    rows = outputs[0][0]
    rows = rows[rows[:, 4] > threshold]
    return Candidates.of_one_class(rows[:, :4], rows[:, 4], rows[:, 5].astype(int), classes)


def batch_rows(classes: int, outputs: Sequence[Floats], threshold: float) -> Candidates:
    """YOLOv7 with `--end2end`: rows of image number, corners, class and score."""
    rows = outputs[0]
    rows = rows[(rows[:, 0] == 0) & (rows[:, 6] > threshold)]
    return Candidates.of_one_class(rows[:, 1:5], rows[:, 6], rows[:, 5].astype(int), classes)
