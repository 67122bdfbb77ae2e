"""The names that boxes can end up with, once every entry of `models.yml` has been followed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twostep.base.boxes import Indices
from twostep.base.errors import TwostepError, listing
from twostep.config.merging import Merging
from twostep.config.references import plain_name
from twostep.config.routing import Route, starting_keys


@dataclass(frozen=True)
class Naming:
    """What a box is called when no classifier has named it."""

    names: tuple[str, ...]
    """The original classes, then the merged names that are not one of them."""
    unclassified: Indices
    """For each merged class, its place in `names`."""
    members: tuple[frozenset[int], ...]
    """For each merged class, the original classes that it is known to hold."""

    @property
    def overlapping(self) -> bool:
        """Whether boxes of two merged classes may end up in one class."""
        return sum(map(len, self.members)) > len(frozenset().union(*self.members))


def plan_naming(merging: Merging, routes: Sequence[Route]) -> Naming:
    """Follow every merged class through the entries, refusing an entry that no box can reach."""
    keys = starting_keys(merging)
    chosen: list[set[int]] = [set() for _ in keys]
    for route in routes:
        seen = [
            index for index, key in enumerate(keys) if route.key in (None, key) or route.key in chosen[index]
        ]
        if not seen:
            pairs = zip(merging.merged_names, keys, strict=True)
            valid = listing(f"{key} ({name})" if key < len(merging.names) else name for name, key in pairs)
            raise TwostepError(f"{route.where}: no box has this class; after mapping they have {valid}")
        for index in seen:
            chosen[index] |= route.classes

    every_class_occurs = set(keys).union(*chosen) >= set(range(len(merging.names)))
    names, unclassified, members = list(merging.names), [], []
    for index, (name, key) in enumerate(zip(merging.merged_names, keys, strict=True)):
        own = set().union(*(route.classes for route in routes if route.key == key))
        is_group = len(merging.groups.get(index, ())) > 1 or (key in own and len(own) > 1)
        # A class under another name may hide members, unless every original class is accounted for.
        is_itself = (
            key < len(merging.names)
            and not is_group
            and (
                plain_name(name) == plain_name(names[key]) or (every_class_occurs and chosen[index] <= {key})
            )
        )
        if not is_itself:
            names.append(f"{name} (group)" if name in merging.names else name)
        unclassified.append(key if is_itself else len(names) - 1)
        members.append(frozenset([*chosen[index], *merging.groups.get(index, ()), *[key] * is_itself]))
    return Naming(tuple(names), np.array(unclassified), tuple(members))
