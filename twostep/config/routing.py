"""Which boxes each entry of `models.yml` sees, and what its outputs do to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twostep.base.boxes import Floats, Indices
from twostep.base.errors import TwostepError, listing
from twostep.config.merging import Merging
from twostep.config.references import find_all, is_keyword, plain_name, require_all, require_one
from twostep.config.schema import Entry, Reference

DROP = -1
KEEP = -2
BACKGROUND = "background"


@dataclass(frozen=True)
class Route:
    where: str
    key: int | None
    """The entry sees boxes whose class is this, or every box if None."""
    targets: Indices
    """Original class ids, DROP or KEEP."""
    summing: Floats
    """The `(outputs, targets)` matrix that sums the outputs of each target."""

    @property
    def classes(self) -> set[int]:
        return {target for target in self.targets.tolist() if target >= 0}


def starting_keys(merging: Merging) -> list[int]:
    """The key that each merged class's boxes start with: its stand-in, or a number past the original ids."""
    spare = len(merging.names)
    return [
        spare + index if stand_in is None else stand_in for index, stand_in in enumerate(merging.stand_ins)
    ]


def read_key(key: Reference, merging: Merging, where: str) -> int | None:
    if is_keyword(key, "id", merging.names):
        return None
    if not key.isdecimal() and key not in merging.names and (merged := find_all(key, merging.merged_names)):
        return starting_keys(merging)[merged[0]]
    # The merged names are there for the suggestion; a class that kept its name is in both lists.
    is_original = key.isdecimal() or key in merging.names
    return require_one(key, merging.names if is_original else merging.names + merging.merged_names, where)


def read_route(
    key: int | None, entry: Entry, labels: Sequence[str], names: Sequence[str], where: str, model: str
) -> Route:
    """Check an entry's `class_mapping` against the model's outputs, which `labels` names or numbers."""
    if entry.class_mapping is None:
        target_of = _match_by_name(labels, names)
        if not any(target != DROP for target in target_of.values()):
            raise TwostepError(
                f"{where}: needs a class_mapping, as no output of {model} ({listing(labels)}) "
                f"is named like a class ({listing(names)})"
            )
    else:
        target_of = _read_class_mapping(entry.class_mapping, labels, names, f"{where}: class_mapping", model)
    if key is not None and key < len(names) and max(target_of.values()) >= 0:
        # Beside other classes, "keep its class" is the classifier's choice of the stand-in.
        target_of = {output: key if target == KEEP else target for output, target in target_of.items()}
    targets, column = np.unique(list(target_of.values()), return_inverse=True)
    summing = np.zeros((len(labels), len(targets)), np.float32)
    summing[list(target_of), column] = 1
    return Route(where, key, targets, summing)


def _match_by_name(labels: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    if list(labels) == [str(number) for number in range(len(labels))] and not set(labels) <= set(names):
        return {}
    exact = {name: index for index, name in enumerate(names)}
    loose = {BACKGROUND: DROP} | {plain_name(name): index for name, index in exact.items()}
    targets = [exact.get(label, loose.get(plain_name(label))) for label in labels]
    return {output: target for output, target in enumerate(targets) if target is not None}


def _read_class_mapping(
    mapping: dict[Reference, Reference], labels: Sequence[str], names: Sequence[str], where: str, model: str
) -> dict[int, int]:
    if not mapping:
        raise TwostepError(f"{where}: is empty")
    listed: dict[int, int] = {}
    others: dict[int, int] = {}
    for output, written in mapping.items():
        if is_keyword(written, "id", names) or is_keyword(written, "-1", names):
            target = KEEP if written == "id" else DROP
        else:
            target = require_one(written, names, f"{where}: {output}")
        if output == "*" and output not in labels:
            others = dict.fromkeys(range(len(labels)), target)
            continue
        for index in require_all(output, labels, f"{where}: {model} has {len(labels)} outputs", "output"):
            if listed.setdefault(index, target) != target:
                raise TwostepError(f"{where}: output {index} ({labels[index]}) is given two targets")
    return others | listed
