"""The boxes found in one image, as NumPy columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from twostep.base.boxes import Floats, Indices
from twostep.base.errors import require_extra

if TYPE_CHECKING:
    import supervision

_COLUMNS = {
    "xyxy": np.float32,
    "confidence": np.float32,
    "class_id": np.int64,
    "detector_confidence": np.float32,
    "detector_class_id": np.int64,
    "track_id": np.int64,
}


@dataclass(frozen=True, eq=False)
class Detections:
    """One row per box, in pixels of the upright image. Index it as you would a column."""

    xyxy: Floats
    confidence: Floats
    class_id: Indices
    detector_confidence: Floats
    detector_class_id: Indices
    names: Sequence[str] = field(repr=False)
    detector_names: Sequence[str] = field(repr=False)
    track_id: Indices | None = None

    def __post_init__(self) -> None:
        count = len(self.xyxy)
        for name, values in self._columns().items():
            column = vars(self)[name] = np.asarray(values, _COLUMNS[name])
            if column.shape != (expected := (count, 4) if name == "xyxy" else (count,)):
                raise ValueError(f"{name} has shape {column.shape}, expected {expected}")

    @classmethod
    def from_detector(cls, xyxy: Floats, confidence: Floats, class_id: Indices, names: Sequence[str]) -> Self:
        """Boxes that no classifier has seen."""
        return cls(xyxy, confidence, class_id, confidence, class_id, names, names)

    @classmethod
    def empty(cls, names: Sequence[str] = ()) -> Self:
        return cls.from_detector(np.empty((0, 4)), np.empty(0), np.empty(0, int), names)

    @classmethod
    def from_records(cls, records: Sequence[dict[str, Any]], names: Sequence[str]) -> Self:
        """The boxes, confidences and classes of a line of `results.jsonl`."""
        xyxy, confidence, class_id = (
            np.array([row[key] for row in records]) for key in ("xyxy", "confidence", "class_id")
        )
        return cls.from_detector(xyxy.reshape(-1, 4), confidence, class_id, names)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of several detections that have the same classes."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._columns()
        }
        return replace(parts[0], **columns)

    def _columns(self) -> dict[str, Any]:
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, int | np.integer):
            rows = [rows]
        columns = {name: column[rows] for name, column in self._columns().items()}
        if columns["confidence"].ndim != 1:
            raise IndexError("Detections take a row, a slice, a mask or a list of rows")
        chosen = object.__new__(type(self))  # rows of valid columns need no checking again
        vars(chosen).update(vars(self), **columns)
        return chosen

    @property
    def class_name(self) -> np.ndarray:
        return np.array([self.names[index] for index in self.class_id.tolist()], dtype=str)

    @property
    def detector_class(self) -> np.ndarray:
        return np.array([self.detector_names[index] for index in self.detector_class_id.tolist()], dtype=str)

    def to_records(self) -> list[dict[str, Any]]:
        """The rows as `results.jsonl` has them."""
        columns = {
            "xyxy": self.xyxy.astype(float).round(2),
            "class_id": self.class_id,
            "class_name": self.class_name,
            "confidence": self.confidence.astype(float).round(4),
            "detector_class": self.detector_class,
            "detector_confidence": self.detector_confidence.astype(float).round(4),
        }
        if self.track_id is not None:
            columns["track_id"] = self.track_id
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def to_supervision(self) -> supervision.Detections:
        require_extra("supervision", "to_supervision()")
        import supervision

        data = {name: getattr(self, name) for name in ("class_name", "detector_class", "detector_confidence")}
        return supervision.Detections(
            self.xyxy, confidence=self.confidence, class_id=self.class_id, tracker_id=self.track_id, data=data
        )
