"""What the two ONNX plugins both need to know about a model that another tool exported."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from twostep.base.errors import TwostepError, blaming
from twostep.engines.openvino_import import ov
from twostep_plugins.classifiers.pixel_range import PixelRange


class ImageInput(NamedTuple):
    """A side or batch that the model leaves free is None."""

    batch: int | None
    width: int | None
    height: int | None
    channels_first: bool
    is_bytes: bool

    @property
    def size(self) -> tuple[int, int] | None:
        return (self.width, self.height) if self.width and self.height else None


def image_input(graph: ov.Model, path: Path) -> ImageInput:
    shapes = [port.get_partial_shape() for port in graph.inputs]
    if len(shapes) == 1 and shapes[0].rank.is_static and len(shapes[0]) == 4:
        batch, *sides = (side.get_length() if side.is_static else None for side in shapes[0])
        is_bytes = graph.input().get_element_type() == ov.Type.u8
        if sides[0] == 3:
            return ImageInput(batch, sides[2], sides[1], True, is_bytes)
        if sides[2] == 3:
            return ImageInput(batch, sides[1], sides[0], False, is_bytes)
    found = " and ".join(map(str, shapes)) or "nothing"
    raise TwostepError(f"{path}: takes {found}, not one batch of RGB images")


def feed_pixels(graph: ov.Model, taken: ImageInput, pixel_range: PixelRange) -> ov.Model:
    """The same model, taking uint8 `(N, H, W, 3)` like twostep's own and giving float32."""
    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW" if taken.channels_first else "NHWC"))
    if pixel_range != PixelRange():
        shift, divisor = pixel_range.as_shift_and_divisor()
        steps.input().preprocess().convert_element_type(ov.Type.f32).mean(shift).scale(divisor)
    for index, port in enumerate(graph.outputs):
        if port.get_element_type().is_real():
            steps.output(index).tensor().set_element_type(ov.Type.f32)
    return steps.build()


def written_value(metadata: Mapping[str, str], key: str, path: Path, default: Any = None) -> Any:
    """YOLO exporters store their settings as Python literals."""
    with blaming(path, f"cannot read '{key}' in its metadata"):
        return ast.literal_eval(metadata[key]) if key in metadata else default


def written_names(metadata: Mapping[str, str], path: Path) -> tuple[str, ...] | None:
    names = written_value(metadata, "names", path)
    if isinstance(names, dict):
        names = [names[key] for key in sorted(names, key=int)]
    return tuple(map(str, names)) if names else None


def written_size(metadata: Mapping[str, str], path: Path) -> tuple[int, int] | None:
    """The (width, height) that the model was exported at."""
    height_width = written_value(metadata, "imgsz", path)
    return (height_width[1], height_width[0]) if height_width else None
