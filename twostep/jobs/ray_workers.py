"""The same workers as Ray Data actors, each with its own copy of the models."""

import json
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twostep.base.errors import TwostepError, blaming
from twostep.base.inputs import Input, is_video_name
from twostep.jobs.ray_cluster import LOCAL, connected
from twostep.jobs.worker import Finished, Worker

_IMAGES_A_TASK = 32
_RECORDS_A_BLOCK = 256


def run_on_ray(
    address: str, make_worker: Callable[[], Worker], inputs: list[Input], cpus: int, gpu: bool
) -> Iterator[Finished]:
    """In input order. Every node must see the inputs, the models and the run's folder at the same paths."""
    if not inputs:
        return
    tasks = _tasks(inputs)
    with connected(address) as ray:
        settings = ray.data.DataContext.get_current()
        settings.execution_options.preserve_order = True
        settings.enable_progress_bars = settings.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        available = ray.cluster_resources()
        room = min(available.get("CPU", 0) // cpus, available.get("GPU", 0) if gpu else len(tasks))
        rows = ray.data.from_items(
            [{"task": json.dumps(task)} for task in tasks], override_num_blocks=len(tasks)
        ).map_batches(
            _Actor,
            fn_constructor_args=[
                _Setup(make_worker, Path.cwd(), {"HOME": str(Path.home())} if address == LOCAL else {})
            ],
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=max(int(min(room, len(tasks))), 1), max_size=len(tasks)
            ),
            num_cpus=cpus,
            num_gpus=int(gpu),
        )
        with blaming(f"Ray at {address}", "the job failed"):
            for row in rows.iter_rows():
                if isinstance(content := json.loads(row["finished"]), str):
                    raise TwostepError(content)
                yield Finished(*content)


def _tasks(inputs: list[Input]) -> list[list[tuple[str, str]]]:
    """Runs of neighbouring files; a video ends its run."""
    tasks: list[list[tuple[str, str]]] = [[]]
    for source in inputs:
        if len(tasks[-1]) >= _IMAGES_A_TASK or (tasks[-1] and is_video_name(Path(tasks[-1][-1][0]).name)):
            tasks.append([])
        tasks[-1].append((source.name, str(source.image)))
    return tasks


@dataclass(frozen=True)
class _Setup:
    make_worker: Callable[[], Worker]
    working_folder: Path
    environment: dict[str, str]


class _Actor:
    def __init__(self, setup: _Setup) -> None:
        self._setup = setup
        self._worker: Worker | None = None

    def __call__(self, batch: dict[str, Any]) -> Iterator[dict[str, list[str]]]:
        inputs = [Input(name, Path(path)) for task in batch["task"] for name, path in json.loads(task)]
        lines = []
        try:
            if self._worker is None:
                os.environ.update(self._setup.environment)
                os.chdir(self._setup.working_folder)
                self._worker = self._setup.make_worker()
            for finished in self._worker.run(inputs):
                lines.append(json.dumps(finished))
                if len(lines) == _RECORDS_A_BLOCK:
                    yield {"finished": lines}
                    lines = []
        except (TwostepError, OSError) as error:  # sent as data, so that the user gets it as one line
            lines.append(json.dumps(str(error)))
        if lines:
            yield {"finished": lines}
