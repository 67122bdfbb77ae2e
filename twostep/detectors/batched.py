"""A YOLO detector over a batch that is on a torch device. Only the boxes that survive NMS leave it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from twostep.base.detections import Detections
from twostep.base.images import Pixels
from twostep.base.letterbox import Placement, Size
from twostep.detectors.decode import OBJECTNESS, class_scores, objectness_cutoff
from twostep.detectors.selection import ClassView, Selection
from twostep.detectors.torch_decode import by_anchor, decode_boxes
from twostep.detectors.yolo import YoloDetector
from twostep.engines.device_images import DeviceImages
from twostep.engines.torch import TorchEngine

_BATCH_PIXELS = 16 * 640**2
_JOINT_NMS_BOXES = 8192  # NMS compares every pair, so with more each image goes alone


class _Candidates(NamedTuple):
    image: Tensor
    xyxy: Tensor
    scores: Tensor


class BatchedYolo:
    def __init__(self, detector: YoloDetector) -> None:
        assert isinstance(detector.engine, TorchEngine)
        self._detector, self._engine = detector, detector.engine
        self._anchors = [self._tensor(head.anchors) for head in detector.card.heads]

    def upload(self, images: Sequence[Pixels]) -> DeviceImages:
        return DeviceImages(images, self._engine.device)

    @torch.inference_mode()
    def detect(
        self,
        images: Sequence[Pixels],
        uploaded: DeviceImages,
        selections: Sequence[Selection],
        view: ClassView,
    ) -> list[list[Detections]]:
        """For each selection, each image's detections."""
        placements = [self._detector.place(image) for image in images]
        cutoff = objectness_cutoff(view.least_score(selections))
        levels = [
            level
            for chosen in _same_canvas(placements)
            for level in self._decode(uploaded, chosen, placements, cutoff)
        ]
        image, boxes, scores = map(torch.cat, zip(*levels, strict=True))

        geometry = self._tensor([(one.offset * 2, one.scale * 2, one.source * 2) for one in placements])
        offset, scale, size = geometry[image].unbind(dim=1)
        xyxy = (box_convert(boxes, "cxcywh", "xyxy") - offset) / scale
        inside = xyxy.clamp(min=0).minimum(size)
        scores = scores * (inside[:, 2:] > inside[:, :2]).all(dim=1, keepdim=True)
        if view.folding is not None:
            scores = (scores @ self._tensor(view.folding)).clamp(max=1)
        candidates = _Candidates(image, xyxy, scores)
        return [self._select(candidates, selection, view, len(images)) for selection in selections]

    def _decode(
        self, uploaded: DeviceImages, chosen: list[int], placements: Sequence[Placement], cutoff: float
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For each head, its cells above the cutoff: their images, boxes and scores."""
        grids = self._engine.run(uploaded.placed(np.array(chosen), [placements[index] for index in chosen]))
        numbers = self._tensor(chosen, torch.int64)
        for grid, head, anchors in zip(grids, self._detector.card.heads, self._anchors, strict=True):
            level = by_anchor(grid, head)
            at = (level[..., OBJECTNESS].float() > cutoff).nonzero()
            image, _, _, anchor = where = at.unbind(dim=1)
            raw = level[where].float()
            boxes = decode_boxes(raw, at[:, 1:3].flip(1), anchors[anchor], head)
            yield numbers[image], boxes, class_scores(raw.sigmoid(), head)

    def _select(
        self, found: _Candidates, selection: Selection, view: ClassView, count: int
    ) -> list[Detections]:
        passing = found.scores > selection.conf_thres
        if not selection.every_class:
            passing &= torch.zeros_like(passing).scatter_(1, found.scores.argmax(dim=1, keepdim=True), True)
        if view.wanted is not None:
            passing &= self._tensor(np.isin(range(len(view.names)), view.wanted), torch.bool)
        row, class_id = passing.nonzero(as_tuple=True)
        image, xyxy, score = found.image[row], found.xyxy[row].double(), found.scores[row, class_id]
        group = image if selection.agnostic else image * len(view.names) + class_id

        order = score.argsort(descending=True, stable=True)
        parts = [order]
        if len(order) > _JOINT_NMS_BOXES:
            parts = [order[image[order] == number][: selection.max_candidates] for number in range(count)]
        kept = torch.cat(
            [
                part[batched_nms(xyxy[part], score[part].double(), group[part], selection.iou_thres)]
                for part in parts
            ]
        )
        table = torch.column_stack([xyxy, score, class_id, image])[kept].cpu().numpy()
        each = (table[table[:, 6] == number][: selection.max_det] for number in range(count))
        return [Detections.from_detector(rows[:, :4], rows[:, 4], rows[:, 5], view.names) for rows in each]

    def _tensor(self, values: Sequence[object] | np.ndarray, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=self._engine.device)


def _same_canvas(placements: Sequence[Placement]) -> Iterator[list[int]]:
    """The images that can go through the network together. More padding would change their boxes."""
    by_canvas: dict[Size, list[int]] = defaultdict(list)
    for number, placement in enumerate(placements):
        by_canvas[placement.canvas].append(number)
    for (width, height), numbers in by_canvas.items():
        step = max(_BATCH_PIXELS // (width * height), 1)
        yield from (numbers[start : start + step] for start in range(0, len(numbers), step))
