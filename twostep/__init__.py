"""Two-stage object detection: a detector finds objects, classifier plugins name them."""

import os
from typing import TYPE_CHECKING

from twostep.base.lazy import importing_on_use

if TYPE_CHECKING:
    from twostep.base.detections import Detections
    from twostep.base.errors import ImageError, TwostepError
    from twostep.pipeline import Pipeline, Result

__version__ = "0.1.0"
__all__ = ["Detections", "ImageError", "Pipeline", "Result", "TwostepError"]

# These libraries send usage data unless told otherwise before they are imported.
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_HOMES = {
    "Detections": "base.detections",
    "ImageError": "base.errors",
    "Pipeline": "pipeline",
    "Result": "pipeline",
    "TwostepError": "base.errors",
}
__getattr__ = importing_on_use(__name__, _HOMES)
