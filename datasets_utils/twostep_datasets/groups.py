"""Groups of classes: as users give them, and as the merged class list that follows."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from twostep.base.dataset import checked_names
from twostep.base.errors import TwostepError
from twostep.base.files import read_lines
from twostep.base.yamlfile import read_yaml
from twostep_datasets.inputs import Location, class_id, require

type Members = Sequence[str | int]
type Groups = Mapping[str, Members] | Iterable[Members] | Location
"""Members by group name, a list of unnamed groups (lists, or text such as `Name=Car,Taxi`), or a file."""


def read_groups(path: Location) -> dict[str, list[str]]:
    """A YAML file of `Name: [Car, Taxi]` lines (alone or under `groups:`), or text lines of `Car,Taxi`."""
    path = Path(path)
    if path.suffix.lower() in (".yml", ".yaml", ".json"):
        content = read_yaml(path)
        listed = content.get("groups", content) or {}
    else:
        listed = [line for line in read_lines(path) if not line.startswith("#")]
        require(bool(listed), f"{path}: names no groups")
    groups: dict[str, list[str]] = {}
    try:
        for name, members in _named(listed):
            key = name or "/".join(members)
            if key in groups:
                raise TwostepError(f"two groups are named '{key}'")
            groups[key] = members
    except TwostepError as error:
        raise TwostepError(f"{path}: {error}") from None
    return groups


def _named(groups: Any) -> list[tuple[str, list[Any]]]:
    """Each group's name, which is empty if it has none, and its members."""
    if isinstance(groups, str):
        raise TwostepError("expected groups such as 'Vehicle: [Car, Taxi]'")
    named = []
    for name, members in groups.items() if isinstance(groups, Mapping) else (("", one) for one in groups):
        if isinstance(members, str):
            if not name and "=" in members:
                name, members = map(str.strip, members.split("=", 1))
            members = [member.strip() for member in members.split(",")]
        if not (isinstance(members, Sequence) and members and all(isinstance(m, str | int) for m in members)):
            raise TwostepError(f"the group '{name}' must be a list of classes, such as [Car, Taxi]")
        named.append((str(name), list(members)))
    return named


@dataclass(frozen=True)
class Grouping:
    """The original `names`, and for each merged class, in order, the original ids that it stands for."""

    names: tuple[str, ...]
    members: dict[str, tuple[int, ...]]

    @classmethod
    def of(cls, names: Sequence[str], groups: Groups) -> Self:
        """A group takes its first member's place; classes in no group stay as they are."""
        if isinstance(groups, str | os.PathLike):
            from_file = read_groups(groups)
            try:
                return cls.of(names, from_file)
            except TwostepError as error:
                raise TwostepError(f"{groups}: {error}") from None
        merged: dict[int, tuple[str, tuple[int, ...]]] = {}
        taken: set[int] = set()
        for name, members in _named(groups):
            ids = tuple(class_id(member, names) for member in members)
            if len(ids) == 1 and not name:
                raise TwostepError(f"the group '{members[0]}' has one class; join them with commas: Car,Taxi")
            for index in ids:
                if index in taken:
                    raise TwostepError(f"'{names[index]}' is listed twice; a class can be in one group only")
                taken.add(index)
            merged[ids[0]] = name or "/".join(names[index] for index in ids), ids
        merged |= {index: (name, (index,)) for index, name in enumerate(names) if index not in taken}
        in_order = [merged[index] for index in sorted(merged)]
        checked_names([name for name, _ in in_order], "after merging")
        return cls(tuple(names), dict(in_order))

    @property
    def merged_names(self) -> tuple[str, ...]:
        return tuple(self.members)

    @property
    def merged_ids(self) -> list[int]:
        """The merged class of each original one."""
        merged = {index: place for place, ids in enumerate(self.members.values()) for index in ids}
        return [merged[index] for index in range(len(self.names))]

    @property
    def groups(self) -> dict[str, list[str]]:
        """The members of each class that is new."""
        named = {name: [self.names[index] for index in ids] for name, ids in self.members.items()}
        return {name: members for name, members in named.items() if members != [name]}

    def as_classes_file(self) -> dict[str, Any]:
        """The content of `classes.yml`."""
        return {
            "nc": len(self.names),
            "names": list(self.names),
            "merged_names": list(self.members),
            "mapping": {name: ids[0] for name, ids in self.members.items()},
            "groups": self.groups,
        }
