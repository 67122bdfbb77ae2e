"""What the pipeline knows about one image."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from twostep.base.detections import Detections
from twostep.base.images import Pixels
from twostep.base.inputs import Moment


@dataclass(eq=False)
class Result:
    image: str
    """The image's name, relative to the source folder."""
    detections: Detections
    pixels: Pixels | None = field(default=None, repr=False)
    width: int | None = None
    height: int | None = None
    error: str | None = None
    moment: Moment | None = field(default=None, repr=False)
    seconds: dict[str, float] = field(default_factory=dict, repr=False)
    """Time spent in each stage."""
    proposals: Detections | None = field(default=None, repr=False)
    """When ranking for mAP: the detector's boxes, under each class that they may be."""
    ranked: Detections | None = field(default=None, repr=False)
    """When ranking for mAP: those boxes after the second stage."""

    @property
    def frame(self) -> int | None:
        """The frame's number in its video, from 0; None for a still image."""
        return self.moment.frame if self.moment else None

    def pixel_bytes(self) -> int:
        return 3 * (self.width or 0) * (self.height or 0)

    def fail(self, error: str) -> None:
        self.error, self.detections = error, self.detections[:0]
        self.proposals = self.ranked = None

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.seconds[stage] = perf_counter() - start

    def to_record(self) -> dict[str, Any]:
        """This image's line of `results.jsonl`."""
        return {
            "image": self.image,
            **({"frame": self.frame} if self.moment else {}),
            "width": self.width,
            "height": self.height,
            "error": self.error,
            "detections": self.detections.to_records(),
        }
