"""A classifier's dataset: `SPLIT/CLASS/*` as `twostep data crop` writes it, or just `CLASS/*`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

from twostep.base.crops import CropStyle
from twostep.base.dataset import SPLIT_SPELLINGS
from twostep.base.errors import TwostepError, listing
from twostep.base.image_names import find_images
from twostep.base.images import Pixels, read_image
from twostep.base.letterbox import Placement
from twostep.base.schema import Names, Schema, validated
from twostep.base.yamlfile import read_yaml

_HELD_OUT_SHARE = 0.15


class Crop(NamedTuple):
    path: Path
    label: int

    def read(self, size: tuple[int, int]) -> Pixels:
        pixels = read_image(self.path)
        return Placement.stretched(pixels, size).draw(pixels)


class CropSettings(Schema):
    """The content of `crops.yml`."""

    format: int = 1
    labels: Names = ()
    input_size: tuple[int, int] | None = None
    crop: CropStyle = CropStyle(mode="stretch")
    mirrored: bool = False


@dataclass(frozen=True)
class CropFolder:
    root: Path
    settings: CropSettings
    files: dict[str, dict[str, list[Path]]]
    """By split and class name."""

    @classmethod
    def load(cls, root: Path) -> Self:
        """With no `val` split, the last files of each class stand in: neighbours are often of one photo."""
        splits = {SPLIT_SPELLINGS[one.name]: one for one in _subfolders(root) if one.name in SPLIT_SPELLINGS}
        files = {split: _class_files(folder) for split, folder in (splits or {"train": root}).items()}
        if "train" in files and "val" not in files:
            training, files["val"] = files["train"], {}
            for name, paths in training.items():
                kept = max(int(len(paths) * (1 - _HELD_OUT_SHARE)), 1)
                training[name], files["val"][name] = paths[:kept], paths[kept:]
        record = root / "crops.yml"
        return cls(
            root, validated(CropSettings, read_yaml(record) if record.is_file() else {}, record), files
        )

    @property
    def labels(self) -> tuple[str, ...]:
        found = sorted({name for classes in self.files.values() for name in classes})
        return tuple(dict.fromkeys([*self.settings.labels, *found]))

    def crops(self, split: str, labels: Sequence[str]) -> list[Crop]:
        """The split's images of these classes. Classes go by name, so one that is absent shifts no other."""
        if split not in self.files:
            raise TwostepError(f"{self.root}: has no '{split}' split, only {listing(self.files)}")
        classes = self.files[split]
        crops = [Crop(path, index) for index, name in enumerate(labels) for path in classes.get(name, ())]
        if not crops:
            raise TwostepError(f"{self.root}: the {split} split has no images of {listing(labels)}")
        return crops


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))


def _class_files(folder: Path) -> dict[str, list[Path]]:
    classes = {unquote(one.name): images for one in _subfolders(folder) if (images := find_images(one))}
    if not classes:
        raise TwostepError(f"{folder}: expected a folder of images for each class")
    if list(classes) == ["images"]:
        raise TwostepError(f"{folder}: is a detection dataset; cut its objects out with twostep data crop")
    return classes
