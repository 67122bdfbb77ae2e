"""source → frame → detector → detections → second stage → detections"""

from twostep.pipeline.pipeline import Pipeline
from twostep.pipeline.result import Result

__all__ = ["Pipeline", "Result"]
