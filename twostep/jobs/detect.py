"""A whole `detect` run: from a source to a finished run folder."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from twostep.base.errors import TwostepError, require_extra
from twostep.base.files import remove_partial_files, write_file
from twostep.base.inputs import Input
from twostep.base.run_files import RESULTS_FILE, SUMMARY_FILE
from twostep.jobs.earlier import Earlier
from twostep.jobs.identity import identity
from twostep.jobs.run_folder import run_folder
from twostep.jobs.worker import Finished, Worker
from twostep.pipeline import Pipeline
from twostep.pipeline.sources import is_live, is_video, list_inputs
from twostep.sinks.image_files import ImageFiles, Saving
from twostep.sinks.results_file import Record, ResultsFile
from twostep.sinks.tables import write_coco, write_table
from twostep.sinks.window import Window


@dataclass(frozen=True)
class Request:
    source: str
    weights: Path | None
    project: Path
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    """The keywords of `Pipeline.load`."""
    saving: Saving = field(default_factory=Saving)
    coco: bool = False
    csv: bool = False
    track: bool = False
    vid_stride: int = 1
    exist_ok: bool = False
    resume: bool = False
    ray: str | None = None


class Job:
    """Made by `start`. `records` does the work, and `finish` marks the folder as complete."""

    def __init__(self, request: Request, worker: Worker, inputs: list[Input]) -> None:
        self.request, self.folder, self._worker = request, worker.files.folder, worker
        self._earlier = Earlier.read(
            self.folder / RESULTS_FILE, finished=(self.folder / SUMMARY_FILE).exists()
        )
        self.tally, self.resumed = self._earlier.tally, self._earlier.tally.images
        self.to_do = [source for source in inputs if source.name not in self._earlier.done]
        self.to_do.sort(key=lambda source: source.name != self._earlier.video)
        self.is_live, self.has_video = any(map(is_live, inputs)), any(map(is_video, inputs))
        many = not self.is_live and (self.has_video or len(self.to_do) > 1)
        self.detector = worker.pipeline.describe(2 if many else 1)
        self.seconds = 0.0

    def records(self) -> Generator[Record]:
        (self.folder / SUMMARY_FILE).unlink(missing_ok=True)
        afresh = [source.name for source in self.to_do if source.name != self._earlier.video]
        self._worker.files.prepare(self._worker.pipeline.names, afresh)
        start = perf_counter()
        with closing(ResultsFile(self._earlier.path, self._earlier.length)) as results:
            for record, seconds in self._work():
                if self._earlier.has(record["image"], record.get("frame")):
                    continue
                results.append(record)
                self.tally.add_record(record)
                self.tally.add_times(seconds)
                self.seconds = perf_counter() - start
                yield record

    def finish(self) -> None:
        if self.request.ray:  # a job outlives its workers
            remove_partial_files(self.folder)
        if self.request.coco:
            write_coco(self._earlier.path, self._worker.pipeline.names)
        if self.request.csv:
            write_table(self._earlier.path)
        summary = {
            "images": self.tally.images,
            "failed": self.tally.failed,
            "classes": dict(self.tally.classes.most_common()),
            "detector": self.detector,
            "seconds": round(self.seconds, 3),
            "stage_milliseconds": self.tally.stage_milliseconds(),
        }
        write_file(self.folder / SUMMARY_FILE, json.dumps(summary, indent=1) + "\n")

    def _work(self) -> Iterable[Finished]:
        if self.request.ray is None:
            return self._worker.run(self.to_do, self._earlier)
        from twostep.jobs.ray_workers import run_on_ray

        cpus, gpu = self.request.settings.get("threads") or 1, self._worker.pipeline.runtime.device != "cpu"
        make_worker = partial(_remote_worker, self.request, self._worker.files, cpus, gpu)
        return run_on_ray(self.request.ray, make_worker, self.to_do, cpus, gpu)


def _remote_worker(request: Request, files: ImageFiles, cpus: int, gpu: bool) -> Worker:
    # Ray shows each actor its own GPU as the first.
    settings: dict[str, Any] = request.settings | {"threads": cpus, "device": "cuda" if gpu else "cpu"}
    return Worker(Pipeline.load(request.weights, **settings), files, request.track, request.vid_stride)


@contextmanager
def start(request: Request) -> Iterator[Job]:
    """Check everything that can be checked, and only then touch the run's folder."""
    inputs = list_inputs(request.source)
    _check(request, inputs)
    show: Callable[..., None] | None = Window().show if request.saving.on_screen else None
    pipeline = Pipeline.load(request.weights, **request.settings)
    source = inputs[0].name if is_live(inputs[0]) else str(Path(request.source).expanduser().resolve())
    saved = {f"save_{key}": value for key, value in asdict(request.saving).items() if key != "on_screen"}
    settings = request.settings | saved | {"track": request.track, "vid_stride": request.vid_stride}
    this_job = identity(pipeline, source, settings)
    with run_folder(request.project, request.name, this_job, request.exist_ok, request.resume) as folder:
        files = ImageFiles(folder, request.saving, [source.name for source in inputs])
        yield Job(request, Worker(pipeline, files, request.track, request.vid_stride, show), inputs)


def _lies_in(folder: Path, file: Path) -> bool:
    """Either the file or, if it is a link, the link itself."""
    return any(place.resolve().is_relative_to(folder) for place in (file, file.parent))


def _check(request: Request, inputs: list[Input]) -> None:
    if request.vid_stride < 1:
        raise TwostepError(f"--vid-stride must be at least 1, not {request.vid_stride}")
    if is_live(inputs[0]) and (request.resume or request.ray):
        raise TwostepError(f"{inputs[0].name}: a live source can be neither resumed nor run on Ray")
    if request.ray:
        require_extra("ray", "--ray")
        if request.saving.on_screen:
            raise TwostepError("--view-img cannot show what other processes draw; leave out --ray")
    if request.exist_ok:
        folder = (request.project / request.name).resolve()
        for source in inputs:
            if isinstance(source.image, Path) and _lies_in(folder, source.image):
                raise TwostepError(
                    f"{folder}: holds the input {source.image}; choose another --project or --name"
                )
