"""What a user may choose about a `fit`. Nothing here imports torch."""

from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from twostep.base.schema import Schema
from twostep.training.settings import USUAL_CLASSIFIER, ClassifierRecipe, DetectorRecipe, ImageSize

AUTO, ALL = "auto", "all"
USUAL_MINUTES = 60

_MODEL_SUFFIXES = (".safetensors", ".pt", ".pth")


class FitRecipe(Schema):
    groups: str = AUTO
    """A file of groups, `auto` for suggested ones, or `all` for one group of every class."""
    weights: Path | None = None
    """A trained detector to keep as it is."""
    detector: str = "yolo-mobile"
    classifier: str = USUAL_CLASSIFIER
    img_size: ImageSize | None = None
    crop_size: ImageSize | None = None
    detector_epochs: PositiveInt | None = None
    classifier_epochs: PositiveInt | None = None
    mirror: bool | None = None
    int8: bool = True
    seed: NonNegativeInt = 0

    def for_detector(self) -> DetectorRecipe:
        own = {"weights": self.detector, "img_size": self.img_size, "epochs": self.detector_epochs}
        return DetectorRecipe.model_validate(own | {"mirror": self.mirror, "seed": self.seed})

    def for_classifier(self) -> ClassifierRecipe:
        path = Path(self.classifier)
        start = "weights" if path.is_file() or path.suffix.lower() in _MODEL_SUFFIXES else "architecture"
        own = {start: self.classifier, "epochs": self.classifier_epochs}
        return ClassifierRecipe.model_validate(own | {"mirror": self.mirror, "seed": self.seed})
