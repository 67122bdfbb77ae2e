"""What a user may choose about a training run. Nothing here imports torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from twostep.base.progress import Progress, quietly
from twostep.base.schema import Schema

DESCRIPTIONS = Path(__file__).parents[1] / "networks" / "descriptions"
USUAL_CLASSIFIER = "tf_efficientnet_b0.ns_jft_in1k"
NO_WEIGHTS = "none"

ImageSize = Annotated[int, Field(ge=32, le=4096)]


class Resources(Schema):
    """What a run may use. These may change when it is resumed."""

    minutes: PositiveFloat | None = None
    device: str = "cpu"
    threads: PositiveInt | None = None


class Recipe(Schema):
    epochs: PositiveInt
    patience: PositiveInt = 100
    """Epochs without a better validation score that end the run."""
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat = 1.0
    """A factor on the trainer's own rates."""
    seed: NonNegativeInt = 0


class DetectorRecipe(Recipe):
    epochs: PositiveInt = 300
    weights: str = "yolov7-tiny"
    """A model file, a description file, or the name of a packaged description."""
    img_size: ImageSize | None = None
    mirror: bool | None = None
    """None mirrors only a dataset of one class, where no label can turn into another."""
    freeze_backbone: bool = False
    freeze_norm: bool = False
    transform: Literal["gradient"] | None = None


class ClassifierRecipe(Recipe):
    epochs: PositiveInt = 30
    architecture: str = USUAL_CLASSIFIER
    weights: str | None = None
    """A classifier file to go on from, or `none` for random weights; by default, ImageNet's."""
    classes: tuple[str, ...] | None = None
    img_size: ImageSize | None = None
    mirror: bool = False
    balance: bool = True


class ExportOptions(Schema):
    img_size: ImageSize | None = None
    max_drop: NonNegativeFloat = 0.5
    """The points of validation mAP or accuracy that int8 may lose."""


class Display(NamedTuple):
    """Where a run's lines of text go, and what wraps its long loops (given a label and a length)."""

    say: Callable[[str], None] = lambda text: None
    progress: Progress = quietly


SILENT = Display()
