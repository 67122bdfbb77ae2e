"""Running torch modules: on CUDA in half precision, from CUDA graphs."""

import threading
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from twostep.base.errors import TwostepError
from twostep.engines.cuda_graphs import Replayed
from twostep.engines.runtime import Runtime

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class TorchEngine:
    """Takes uint8 `(N, H, W, 3)`, gives the module `(N, 3, H, W)` from 0 to 1, and returns float32."""

    workers = 1
    accepts_tensors = True

    def __init__(self, module: nn.Module, runtime: Runtime) -> None:
        precision = runtime.precision
        if precision == "auto":
            precision = "fp32" if runtime.device == "cpu" else "fp16"
        if precision not in _DTYPES:
            raise TwostepError(f"{precision} runs on OpenVINO only, not on torch")
        if runtime.threads:
            torch.set_num_threads(runtime.threads)
        self.description = f"torch, {precision}, {runtime.device}"
        self.device, dtype = runtime.device, _DTYPES[precision]
        module.eval().to(self.device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        forward = partial(_forward, module, dtype)
        self._forward = forward if self.device == "cpu" else Replayed(forward, self.device)
        self._lock = threading.Lock()

    def __call__(self, batch: np.ndarray | Tensor) -> list[np.ndarray]:
        batch = batch if isinstance(batch, Tensor) else torch.tensor(batch, device=self.device)
        return [output.float().contiguous().cpu().numpy() for output in self.run(batch)]

    def run(self, batch: Tensor) -> list[Tensor]:
        """The outputs stay on the device, in the module's precision."""
        with self._lock, torch.inference_mode():
            return self._forward(batch)

    def for_stream(self) -> Self:
        return self


def _forward(module: nn.Module, dtype: torch.dtype, batch: Tensor) -> list[Tensor]:
    outputs = module(batch.permute(0, 3, 1, 2).to(dtype) / 255)
    return [outputs] if isinstance(outputs, Tensor) else outputs
