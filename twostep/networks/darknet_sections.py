"""The syntax of a darknet `.cfg`: `[sections]` of `key=value` lines."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from twostep.base.errors import TwostepError
from twostep.base.files import read_text, refuse_oversized

MAX_CFG_BYTES = 1_000_000


@dataclass
class Section:
    kind: str
    line: int
    values: dict[str, str] = field(default_factory=dict)

    def numbers(self, key: str, default: object = None) -> list[float]:
        if key not in self.values and default is None:
            raise ValueError(f"{key} is missing")
        text = self.values.get(key, str(default))
        with suppress(ValueError):
            numbers = [float(item) for item in text.removesuffix(",").split(",")]
            if all(map(math.isfinite, numbers)):
                return numbers
        raise ValueError(f"{key} must be numeric, not '{text[:40]}'")

    def integers(self, key: str, default: object = None) -> list[int]:
        if not all(number.is_integer() for number in self.numbers(key, default)):
            raise ValueError(f"{key} must be whole, not '{self.values[key][:40]}'")
        return [int(number) for number in self.numbers(key, default)]

    def integer(self, key: str, default: int | None = None, least: int = 1, most: int = 1_000_000) -> int:
        number, *others = self.integers(key, default)
        if others or not least <= number <= most:
            raise ValueError(f"{key} must be one number from {least} to {most:,}, not {self.values.get(key)}")
        return number

    def is_on(self, key: str, default: int = 0) -> bool:
        return self.integer(key, default, least=0) > 0


def read_sections(path: Path) -> list[Section]:
    refuse_oversized(path, MAX_CFG_BYTES, "a darknet cfg")
    sections: list[Section] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        text = re.sub(r"^\s*;.*|#.*|\s", "", line)
        if heading := re.fullmatch(r"\[(\w+)\]", text):
            sections.append(Section(heading[1], number))
        elif sections and (setting := re.fullmatch(r"([a-z]\w*)=(.*)", text)):
            sections[-1].values.setdefault(setting[1], setting[2])  # darknet, too, keeps the first
        elif text:
            raise TwostepError(f"{path}, line {number}: expected [section] or key=value, not {text[:40]!r}")
    if not sections or sections[0].kind not in ("net", "network"):
        raise TwostepError(f"{path}: a darknet cfg starts with [net]")
    return sections
