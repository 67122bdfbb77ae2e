"""Drawing batches ahead of the training steps."""

import gc
import sys
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any

import cv2
from torch.utils.data import DataLoader, Dataset

from twostep.base.errors import TwostepError
from twostep.base.parallel import ordered_map
from twostep.training.hardware import Hardware

type Job = tuple[int, float]

# Any other start would import torch anew in each loader, and run the caller's script again.
_START_METHOD = "fork" if sys.platform == "linux" else None


def load_batches(
    draw: Callable[[int, float], Any], jobs: Iterable[Job], hardware: Hardware
) -> Generator[Any]:
    """For a GPU, other processes draw them: threads would hold up the one that launches its kernels."""
    cv2.setNumThreads(0)  # its thread pool would spin on the cores that train, and does not survive a fork
    if not hardware.is_gpu:
        yield from ordered_map(lambda job: draw(*job), jobs, hardware.loaders)
        return
    gc.collect()  # a forked process could not free what is on the GPU
    for batch in DataLoader(
        _Drawn(draw),
        None,
        sampler=jobs,
        num_workers=hardware.loaders,
        pin_memory=True,
        multiprocessing_context=_START_METHOD,
    ):
        if isinstance(batch, TwostepError):
            raise batch
        yield batch


@dataclass(frozen=True)
class _Drawn(Dataset[Any]):
    draw: Callable[[int, float], Any]

    def __getitem__(self, job: Job) -> Any:
        try:
            return self.draw(*job)
        except TwostepError as error:  # raised here, torch would add a traceback to its message
            return error
