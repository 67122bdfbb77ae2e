"""Replaying a network from CUDA graphs, since launching its small kernels takes longer than running them."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

_MAX_GRAPHS = 64
_ONE_CAPTURE = threading.Lock()  # torch allows one at a time in a process


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Tensor
    outputs: list[Tensor]


class Replayed:
    """A shape is recorded the second time that it comes. Call it from one thread at a time."""

    def __init__(self, forward: Callable[[Tensor], list[Tensor]], device: str) -> None:
        self._forward, self._device = forward, device
        self._seen: set[tuple[int, ...]] = set()
        self._recordings: dict[tuple[int, ...], _Recording] = {}
        self._room = _MAX_GRAPHS
        # The graphs can share memory, as each one's outputs are copied before another runs.
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)

    def __call__(self, batch: Tensor) -> list[Tensor]:
        count = len(batch)
        shape = (1 << (count - 1).bit_length(), *batch.shape[1:])  # powers of two keep the shapes few
        with torch.cuda.device(self._device):
            if shape in self._seen and shape not in self._recordings and len(self._recordings) < self._room:
                try:
                    self._recordings[shape] = self._record(batch.new_zeros(shape))
                except RuntimeError:  # a network that turns to the CPU midway cannot be recorded
                    self._room = 0
            self._seen.add(shape)
            if (recording := self._recordings.get(shape)) is None:
                return self._forward(batch)
            recording.batch[:count] = batch
            recording.graph.replay()
            return [output[:count].clone() for output in recording.outputs]

    def _record(self, batch: Tensor) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with _ONE_CAPTURE, torch.cuda.stream(self._stream):
            # cuDNN and cuBLAS set themselves up for each thread and stream, which cannot be recorded.
            self._forward(batch)
            self._stream.synchronize()
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                return _Recording(graph, batch, self._forward(batch))
            finally:
                graph.capture_end()
