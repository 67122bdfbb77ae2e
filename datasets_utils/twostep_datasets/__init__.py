"""Dataset tools: each `twostep data` command as a function. None changes its input."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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


def __getattr__(name: str) -> Any:
    """Import a tool on first use, so that each command pays only for what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'twostep_datasets' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
