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

# People behind a slow mirror set these to years, but the hub's client overflows on a wait of over 24 days.
_LONGEST_WAIT_SECONDS = 2_000_000
for _timeout in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    if os.environ.get(_timeout, "").isdecimal():
        os.environ[_timeout] = str(min(int(os.environ[_timeout]), _LONGEST_WAIT_SECONDS))

_HOMES = {
    "Detections": "base.detections",
    "ImageError": "base.errors",
    "Pipeline": "pipeline",
    "Result": "pipeline",
    "TwostepError": "base.errors",
}
__getattr__ = importing_on_use(__name__, _HOMES)
