"""Dataset tools: each `twostep data` command as a function. None changes its input."""

from typing import TYPE_CHECKING

from twostep.base.lazy import importing_on_use

if TYPE_CHECKING:
    from twostep_datasets.augmenting import augment
    from twostep_datasets.checking import check
    from twostep_datasets.converting import convert
    from twostep_datasets.counting import stats
    from twostep_datasets.cropping import crop
    from twostep_datasets.groups import read_groups
    from twostep_datasets.merging import merge
    from twostep_datasets.splitting import split
    from twostep_datasets.suggesting import suggest_groups
    from twostep_datasets.thinning import dedupe, downsample

__all__ = [
    "augment",
    "check",
    "convert",
    "crop",
    "dedupe",
    "downsample",
    "merge",
    "read_groups",
    "split",
    "stats",
    "suggest_groups",
]

_HOMES = {
    "augment": "augmenting",
    "check": "checking",
    "convert": "converting",
    "crop": "cropping",
    "dedupe": "thinning",
    "downsample": "thinning",
    "merge": "merging",
    "read_groups": "groups",
    "split": "splitting",
    "stats": "counting",
    "suggest_groups": "suggesting",
}
__getattr__ = importing_on_use(__name__, _HOMES)
