"""Following boxes from frame to frame, and voting on the detector's class for each.

Tracker packages bring SciPy and a second OpenCV, and take longer to import than twostep takes to start.
"""

from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from twostep.base.boxes import Floats, iou, match, nms
from twostep.base.detections import Detections

_LEAST_OVERLAP = 0.2
_SAME_CLASS_BONUS = 0.1
_ONE_OBJECT = 0.7  # boxes that overlap more are one object under two classes
_PATIENCE = 30  # frames that a track waits for its object to be seen again
_SMOOTHING = 0.5


@dataclass
class _Track:
    id: int
    xyxy: Floats
    votes: Floats
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    unseen: int = 0

    def expected(self) -> Floats:
        return self.xyxy + np.tile(self.velocity, 2) * self.unseen

    def see(self, xyxy: Floats) -> None:
        if self.unseen:
            shift = (xyxy - self.xyxy).reshape(2, 2).mean(axis=0) / self.unseen
            self.velocity = self.velocity + _SMOOTHING * (shift - self.velocity)
        self.xyxy, self.unseen = xyxy, 0


class Tracker:
    """Matches by overlap with where each track should be now. Ids count from 1."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = count(1)

    @property
    def alive(self) -> set[int]:
        return {track.id for track in self._tracks}

    def update(self, found: Detections) -> Detections:
        """The next frame's detections, each with its track's id and its track's class."""
        found = found[nms(found.xyxy, found.confidence, _ONE_OBJECT)]
        for track in self._tracks:
            track.unseen += 1
        waiting = self._tracks = [track for track in self._tracks if track.unseen <= _PATIENCE]
        overlaps = iou(found.xyxy, np.reshape([track.expected() for track in waiting], (-1, 4)))
        # The detector's class flickers too, so it only breaks ties.
        same_class = found.class_id[:, None] == [track.votes.argmax() for track in waiting]
        fit = (overlaps + _SAME_CLASS_BONUS * same_class) * (overlaps >= _LEAST_OVERLAP)
        order = np.argsort(-fit.max(axis=1, initial=0), kind="stable")
        partners = match(fit[order], _LEAST_OVERLAP)[np.argsort(order)]

        tracks = []
        for row, partner in enumerate(partners):
            if partner < 0:
                self._tracks.append(_Track(next(self._ids), found.xyxy[row], np.zeros(len(found.names))))
            track = self._tracks[partner]
            track.see(found.xyxy[row])
            track.votes[found.class_id[row]] += found.confidence[row]
            tracks.append(track)
        voted = np.array([track.votes.argmax() for track in tracks], int)
        return replace(
            found,
            class_id=voted,
            detector_class_id=voted,
            track_id=np.array([track.id for track in tracks], int),
        )
