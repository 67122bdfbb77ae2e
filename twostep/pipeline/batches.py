"""Grouping images for the second stage."""

from collections.abc import Iterable, Iterator

from twostep.pipeline.result import Result

# A batch closes at the first of these, which bounds its memory and its delay.
_IMAGES = 16
_BOXES = 128
_BYTES = 24_000_000


def batches(results: Iterable[Result]) -> Iterator[list[Result]]:
    batch: list[Result] = []
    boxes = size = 0
    for result in results:
        batch.append(result)
        boxes += len(result.ranked or result.detections)
        size += result.pixel_bytes()
        if len(batch) >= _IMAGES or boxes >= _BOXES or size >= _BYTES:
            yield batch
            batch, boxes, size = [], 0, 0
    if batch:
        yield batch
