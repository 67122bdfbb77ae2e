"""The device that training runs on, and the number format that is quickest there."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from twostep.base.parallel import usable_cores
from twostep.engines.runtime import Runtime
from twostep.training.depthwise import QuickDepthwise
from twostep.training.settings import Resources
from twostep.training.team import Team


class Hardware:
    def __init__(self, resources: Resources) -> None:
        self.runtime = Runtime.choose(Team.own_device(resources.device), "fp32", resources.threads, "torch")
        self.device = torch.device(self.runtime.device)
        self.team = Team(self.device)
        self.is_gpu = self.device.type == "cuda"
        self.dtype = _quickest_dtype(self.device)
        cores = resources.threads or usable_cores()
        self.loaders = min(max(cores - 1, 1), 8) if self.is_gpu else 1 + cores // 8
        if resources.threads:
            torch.set_num_threads(resources.threads)
        if not self.is_gpu and platform.libc_ver()[0] == "glibc":
            _keep_freed_memory()

    def __str__(self) -> str:
        processes = f", {self.team.size} processes" if self.team.size > 1 else ""
        return f"{self.device}, {str(self.dtype).removeprefix('torch.')}{processes}"

    def place[ModuleT: nn.Module](self, module: ModuleT) -> ModuleT:
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def tensor(self, array: np.ndarray | Tensor) -> Tensor:
        return torch.as_tensor(array).to(self.device, non_blocking=True)

    def images(self, pixels: np.ndarray | Tensor) -> Tensor:
        """uint8 `(N, H, W, 3)` as `(N, 3, H, W)` from 0 to 1, still laid out channels-last."""
        return self.tensor(pixels).permute(0, 3, 1, 2) / 255

    @contextmanager
    def forward_pass(self) -> Iterator[None]:
        with (
            torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32),
            nullcontext() if self.is_gpu else QuickDepthwise(self.dtype),
        ):
            yield

    def gradient_scaler(self) -> torch.amp.GradScaler:
        """It does nothing unless the format is float16, whose small gradients would vanish."""
        return torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)


def _keep_freed_memory() -> None:
    """glibc would hand each step's tensors back to the system, and the next step would fault them in anew."""
    mallopt, trim_threshold, mmap_max = ctypes.CDLL(None).mallopt, -1, -4
    mallopt(trim_threshold, 2**30)
    mallopt(mmap_max, 0)


def _quickest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 only where the chip has it: emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
