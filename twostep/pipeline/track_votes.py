"""Classifier answers averaged along each track, and asked for again only when that could change them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from twostep.base.boxes import Floats, Indices, area
from twostep.base.detections import Detections
from twostep.base.images import Pixels
from twostep.pipeline.answers import Answers
from twostep.pipeline.steps import View

INTERVAL = 30  # frames
GROWTH = 1.5  # in area
SURE = 0.7


@dataclass
class _Vote:
    total: Floats
    weight: float = 0.0
    looks: int = 0
    frame: int = 0
    largest: float = 0.0

    def add(self, probabilities: Floats, size: float, frame: int) -> None:
        """A larger view counts for more."""
        self.total, self.weight = self.total + size * probabilities, self.weight + size
        self.looks, self.frame, self.largest = self.looks + 1, frame, max(self.largest, size)

    @property
    def mean(self) -> Floats:
        return self.total / self.weight

    def is_due(self, size: float, frame: int) -> bool:
        # Waiting twice as long each time keeps an object that stays unclear from being asked every frame.
        wait = INTERVAL if self.mean.max() >= SURE else min(2**self.looks, INTERVAL)
        return frame > self.frame and (frame - self.frame >= wait or size > GROWTH * self.largest)


class TrackVotes:
    """One video's votes."""

    def __init__(self) -> None:
        self._votes: dict[tuple[View, int], _Vote] = {}
        self._frame = 0

    def next_frame(self, pixels: Pixels, found: Detections, alive: Collection[int]) -> Answers:
        self._frame += 1
        self._votes = {key: vote for key, vote in self._votes.items() if key[1] in alive}
        return _VotedAnswers(pixels, found, self._votes, self._frame)


class _VotedAnswers(Answers):
    def __init__(
        self, pixels: Pixels, found: Detections, votes: dict[tuple[View, int], _Vote], frame: int
    ) -> None:
        super().__init__([pixels])
        assert found.track_id is not None
        self._track_at = dict(zip(map(tuple, found.xyxy.tolist()), found.track_id.tolist(), strict=True))
        self._votes, self._frame = votes, frame

    def ask(self, view: View, image: Indices, xyxy: Floats, batch_size: int) -> Floats:
        keys = [(view, self._track_at[tuple(box)]) for box in xyxy.tolist()]
        sizes = (area(xyxy) + 1).tolist()
        due = [
            row
            for row, key in enumerate(keys)
            if key not in self._votes or self._votes[key].is_due(sizes[row], self._frame)
        ]
        fresh = super().ask(view, image[due], xyxy[due], batch_size)
        if self.failures:
            return np.zeros((len(keys), view.classifier.outputs))
        for row, probabilities in zip(due, fresh, strict=True):
            self._votes.setdefault(keys[row], _Vote(np.zeros(len(probabilities)))).add(
                probabilities, sizes[row], self._frame
            )
        return np.array([self._votes[key].mean for key in keys])
