"""Running torch modules, in half precision on CUDA."""

import threading
from typing import Self

import numpy as np
import torch
from torch import nn

from twostep.base.errors import TwostepError
from twostep.engines.runtime import Runtime

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class TorchEngine:
    """Takes uint8 `(N, H, W, 3)`, gives the module `(N, 3, H, W)` from 0 to 1, and returns float32."""

    workers = 1

    def __init__(self, module: nn.Module, runtime: Runtime) -> None:
        precision = runtime.precision
        if precision == "auto":
            precision = "fp32" if runtime.device == "cpu" else "fp16"
        if precision not in _DTYPES:
            raise TwostepError(f"{precision} runs on OpenVINO only, not on torch")
        if runtime.threads:
            torch.set_num_threads(runtime.threads)
        self.description = f"torch, {precision}, {runtime.device}"
        self._device, self._dtype = runtime.device, _DTYPES[precision]
        self._module = module.eval().to(self._device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._lock = threading.Lock()

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        with self._lock, torch.inference_mode():
            images = torch.tensor(batch, device=self._device).permute(0, 3, 1, 2).to(self._dtype) / 255
            outputs = self._module(images)
            outputs = [outputs] if isinstance(outputs, torch.Tensor) else outputs
            return [output.float().contiguous().cpu().numpy() for output in outputs]

    def for_stream(self) -> Self:
        return self
