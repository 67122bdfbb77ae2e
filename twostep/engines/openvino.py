"""Running ONNX models on the CPU with OpenVINO."""

import threading
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from twostep.base.errors import TwostepError, blaming
from twostep.engines.cache import cache_folder, cached_onnx
from twostep.engines.openvino_import import ov
from twostep.engines.runtime import Runtime
from twostep.networks.cards import Card, read_card

_HINTS = {"fp32": "f32", "bf16": "bf16", "fp16": "f16"}


@cache
def _core() -> ov.Core:
    return ov.Core()


def native_precisions() -> list[str]:
    """The float precisions that this CPU computes in."""
    capabilities = _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return [precision for precision in ("bf16", "fp16", "fp32") if precision.upper() in capabilities]


def read_model(path: Path) -> ov.Model:
    with blaming(path, "not a model that OpenVINO can read"):
        return _core().read_model(path)


def metadata_of(model: ov.Model) -> dict[str, str]:
    """An ONNX file's `metadata_props`."""
    if not model.has_rt_info("framework"):
        return {}
    return {key: value.astype(str) for key, value in model.get_rt_info()["framework"].items()}


def is_quantised(model: ov.Model) -> bool:
    return any(op.get_type_name() == "FakeQuantize" for op in model.get_ops())


class OpenVinoEngine:
    """Compiles on first use, so that only the mode a run needs is paid for."""

    accepts_tensors = False

    def __init__(self, model: ov.Model, runtime: Runtime, mode: str = "LATENCY") -> None:
        self._model, self._runtime, self._mode = model, runtime, mode
        self._per_thread = threading.local()

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        if not hasattr(self._per_thread, "request"):
            self._per_thread.request = self._compiled.create_infer_request()
        return list(self._per_thread.request.infer([batch], share_inputs=True, share_outputs=True).to_tuple())

    def for_stream(self) -> OpenVinoEngine:
        return self._for_stream

    @property
    def workers(self) -> int:
        return self._compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")

    @property
    def description(self) -> str:
        if is_quantised(self._model):
            return "OpenVINO, int8, cpu"
        in_use = self._compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        return f"OpenVINO, {next((name for name, hint in _HINTS.items() if hint == in_use), in_use)}, cpu"

    @cached_property
    def _for_stream(self) -> OpenVinoEngine:
        return OpenVinoEngine(self._model, self._runtime, "THROUGHPUT")

    @cached_property
    def _compiled(self) -> ov.CompiledModel:
        settings: dict[str, Any] = {
            "PERFORMANCE_HINT": self._mode,
            "ENABLE_CPU_PINNING": False,  # reading, classifying and writing share these cores
            "CACHE_DIR": str(cache_folder() / "compiled"),
        }
        if self._runtime.precision in _HINTS:  # otherwise OpenVINO picks bf16 where the CPU has it
            settings["INFERENCE_PRECISION_HINT"] = _HINTS[self._runtime.precision]
        if self._runtime.threads:
            settings["INFERENCE_NUM_THREADS"] = self._runtime.threads
        return _core().compile_model(self._model, "CPU", settings)


def load_converted[CardT: Card](
    sources: Iterable[Path | str], convert: Callable[[], bytes], card_type: type[CardT], runtime: Runtime
) -> tuple[OpenVinoEngine, CardT]:
    """Run the ONNX model that `convert` makes from `sources`; it is called only the first time."""
    path = cached_onnx(sources, convert)
    model = read_model(path)
    if (card := read_card(card_type, metadata_of(model), path)) is None:
        raise TwostepError(f"{path}: this cached model is damaged; delete it")
    return OpenVinoEngine(model, runtime), card
