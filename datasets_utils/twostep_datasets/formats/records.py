"""What a reader makes of annotation files, and the checks that readers share."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from twostep.base.errors import TwostepError

NOT_BOXES = "annotations that are not boxes"
CROWDS = "crowd or group-of boxes"


class Box(NamedTuple):
    name: str
    xyxy: Sequence[float]


@dataclass
class Record:
    """What `file` says of one image. `size` is the (width, height) that it claims, if any."""

    file: Path
    image: str
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None
    split: str | None = None
    in_fractions: bool = False
    path: Path | None = None
    """The image's file, once it is known."""


@dataclass
class Annotations:
    """`names` are the classes in the order that the files give, if they give one."""

    records: list[Record] = field(default_factory=list)
    names: Sequence[str] = ()
    left_out: Counter[str] = field(default_factory=Counter)


class Lenient(BaseModel):
    """The keys that we need of a JSON object; tools add many more."""

    model_config = ConfigDict(
        defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )


def numbers(texts: Iterable[str | None], where: object) -> list[float]:
    values = []
    for text in texts:
        try:
            values.append(float(text or ""))
        except ValueError:
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise TwostepError(f"{where}: expected a number such as 12 or 12.5, not {(text or '')[:40]!r}")
    return values
