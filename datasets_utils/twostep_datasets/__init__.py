"""Dataset tools: each `twostep data` command as a function. None changes its input."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from twostep_datasets.cropping import crop
    from twostep_datasets.groups import read_groups
    from twostep_datasets.merging import merge

__all__ = ["crop", "merge", "read_groups"]

_HOMES = {
    "crop": "cropping",
    "merge": "merging",
    "read_groups": "groups",
}


def __getattr__(name: str) -> Any:
    """Import a tool on first use, so that each command pays only for what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'twostep_datasets' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
