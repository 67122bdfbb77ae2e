"""What an interrupted run had finished."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from twostep.pipeline.tally import Tally
from twostep.sinks.results_file import Record, read_records

_RETRIED_RECORDS = 64


@dataclass
class Earlier:
    path: Path
    tally: Tally = field(default_factory=Tally)
    done: set[str] = field(default_factory=set)
    length: int = 0
    """How many bytes of the results file to keep."""
    video: str | None = None
    """The video that the run stopped in, if any, and the last frame of it that has a record."""
    last_frame: int = -1

    @classmethod
    def read(cls, path: Path, finished: bool) -> Earlier:
        """Failures near the end of an unfinished run are tried again: their cause may be what stopped it."""
        earlier = cls(path)
        latest: deque[tuple[Record, int]] = deque()
        for line in read_records(path) if path.is_file() else ():
            latest.append(line)
            if len(latest) > _RETRIED_RECORDS:
                earlier._keep(*latest.popleft())
        for line in takewhile(lambda line: finished or line[0]["error"] is None, latest):
            earlier._keep(*line)
        if finished:
            earlier.video = None
        earlier.done.discard(earlier.video)
        return earlier

    def _keep(self, record: Record, end: int) -> None:
        self.tally.add_record(record)
        self.done.add(record["image"])
        self.length, self.last_frame = end, record.get("frame", -1)
        self.video = record["image"] if "frame" in record else None

    def has(self, name: str, frame: int | None) -> bool:
        return name == self.video and frame is not None and frame <= self.last_frame

    def video_records(self) -> Iterator[Record]:
        kept = takewhile(lambda line: line[1] <= self.length, read_records(self.path))
        return (record for record, _ in kept if record["image"] == self.video)
