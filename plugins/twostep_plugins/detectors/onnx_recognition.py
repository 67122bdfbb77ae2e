"""Recognising the layout of another tool's YOLO export, from its metadata and the shapes of its outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twostep.base.errors import TwostepError, blaming
from twostep.base.yamlfile import read_yaml, typed
from twostep.detectors import Candidates
from twostep.engines.openvino_import import ov
from twostep.networks.cards import DetectorCard, Head
from twostep.networks.checkpoint import read_checkpoint
from twostep.networks.class_names import read_names
from twostep_plugins.detectors import onnx_layouts
from twostep_plugins.onnx_models import written_names, written_value

_STRIDES = (4, 8, 16, 32, 64, 128)
_PYRAMIDS = [_STRIDES[finest:end] for finest in range(3) for end in range(finest + 2, len(_STRIDES) + 1)]

Shape = tuple[int, ...]


class Layout(NamedTuple):
    read: Callable[..., Candidates]
    class_count: int
    stride: int = 32
    suppressed: bool = False


@dataclass(frozen=True)
class Export:
    path: Path
    graph: ov.Model
    metadata: Mapping[str, str]
    size: tuple[int, int]
    shapes: Sequence[Shape]

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        return written_names(self.metadata, self.path)

    def layout(self) -> Layout:
        named = len(self.names or ())
        arguments = written_value(self.metadata, "args", self.path, {})
        is_final = self.metadata.get("end2end") == "True" or bool(arguments.get("nms"))
        # Extra outputs or columns hold masks or keypoints, and only the names tell where those begin.
        is_clear = named or all(len(shape) == 5 for shape in self.shapes[1:])
        match self.shapes[0]:
            case (_, _, _, _, columns) if all(len(shape) == 5 for shape in self.shapes):
                heads = self._heads()
                stride = max(head.stride for head in heads)
                return Layout(partial(onnx_layouts.raw_grids, heads), columns - 5, stride)
            case (_, 7) if classes := self._classes_before_nms():
                return Layout(partial(onnx_layouts.batch_rows, classes), classes, suppressed=True)
            case (_, rows, columns) if (
                is_clear and not is_final and (every := self._every_box(rows, columns))
            ):
                return every
            case (_, _, columns) if named and (columns == 6 or is_final):
                return Layout(partial(onnx_layouts.final_rows, named), named, suppressed=True)
        raise TwostepError(
            f"{self.path}: gives {' and '.join(map(str, self.shapes))} at {self.size[0]}×{self.size[1]} px, "
            "which is not the layout of a YOLOv5, v7, v8, YOLO11 or YOLO26 export with its metadata"
        )

    def names_beside(self, count: int) -> tuple[str, ...]:
        has_list = self.path.with_suffix(".names").is_file()
        if not has_list and self._checkpoint and len(self._checkpoint.names) == count:
            return self._checkpoint.names
        return read_names(self.path, count)

    def _every_box(self, rows: int, columns: int) -> Layout | None:
        """The layout with a row for each anchor or a column for each cell, if either count is the input's."""
        # Without metadata only the usual three anchors count: YOLOX's 8,400 rows are also 4 × 2,100 cells.
        anchor_counts = range(2, 7) if self.names else [3]
        by_anchor, by_cell = self._stride(rows, anchor_counts), self._stride(columns, [1])
        # The number of classes may match by chance, so in doubt the longer axis holds the boxes.
        if by_anchor and (rows > columns or not by_cell):
            read, room, stride = onnx_layouts.anchor_rows, columns - 5, by_anchor
        elif by_cell and (columns > rows or self.names):
            read, room, stride = onnx_layouts.cell_columns, rows - 4, by_cell
        else:
            return None
        classes = len(self.names or ()) or room
        return Layout(partial(read, classes), classes, stride) if 0 < classes <= room else None

    def _stride(self, boxes: int, anchor_counts: Sequence[int]) -> int:
        """The coarsest stride of the pyramid that has this many boxes, or 0."""
        for levels in _PYRAMIDS:
            cells = sum((self.size[0] // stride) * (self.size[1] // stride) for stride in levels)
            if boxes in (cells * count for count in anchor_counts):
                return levels[-1]
        return 0

    def _classes_before_nms(self) -> int:
        """Suppressed rows do not tell the number of classes, but the grids inside the model do."""
        for operation in self.graph.get_ordered_ops():
            if operation.get_type_name() == "Sigmoid":
                shape = operation.get_output_partial_shape(0)
                if shape.rank.is_static and len(shape) == 5 and shape[4].is_static:
                    return shape[4].get_length() - 5
        return 0

    def _heads(self) -> tuple[Head, ...]:
        """Raw grids need anchors, which the export leaves behind in the checkpoint."""
        description = self.path.with_suffix(".yaml")
        if self._checkpoint:
            levels = [np.array(head.anchors) for head in self._checkpoint.heads]
        elif description.is_file():
            with blaming(description, "needs 'anchors', with a list of widths and heights for each level"):
                levels = [np.reshape(row, (-1, 2)) for row in typed(read_yaml(description))["anchors"]]
        else:
            raise TwostepError(
                f"{self.path}: gives raw grids without their anchors; export it with --grid, or put "
                f"{self.path.stem}.pt, or a {description.name} with its anchors, beside it"
            )
        if (found := [len(level) for level in levels]) != (needed := [shape[1] for shape in self.shapes]):
            raise TwostepError(
                f"{self.path}: its levels have {needed} anchors, but the file beside it {found}"
            )
        return tuple(
            Head(stride=self.size[0] // shape[3], anchors=anchors.tolist())
            for shape, anchors in zip(self.shapes, levels, strict=True)
        )

    @cached_property
    def _checkpoint(self) -> DetectorCard | None:
        """YOLOv7 writes an export beside its checkpoint, and no metadata."""
        checkpoint = self.path.with_suffix(".pt")
        return read_checkpoint(checkpoint).card if checkpoint.is_file() else None
