"""The keys that the two second-stage files may hold."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from twostep.base.crops import CropStyle
from twostep.base.errors import TwostepError
from twostep.base.schema import Names, Schema, validated
from twostep.base.yamlfile import read_yaml, typed

CLASSES_FILE = "classes.yml"
MODELS_FILE = "models.yml"

Reference = Any
"""An id or a name. It is kept as it was read, because quotes tell the name '1' from the id 1."""

_Side = Annotated[PositiveInt, Field(le=4096)]
_Size = Annotated[
    tuple[_Side, _Side], BeforeValidator(lambda size: size if isinstance(size, list) else [size] * 2)
]
_Probability = Annotated[float, Field(ge=0, le=1)]


class ClassesFile(Schema):
    nc: int | None = None
    names: Names = Field(min_length=1)
    merged_names: Names | None = None
    mapping: dict[str, Reference] = Field(default_factory=dict)
    groups: dict[str, Annotated[list[Reference], Field(min_length=1)]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if self.nc not in (None, len(self.names)):
            raise ValueError(f"nc is {self.nc}, but names lists {len(self.names)} classes")
        return self


class Entry(Schema):
    """One entry of `models.yml`."""

    model: str | None = None
    plugin: str | None = None
    options: Annotated[dict[str, Any], BeforeValidator(typed)] = Field(default_factory=dict)
    labels: str | Names | None = None
    logits: bool = False
    class_mapping: dict[Reference, Reference] | None = None
    input_size: _Size | None = None
    crop: CropStyle | None = None
    batch_size: PositiveInt = 32
    threshold: _Probability = 0.0
    unsure: Literal["drop", "keep"] = "drop"
    min_size: float = Field(default=0.0, ge=0)
    skip_above: _Probability = 1.0

    @model_validator(mode="after")
    def _check_classifier(self) -> Self:
        if not (self.model or self.plugin):
            raise ValueError("needs a model or a plugin")
        return self


def read_classes(folder: Path) -> ClassesFile:
    path = folder / CLASSES_FILE
    return validated(ClassesFile, read_yaml(path), path)


def read_entries(folder: Path) -> dict[Reference, Entry]:
    path = folder / MODELS_FILE
    entries = {key: validated(Entry, entry or {}, f"{path}: {key}") for key, entry in read_yaml(path).items()}
    if not entries:
        raise TwostepError(f"{path}: has no entries")
    return entries
