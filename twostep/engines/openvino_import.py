"""OpenVINO, imported without its model converter.

`import openvino` also imports the converter and its telemetry, which take most of the import's time and
play no part in inference. They are imported here when `openvino.convert_model` is first used.
"""

import os
import sys
from importlib import import_module
from typing import Any

import numpy as np

__all__ = ["ov"]

_CONVERTER = "openvino.tools.ovc"


def _import_on_demand(name: str) -> Any:
    if name != "convert_model":
        raise AttributeError(f"module 'openvino' has no attribute {name!r}")
    return import_module(_CONVERTER).convert_model


# OpenVINO has a limit of its own. Were only oneDNN's set, it would ask oneDNN for bf16 all the same, and give
# wrong outputs or crash.
if limit := os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA"):
    os.environ.setdefault("OV_CPU_MAX_ISA", limit)

if "openvino" not in sys.modules:
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]  # an ImportError, which OpenVINO expects
    try:
        vars(import_module("openvino")).setdefault("__getattr__", _import_on_demand)
    finally:
        del sys.modules[_CONVERTER]

import openvino as ov  # noqa: E402

# The binding builds its tables of types on first use, and two threads that do so at once deadlock on the GIL.
ov.Type.u8.to_dtype()
ov.Tensor(np.zeros(1, np.uint8), shared_memory=True)
