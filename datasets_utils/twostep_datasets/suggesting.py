"""Proposing which classes to merge: those that get taken for one another."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twostep.base.boxes import Floats
from twostep.base.dataset import Dataset
from twostep.base.errors import require_extra
from twostep.base.progress import Progress, quietly
from twostep.base.yamlfile import write_yaml
from twostep_datasets.inputs import Data, Location, require


class Suggestion(NamedTuple):
    members: list[str]
    confusion: float
    """How often two members are taken for each other, on average, from 0 to 1."""
    gain: float | None = None
    """What a perfect classifier for this group would add to the detector's mAP50, from 0 to 1."""


@dataclass(frozen=True)
class Suggestions:
    """With a detector, its mAP50 as it is, and the `ceiling` with a perfect classifier for every group."""

    found: list[Suggestion]
    map50: float | None = None
    ceiling: float | None = None

    @property
    def groups(self) -> dict[str, list[str]]:
        """As `merge` takes them."""
        return {"/".join(one.members): one.members for one in self.found}

    def save(self, path: Location) -> None:
        comment = "Classes to merge, as 'name: [members]'. Rename or change the groups as you like."
        write_yaml(Path(path), {"groups": self.groups}, comment)


def suggest_groups(
    data: Data,
    *,
    weights: Location | None = None,
    img_size: int | None = None,
    split: str | None = None,
    threshold: float = 0.1,
    progress: Progress = quietly,
) -> Suggestions:
    """Group the classes whose objects are taken for each other at least `threshold` of the time.

    The judge is the detector `weights` on `val` or, with none, each crop's nearest neighbours by ImageNet
    features on `train`.
    """
    require(0 < threshold <= 1, f"the threshold must be above 0 and at most 1, not {threshold:g}")
    dataset = Dataset.load(data)

    def named(group: list[int]) -> list[str]:
        return [dataset.names[index] for index in group]

    if weights is None:
        require_extra("train", "suggesting groups without a detector")
        from twostep_datasets.similarity import neighbour_confusion

        split = split or ("train" if "train" in dataset.splits else "val")
        groups = confused_groups(neighbour_confusion(dataset, split, progress), threshold)
        return Suggestions([Suggestion(named(group), rate) for group, rate in groups])

    from twostep_datasets.trial import Trial

    trial = Trial.run(weights, img_size, dataset, split or "val", progress)
    groups = confused_groups(trial.confusion(), threshold)
    map50 = trial.map50()
    found = [Suggestion(named(group), rate, trial.map50([group]) - map50) for group, rate in groups]
    return Suggestions(found, map50, trial.map50([group for group, _ in groups]))


def confused_groups(confusion: Floats, threshold: float) -> list[tuple[list[int], float]]:
    """Groups of class ids with their mean rate of confusion, from counts of (true class, answer).

    Two classes' rate is the share of wrong answers among their objects that were called either. Groups grow
    by average linkage, so that one stray mistake does not chain unrelated classes together.
    """
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    swapped, right = shares + shares.T, np.diag(shares)
    rates = swapped / np.maximum(swapped + right + right[:, None], 1e-12)
    groups = [[index] for index in range(len(rates))]
    linkage = rates.copy()
    np.fill_diagonal(linkage, -np.inf)
    while linkage.max() >= threshold:
        kept, gone = sorted(divmod(int(linkage.argmax()), len(linkage)))
        sizes = len(groups[kept]), len(groups[gone])
        linkage[kept] = linkage[:, kept] = np.average(linkage[[kept, gone]], axis=0, weights=sizes)
        linkage[gone] = linkage[:, gone] = -np.inf
        groups[kept], groups[gone] = sorted(groups[kept] + groups[gone]), []
    return [
        (group, float(rates[np.ix_(group, group)][np.triu_indices(len(group), 1)].mean()))
        for group in groups
        if len(group) > 1
    ]
