"""The loop that both trainers run: schedule, averaged weights, best model, early stop and resume.

A batch depends only on its step's number and on how far the run is. So a resumed run needs no record of
the data order, and several processes can each draw their part of it.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from torch import Tensor, nn

from twostep.base.errors import TwostepError, blaming
from twostep.base.files import replacing
from twostep.training.curves import Epoch, write_curves
from twostep.training.hardware import Hardware
from twostep.training.loading import load_batches
from twostep.training.optimiser import set_rates
from twostep.training.settings import Display, Recipe

STATE_FILE = "resume.pt"

_AVERAGED_SHARE = 0.1  # of the steps so far
_MAX_AVERAGED_STEPS = 5_000
_MAX_GRADIENT_NORM = 10.0

type Figures = dict[str, float]


@dataclass(frozen=True)
class Task[Model: nn.Module, Batch]:
    """What differs between the trainers."""

    model: Model
    optimisers: Sequence[torch.optim.Optimizer]
    steps_per_epoch: int
    batch: Callable[[int, float], Batch]
    """From a step's number and the run's progress, from 0 to 1. Called on other threads or processes."""
    losses: Callable[[Batch], dict[str, Tensor]]
    validate: Callable[[Model], Figures]
    fitness: Callable[[Figures], float]
    """Higher is better."""
    save: Callable[[Model], None]


def run_training(
    task: Task[Any, Any],
    recipe: Recipe,
    minutes: float | None,
    hardware: Hardware,
    out: Path,
    display: Display,
) -> Epoch:
    """Train until the epochs, the minutes or the patience run out, and return the saved model's epoch."""
    run = _Run(task, recipe, minutes, hardware)
    if (out / STATE_FILE).is_file():
        run.restore(out / STATE_FILE)
        display.say(f"Resuming after epoch {len(run.history)}")
    with closing(run.batches()) as batches:
        while not run.is_over():
            epoch = run.validate(run.train_epoch(batches, display))
            if hardware.team.rank == 0:
                if run.best is epoch:
                    task.save(run.averaged)
                run.store(out / STATE_FILE)
                write_curves(out, run.history)
            display.say(f"{epoch}{'  (best)' if run.best is epoch else ''}")
    return run.best


class _Run:
    def __init__(
        self, task: Task[Any, Any], recipe: Recipe, minutes: float | None, hardware: Hardware
    ) -> None:
        self.task, self.recipe, self.hardware = task, recipe, hardware
        self.budget = minutes * 60 if minutes else float("inf")
        self.averaged = deepcopy(task.model).requires_grad_(False).eval()
        self._floats = _floats(self.averaged), _floats(task.model)
        self.scaler = hardware.gradient_scaler()
        self.history: list[Epoch] = []
        self.step = 0
        self.seconds = 0.0
        """The clock as last read. It is the same in every process of a team."""
        self._start = monotonic()
        self._validation_seconds = 0.0

    @property
    def best(self) -> Epoch:
        """Of equals the last, which has had the most training."""
        return max(reversed(self.history), key=lambda epoch: self.task.fitness(epoch.scores))

    def progress(self, step: int) -> float:
        """By steps or by the clock, whichever is further, so that a short budget still ends its schedule."""
        by_clock = (self.seconds + self._validation_seconds) / self.budget
        return max(step / (self.recipe.epochs * self.task.steps_per_epoch), by_clock)

    def is_over(self) -> bool:
        return bool(self.history) and (
            self.progress(self.step) >= 1 or len(self.history) - self.best.number >= self.recipe.patience
        )

    def batches(self) -> Generator[Any]:
        """Those of every step from the next one on."""
        jobs = ((self.hardware.team.draw(step), self.progress(step)) for step in count(self.step))
        return load_batches(self.task.batch, jobs, self.hardware)

    def train_epoch(self, batches: Iterator[Any], display: Display) -> Figures:
        """The mean of each loss."""
        steps, first, number = self.task.steps_per_epoch, self.step, len(self.history) + 1
        torch.manual_seed(self.recipe.seed + number)
        totals: dict[str, Any] = defaultdict(float)
        for batch in display.progress(islice(batches, steps), f"Epoch {number}", steps):
            for name, loss in self._train_step(batch).items():
                totals[name] += loss.detach()
            if self.progress(self.step) >= 1:
                break
        if not all(total.isfinite() for total in totals.values()):
            raise TwostepError(f"training diverged in epoch {number}; try a lower --learning-rate")
        return {name: total.item() / (self.step - first) for name, total in totals.items()}

    def _train_step(self, batch: Any) -> dict[str, Tensor]:
        model, optimisers = self.task.model, self.task.optimisers
        set_rates(optimisers, self.progress(self.step))
        losses = self.task.losses(batch)
        self.scaler.scale(torch.stack([*losses.values()]).sum()).backward()
        self.seconds = self.hardware.team.average(_differing(model), monotonic() - self._start)
        # Clipping spreads a NaN to every gradient, so it comes before the scaler looks for one.
        nn.utils.clip_grad_norm_(model.parameters(), _MAX_GRADIENT_NORM * self.scaler.get_scale())
        for optimiser in optimisers:
            self.scaler.step(optimiser)
        self.scaler.update()
        model.zero_grad()
        self.step += 1
        window = min(max(self.step * _AVERAGED_SHARE, 1), _MAX_AVERAGED_STEPS)
        with torch.no_grad():
            torch._foreach_lerp_(*self._floats, 1 / window)
        return losses

    def validate(self, losses: Figures) -> Epoch:
        def timed_scores() -> tuple[Figures, float]:
            return self.task.validate(self.averaged), monotonic() - self._start

        scores, now = self.hardware.team.led(timed_scores)
        self.seconds, self._validation_seconds = now, max(now - self.seconds, 0)
        self.history.append(Epoch(len(self.history) + 1, self.seconds, losses, scores))
        return self.history[-1]

    def _parts(self) -> list[Any]:
        return [self.task.model, self.averaged, self.scaler, *self.task.optimisers]

    def store(self, path: Path) -> None:
        parts, history = [part.state_dict() for part in self._parts()], list(map(tuple, self.history))
        with replacing(path) as partial, partial.open("wb") as file:
            torch.save({"parts": parts, "history": history, "step": self.step}, file)

    def restore(self, path: Path) -> None:
        with blaming(path, "cannot resume from it; delete it to start again"):
            state = torch.load(path, self.hardware.device, weights_only=True)
            for part, stored in zip(self._parts(), state["parts"], strict=True):
                if stored:  # a scaler that was not in use stores nothing
                    part.load_state_dict(stored)
            self.history, self.step = [Epoch(*epoch) for epoch in state["history"]], state["step"]
        self.seconds = self.history[-1].seconds
        self._start -= self.seconds


def _differing(model: nn.Module) -> list[Tensor]:
    """What a step leaves different in each process: gradients, and batch norm's statistics."""
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    return gradients + [buffer for buffer in model.buffers() if buffer.is_floating_point()]


def _floats(model: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*model.parameters(), *model.buffers()) if tensor.is_floating_point()]
