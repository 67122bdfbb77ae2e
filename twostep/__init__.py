"""Two-stage object detection: a detector finds objects, classifier plugins name them."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from twostep.base.detections import Detections
    from twostep.base.errors import TwostepError
    from twostep.pipeline import Pipeline, Result

__version__ = "0.1.0"
__all__ = ["Detections", "Pipeline", "Result", "TwostepError"]

# These libraries send usage data unless told otherwise before they are imported.
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_HOMES = {
    "Detections": "twostep.base.detections",
    "Pipeline": "twostep.pipeline",
    "Result": "twostep.pipeline",
    "TwostepError": "twostep.base.errors",
}


def __getattr__(name: str) -> Any:
    """Import public names on first use, so that each command pays only for what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'twostep' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
