"""How a detector's classes relate to the original ones, by `classes.yml`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twostep.base.boxes import Floats
from twostep.base.errors import TwostepError, listing
from twostep.config.references import find_all, require_one, same_names
from twostep.config.schema import CLASSES_FILE, ClassesFile, read_classes


@dataclass(frozen=True)
class Merging:
    names: tuple[str, ...]
    """The original classes."""
    merged_names: tuple[str, ...]
    stand_ins: tuple[int | None, ...]
    """For each merged class, the original id that stands for it, if any."""
    groups: dict[int, list[int]]
    """The original members of each merged class that `groups` lists."""
    folding: Floats | None
    """For a flat detector, the `(its classes, merged classes)` matrix that sums each group's scores."""


def read_merging(folder: Path, detector_names: Sequence[str], detector: object) -> Merging:
    """Read `classes.yml` and check it against the detector's own class names."""
    path, classes = folder / CLASSES_FILE, read_classes(folder)
    members = _read_groups(classes, path)
    folded_names, folding = _fold(detector_names, classes.names, members)
    merged_names = classes.merged_names or folded_names
    if same_names(detector_names, merged_names) or (
        folding is None and _unnamed(detector_names, merged_names)
    ):
        folding = None
    elif folding is None or not same_names(folded_names, merged_names):
        is_flat = not members and same_names(detector_names, classes.names)
        raise TwostepError(
            f"{path}: merged_names has {len(merged_names)} classes ({listing(merged_names)}), but {detector} "
            f"has {len(detector_names)} ({listing(detector_names)})"
            + ("; to use this flat detector, list the members under 'groups'" if is_flat else "")
        )

    def merged_id(name: str, key: str) -> int:
        return require_one(str(name), merged_names, f"{path}: {key}", "merged class")

    groups = {merged_id(name, "groups"): ids for name, ids in members.items()}
    stand_ins = {index: ids[0] for index, ids in groups.items()}
    for name, original in classes.mapping.items():
        stand_ins[merged_id(name, "mapping")] = require_one(
            original, classes.names, f"{path}: mapping: {name}"
        )
    for index, name in enumerate(merged_names):
        if index not in stand_ins and (namesakes := find_all(name, classes.names)):
            stand_ins[index] = namesakes[0]
    return Merging(
        classes.names, merged_names, tuple(map(stand_ins.get, range(len(merged_names)))), groups, folding
    )


def _unnamed(detector_names: Sequence[str], merged_names: Sequence[str]) -> bool:
    """A model that only numbers its classes, or has just one, can disagree only in their count."""
    numbers = [str(number) for number in range(len(merged_names))]
    return list(detector_names) == numbers or len(detector_names) == len(merged_names) == 1


def _read_groups(classes: ClassesFile, path: Path) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    taken: set[int] = set()
    for name, references in classes.groups.items():
        groups[name] = [
            require_one(member, classes.names, f"{path}: groups: {name}") for member in references
        ]
        if twice := taken.intersection(groups[name]):
            raise TwostepError(f"{path}: groups: '{classes.names[min(twice)]}' is in more than one group")
        taken.update(groups[name])
    return groups


def _fold(
    detector_names: Sequence[str], names: Sequence[str], groups: dict[str, list[int]]
) -> tuple[tuple[str, ...], Floats | None]:
    """The detector's classes once each group has taken its first member's place."""
    group_at: dict[int, str] = {}
    for group, members in groups.items():
        places = [place for member in members for place in find_all(names[member], detector_names)]
        group_at |= dict.fromkeys(places, group)
    if not group_at:
        return tuple(detector_names), None
    first_place: dict[str, int] = {}
    for place, group in group_at.items():
        first_place.setdefault(group, place)
    leader = [
        first_place[group_at[place]] if place in group_at else place for place in range(len(detector_names))
    ]
    leaders = sorted(set(leader))
    folded = tuple(group_at.get(place, detector_names[place]) for place in leaders)
    return folded, np.equal.outer(leader, leaders).astype(np.float32)
