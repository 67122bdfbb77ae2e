"""A YOLO network behind the detector contract: fit the image, run the engine, decode the grids."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from twostep.base.boxes import Floats
from twostep.base.errors import TwostepError
from twostep.base.images import Pixels
from twostep.base.letterbox import Placement
from twostep.base.transforms import gradient_magnitude
from twostep.detectors import Candidates, Frame
from twostep.detectors.decode import decode_grids
from twostep.engines.runtime import Engine, Runtime
from twostep.networks.cards import DetectorCard

if TYPE_CHECKING:
    from twostep.detectors.batched import BatchedYolo
    from twostep.networks.graph import Network


@dataclass(frozen=True)
class YoloDetector:
    engine: Engine
    card: DetectorCard
    img_size: int | None = None
    """The input's longer side; the card's size if None."""
    fixed_size: bool = False
    """Whether the engine takes only the card's size."""
    decode: Callable[[Sequence[Floats], float], Candidates] | None = None
    """Reads the outputs of a network that does not give the raw grids of the card's heads."""
    suppressed: bool = False
    files: Sequence[Path] = ()

    @property
    def names(self) -> Sequence[str]:
        return self.card.names

    @property
    def mirrored(self) -> bool:
        return self.card.mirrored

    @property
    def workers(self) -> int:
        return self.engine.workers

    @property
    def description(self) -> str:
        return f"{max(self.input_size)} px, {self.engine.description}"

    @property
    def input_size(self) -> tuple[int, int]:
        """(width, height), each rounded up to a multiple of the stride."""
        size, stride = self.card.input_size, self.card.stride
        longer = self.img_size or max(size)
        width, height = (math.ceil(side * longer / max(size) / stride) * stride for side in size)
        return width, height

    def place(self, image: Pixels) -> Placement:
        if self.card.resize == "stretch":
            return Placement.stretched(image, self.input_size)
        return Placement.letterboxed(image, self.input_size, None if self.fixed_size else self.card.stride)

    def prepare(self, image: Pixels) -> tuple[Pixels, Placement]:
        """The image as the network takes it."""
        placement = self.place(image)
        pixels = placement.draw(image)
        return gradient_magnitude(pixels) if self.card.transform == "gradient" else pixels, placement

    def detect(self, frame: Frame, threshold: float) -> Candidates:
        pixels, placement = self.prepare(frame.pixels)
        outputs = self.engine(pixels[None])
        if self.decode:
            xyxy, scores = self.decode(outputs, threshold)
        else:
            xyxy, scores = decode_grids([output[0] for output in outputs], self.card.heads, threshold)
        return Candidates(placement.to_image(xyxy), scores)

    def for_stream(self) -> Self:
        return replace(self, engine=self.engine.for_stream())

    def batched(self) -> BatchedYolo | None:
        """The same detector for whole batches on a torch device, if all of its work can be done there."""
        if not self.engine.accepts_tensors or self.decode or self.card.transform:
            return None
        from twostep.detectors.batched import BatchedYolo

        return BatchedYolo(self)

    def scaled(self, factor: float) -> Self:
        if self.fixed_size:
            raise TwostepError("--augment needs several input sizes, and this model was exported for one")
        return replace(self, img_size=round(max(self.input_size) * factor))


def load_network(
    files: Sequence[Path], read: Callable[[], Network], runtime: Runtime, img_size: int | None
) -> YoloDetector:
    """Run the network that `read` makes from `files`. For OpenVINO it is read once, then cached."""
    if runtime.precision == "int8":
        raise TwostepError(
            f"{files[0]}: int8 needs calibrating on your data first; see twostep export --help"
        )
    if runtime.engine == "torch":
        from twostep.engines.torch import TorchEngine
        from twostep.networks.torch_network import TorchNetwork

        network = read()
        return YoloDetector(
            TorchEngine(TorchNetwork.from_network(network), runtime), network.card, img_size, files=files
        )

    from twostep.engines.openvino import load_converted

    def convert() -> bytes:
        from twostep.networks.onnx_writer import to_onnx

        return to_onnx(read()).SerializeToString()

    return YoloDetector(*load_converted(files, convert, DetectorCard, runtime), img_size, files=files)
