"""The work of one process: from input files to their output files and records."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from twostep.base.detections import Detections
from twostep.base.images import Pixels
from twostep.base.inputs import Input
from twostep.base.parallel import ordered_map
from twostep.jobs.earlier import Earlier
from twostep.pipeline import Pipeline, Result
from twostep.pipeline.sources import frames_of, is_live
from twostep.sinks.drawing import annotate
from twostep.sinks.image_files import ImageFiles
from twostep.sinks.results_file import Record


class Finished(NamedTuple):
    """An image or frame whose files are written."""

    record: Record
    seconds: dict[str, float]


@dataclass(frozen=True)
class Worker:
    pipeline: Pipeline
    files: ImageFiles
    track: bool = False
    vid_stride: int = 1
    show: Callable[[Pixels, str], None] | None = None

    def run(self, inputs: list[Input], earlier: Earlier | None = None) -> Iterator[Finished]:
        """In order. A video's file is whole before the record of the next input comes."""
        results: Iterator[Result]
        if earlier and inputs and inputs[0].name == earlier.video and not self.track:
            # A tracker needs the frames that led up to here, so with one they are simply run again.
            rest = frames_of(inputs, self.vid_stride)
            results = chain(self._replay(earlier, rest), self._process(rest, live=False))
        else:
            results = self._process(frames_of(inputs, self.vid_stride), any(map(is_live, inputs)))
        for _, same_input in groupby(results, key=lambda result: result.image):
            for result in self._into_video(same_input):
                if self.show and result.pixels is not None:
                    self.show(result.pixels, result.image)
                yield Finished(result.to_record(), result.seconds)

    def _process(self, frames: Iterable[Input], live: bool) -> Iterator[Result]:
        """A generator, so that it takes no frame until any replay is over."""
        results = self.pipeline.stream(frames, track=self.track)
        if live or not self.files.saving.takes_time:
            yield from map(self.files.save, results)
        else:
            yield from ordered_map(self.files.save, results, size_of=Result.pixel_bytes)

    def _replay(self, earlier: Earlier, frames: Iterator[Input]) -> Iterator[Result]:
        """Draw the recorded frames again, as a video cannot be appended to, but run no model on them."""
        for record, frame in zip(earlier.video_records(), frames, strict=False):
            if self.files.saving.pictures:
                found = Detections.from_records(record["detections"], self.pipeline.names)
                yield Result(frame.name, found, annotate(frame.read(), found), moment=frame.moment)

    def _into_video(self, results: Iterator[Result]) -> Iterator[Result]:
        for result in results:
            if result.moment and result.pixels is not None and self.files.saving.pictures:
                yield from self._write_video(self.files.video_path(result), result, results)
            else:
                yield result

    @staticmethod
    def _write_video(path: Path, first: Result, rest: Iterator[Result]) -> Iterator[Result]:
        from twostep.video.writing import writing_video

        assert first.pixels is not None and first.moment
        with writing_video(path, first.pixels, first.moment) as append:
            for result in chain([first], rest):
                if result.moment and result.pixels is not None:
                    append(result.pixels, result.moment)
                yield result
