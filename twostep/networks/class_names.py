"""Class names for files that hold none: a text file beside them, with one name a line."""

from pathlib import Path

from twostep.base.dataset_layout import CLASS_LIST
from twostep.base.errors import TwostepError, listing
from twostep.base.files import read_lines


def files_beside(path: Path, suffix: str) -> list[Path]:
    """Its neighbours with this suffix, leaving out hidden ones."""
    return sorted(file for file in path.parent.glob(f"[!.]*{suffix}") if file.is_file())


def find_names(model: Path, count: int) -> Path | None:
    """The `.names` file of the same stem, or else the `.names` or `classes.txt` beside it of this length."""
    if (own := model.with_suffix(".names")).is_file():
        return own
    files = files_beside(model, ".names") + [file for file in [model.with_name(CLASS_LIST)] if file.is_file()]
    fitting = {tuple(names): file for file in files if len(names := read_lines(file)) == count}
    if len(fitting) > 1:
        choices = listing(file.name for file in fitting.values())
        raise TwostepError(f"{model}: its class names may be in {choices}; copy the right one to {own.name}")
    return next(iter([*fitting.values(), *files]), None)


def read_names(model: Path, count: int) -> tuple[str, ...]:
    """The names in `find_names`' file. Without one, the classes are numbered."""
    if (file := find_names(model, count)) is None:
        return tuple(map(str, range(count)))
    if len(names := read_lines(file)) != count:
        raise TwostepError(
            f"{file}: lists {len(names)} classes, but {model.name} has {count}; "
            f"list its own in {model.with_suffix('.names').name}"
        )
    return tuple(names)
