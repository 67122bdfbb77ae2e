"""Where and how models run, and what an engine offers."""

import re
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from twostep.base.errors import TwostepError, require_extra, suggestion

PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")
ENGINES = ("auto", "openvino", "torch")


@dataclass(frozen=True)
class Runtime:
    device: str = "cpu"
    """`cpu` or `cuda:N`."""
    precision: str = "auto"
    threads: int | None = None
    engine: str = "openvino"

    @classmethod
    def choose(
        cls,
        device: str | int = "cpu",
        precision: str = "auto",
        threads: int | None = None,
        engine: str = "auto",
    ) -> Self:
        """A runtime from a user's words, refused if this machine cannot offer it."""
        for setting, value, valid in (("precision", precision, PRECISIONS), ("engine", engine, ENGINES)):
            if value not in valid:
                raise TwostepError(f"unknown {setting} '{value}'; {suggestion(value, valid)}")
        if threads is not None and threads < 1:
            raise TwostepError(f"threads must be at least 1, not {threads}")
        device = parse_device(device)
        if engine == "auto":
            engine = "openvino" if device == "cpu" else "torch"
        if engine == "openvino" and device != "cpu":
            raise TwostepError(f"the openvino engine runs on the CPU, not on {device}")
        if engine == "torch":
            require_extra("train", "the torch engine")
        return cls(device, precision, threads, engine)


def parse_device(device: str | int) -> str:
    """`cpu` or `cuda:N`, from those or from `cuda`, `0` or an empty string."""
    text = str(device).strip().lower()
    if text in ("", "cpu"):
        return "cpu"
    if not (named := re.fullmatch(r"cuda|(?:cuda:)?(\d+)", text)):
        raise TwostepError(f"unknown device '{device}'; give cpu, cuda, or one GPU's number")
    require_extra("train", "running on a GPU")
    import torch

    index, found = int(named[1] or 0), torch.cuda.device_count()
    if index >= found:
        raise TwostepError(f"device '{device}' is not available: torch finds {found} CUDA devices")
    return f"cuda:{index}"


class Engine(Protocol):
    """A loaded network. Any thread may call it."""

    accepts_tensors: bool
    """Whether a batch may also be a torch tensor on the runtime's device."""

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        """The network's outputs, which are valid until the calling thread's next call."""

    def for_stream(self) -> Engine:
        """The same network, set up for the most calls a second rather than the quickest single call."""

    @property
    def workers(self) -> int:
        """How many calls at once keep it busy."""

    @property
    def description(self) -> str:
        """The engine, precision and device really in use."""
