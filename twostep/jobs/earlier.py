"""What an interrupted run had finished."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from twostep.pipeline.tally import Tally
from twostep.sinks.results_file import Record, read_records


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
    def read(cls, path: Path, finished: bool) -> "Earlier":
        """Failures at the end of an unfinished run are tried again: their cause may be what stopped it."""
        earlier = cls(path)
        pending: list[Record] = []
        for record, end in read_records(path) if path.is_file() else ():
            pending.append(record)
            if finished or record["error"] is None:
                for kept in pending:
                    earlier.tally.add_record(kept)
                    earlier.done.add(kept["image"])
                pending.clear()
                earlier.length, earlier.last_frame = end, record.get("frame", -1)
                earlier.video = record["image"] if "frame" in record and not finished else None
        earlier.done.discard(earlier.video)
        return earlier

    def has(self, name: str, frame: int | None) -> bool:
        return name == self.video and frame is not None and frame <= self.last_frame

    def video_records(self) -> Iterator[Record]:
        kept = takewhile(lambda line: line[1] <= self.length, read_records(self.path))
        return (record for record, _ in kept if record["image"] == self.video)
