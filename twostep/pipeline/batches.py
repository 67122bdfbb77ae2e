"""Grouping images for the second stage."""

from collections.abc import Iterable, Iterator

from twostep.pipeline.result import Result

# A batch closes at the first of these, which bounds its memory and its delay.
_IMAGES = 16
_BOXES = 128
_PIXELS = 8_000_000


def batches(results: Iterable[Result]) -> Iterator[list[Result]]:
    batch: list[Result] = []
    boxes = pixels = 0
    for result in results:
        batch.append(result)
        boxes += len(result.ranked or result.detections)
        pixels += (result.width or 0) * (result.height or 0)
        if len(batch) >= _IMAGES or boxes >= _BOXES or pixels >= _PIXELS:
            yield batch
            batch, boxes, pixels = [], 0, 0
    if batch:
        yield batch
