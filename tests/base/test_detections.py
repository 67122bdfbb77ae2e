import numpy as np
import pytest

from twostep import Detections

FOUND = Detections.from_detector(np.arange(12).reshape(3, 4), [0.9, 0.5, 0.1], [1, 0, 1], ["car", "taxi"])


@pytest.mark.parametrize(
    ("index", "rows"),
    [(-1, [2]), (slice(1, None), [1, 2]), ([2, 0], [2, 0]), (FOUND.class_id == 0, [1]), ([], [])],
)
def test_indexing_chooses_rows_of_every_column(index, rows):
    assert FOUND[index].to_records() == [FOUND.to_records()[row] for row in rows]
    assert FOUND[index].xyxy.dtype == np.float32


@pytest.mark.parametrize("index", [3, None, [[0, 1]], (0, 1), np.array(0)])
def test_other_indices_are_refused(index):
    with pytest.raises(IndexError):
        FOUND[index]


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match=r"confidence has shape \(2,\), expected \(3,\)"):
        Detections.from_detector(FOUND.xyxy, [0.9, 0.5], FOUND.class_id, FOUND.names)
