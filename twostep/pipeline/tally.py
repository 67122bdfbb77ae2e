"""Running totals over a stream of results."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Tally:
    images: int = 0
    failed: int = 0
    classes: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    timed: int = 0

    def add_record(self, record: dict[str, Any]) -> None:
        self.images += 1
        self.failed += record["error"] is not None
        self.classes.update(detection["class_name"] for detection in record["detections"])

    def add_times(self, seconds: dict[str, float]) -> None:
        self.timed += bool(seconds)
        for stage, spent in seconds.items():
            self.seconds[stage] += spent

    def stage_milliseconds(self) -> dict[str, float]:
        """Each stage's time for an image. Stages overlap, so these add up to more than the clock shows."""
        return {stage: round(1000 * spent / self.timed, 2) for stage, spent in self.seconds.items()}
