"""Writing a tool's output folder: whole, or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from twostep.base.dataset import SPLIT_SPELLINGS, SPLITS, Dataset
from twostep.base.errors import TwostepError
from twostep.base.files import claim_output_folder
from twostep.base.labels import Row
from twostep.base.yamlfile import write_yaml
from twostep_datasets.inputs import Entry, Location, require


@contextmanager
def building(out: Location, *sources: Dataset | Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, whose contents move into `out` once the block has succeeded."""
    out = Path(out)
    partial, was_there = out / ".partial", out.exists()
    require(not partial.exists(), f"{partial}: left by a run that was killed or is still going; delete it")
    claim_output_folder(out, *(folder for source in sources for folder in _folders_of(source)))
    partial.mkdir()
    try:
        yield partial
        # The files that describe the folders come last.
        for path in sorted(partial.iterdir(), key=Path.is_file):
            path.rename(out / path.name)
    except OSError as error:
        if error.filename and not str(error.filename).startswith(str(partial)):
            raise
        raise TwostepError(f"{out}: cannot write it: {error.strerror}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if not was_there and not any(out.iterdir()):
            out.rmdir()


def _folders_of(source: Dataset | Path) -> list[Path]:
    if isinstance(source, Path):
        return [source]
    places = [place for places in source.sources.values() for place in places]
    # A data.yaml at the top of a project does not make the whole project the dataset.
    holds_images = any(source.root in place.parents[:2] for place in places)
    return [*places, source.root] if holds_images else places


def link(source: Path, target: Location) -> None:
    """A hard link, which outlives its source; across disks, a symbolic one."""
    source = source.resolve() if source.is_symlink() else source
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:
        Path(target).symlink_to(source.absolute())


class YoloWriter:
    """Fills a folder with `images/SPLIT`, `labels/SPLIT` and `data.yaml`."""

    def __init__(self, root: Path, like: Dataset | None = None) -> None:
        self.root = root
        self._folders = {split: _spelling(split, like) for split in SPLITS}
        self._transform = {"transform": like.transform} if like and like.transform else {}
        self._used: set[str] = set()
        self._made: set[str] = set()

    def add(self, split: str, name: str, labels: str, image: Path | bytes | None) -> None:
        """Write one image's labels, and link its file or store its bytes."""
        self._used.add(split)
        _store(self._place("labels", split, f"{name.rpartition('.')[0]}.txt"), labels.encode())
        if isinstance(image, bytes):
            _store(self._place("images", split, name), image)
        elif image:
            link(image, self._place("images", split, name))

    def finish(self, names: Sequence[str], **more: str) -> None:
        folders = {split: f"images/{self._folders[split]}" for split in SPLITS if split in self._used}
        classes = {"nc": len(names), "names": list(names)}
        write_yaml(self.root / "data.yaml", folders | self._transform | more | classes)

    def _place(self, kind: str, split: str, name: str) -> str:
        """As text, since making a `Path` takes longer than writing a label file."""
        place = f"{self.root}/{kind}/{self._folders[split]}/{name}"
        if (folder := place.rpartition("/")[0]) not in self._made:
            Path(folder).mkdir(parents=True, exist_ok=True)
            self._made.add(folder)
        return place


def _store(place: str, content: bytes) -> None:
    with open(place, "wb", buffering=0) as file:  # noqa: PTH123
        while content:
            content = content[file.write(content) :]


def _spelling(split: str, dataset: Dataset | None) -> str:
    """What the input calls a split's folder, such as `validation`."""
    parts = dataset.sources[split][0].parts[-2:] if dataset and split in dataset.sources else ()
    return next((part for part in parts if SPLIT_SPELLINGS.get(part) == split), split)


def format_rows(rows: Iterable[Row], new_ids: Sequence[int] = ()) -> str:
    return "".join([f"{new_ids[row.class_id] if new_ids else row.class_id} {row.geometry}\n" for row in rows])


def write_entries(root: Path, entries: Iterable[Entry], like: Dataset) -> None:
    """A dataset of linked images and unchanged rows, with the classes of `like`."""
    writer = YoloWriter(root, like)
    for split, sample, rows in entries:
        writer.add(split, sample.name, format_rows(rows), sample.image)
    writer.finish(like.names)
