"""The processes that `torchrun` starts, training one model together. Without it, a team of one."""

import atexit
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, distributed


class Team:
    """Every process takes every step, on its share of the batch. Only the leader writes files."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if distributed.is_torchelastic_launched() and not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        joined = distributed.is_initialized()
        self.rank, self.size = (distributed.get_rank(), distributed.get_world_size()) if joined else (0, 1)

    @staticmethod
    def own_device(device: str) -> str:
        """Under `torchrun`, `cuda` means the GPU that belongs to this process."""
        is_shared_out = device == "cuda" and distributed.is_torchelastic_launched()
        return f"cuda:{os.environ['LOCAL_RANK']}" if is_shared_out else device

    def share(self, batch_size: int) -> int:
        return math.ceil(batch_size / self.size)

    def draw(self, step: int) -> int:
        """The number that this process's part of a step's batch is drawn by."""
        return step * self.size + self.rank

    def led[Answer](self, work: Callable[[], Answer]) -> Answer:
        """The leader does the work while the others wait, and all get its answer."""
        answer: list[Any] = [work() if self.rank == 0 else None]
        if self.size > 1:
            distributed.broadcast_object_list(answer)
        return answer[0]

    def average(self, tensors: Sequence[Tensor], clock: float) -> float:
        """Give each tensor its mean over the team. Returns the mean clock, so that all stop together."""
        if self.size == 1:
            return clock
        flat = torch.cat(
            [*(tensor.flatten() for tensor in tensors), torch.tensor([clock], device=self._device)]
        )
        distributed.all_reduce(flat)
        *means, mean_clock = (flat / self.size).split([*(tensor.numel() for tensor in tensors), 1])
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view(tensor.shape))
        return mean_clock.item()
