"""Finding the image that an annotation means. Paths in such files are often stale or lack a suffix."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from twostep.base.errors import ImageError, listing
from twostep.base.image_names import find_images, is_image_name


class ImageFinder:
    """Answers only with images under its folder, whatever path a file names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths = find_images(folder)
        self._by_ending: dict[tuple[str, ...], list[Path]] = {}
        for path in self.paths:
            for ending in _endings(path.as_posix()):
                self._by_ending.setdefault(ending, []).append(path)

    def has(self, name: str) -> bool:
        return any(ending in self._by_ending for ending in _endings(name))

    def find(self, name: str, file: Path) -> Path:
        """The image whose path ends most like `name`; of several, the one that lies most like `file`."""
        ending = next((ending for ending in _endings(name) if ending in self._by_ending), None)
        if ending is None:
            raise ImageError(f"{file}: the image '{name}' is not in {self.folder}")
        if len(found := self._by_ending[ending]) == 1:
            return found[0]
        near = {*file.parts, *file.stem.split("_"), file.stem}

        def likeness(path: Path) -> tuple[bool, int, bool]:
            beside = path.parent == file.parent
            return name.lower().endswith(path.suffix.lower()), len(near & {*path.parent.parts}), beside

        best = max(map(likeness, found))
        found = [path for path in found if likeness(path) == best]
        # Of `images/1.jpg` and `images/a/1.jpg`, only the first is `1.jpg` as seen from the folder of both.
        depth = len(Path(os.path.commonpath([path.parent for path in found])).parts) + len(ending)
        if len(exact := [path for path in found if len(path.parts) <= depth]) != 1:
            raise ImageError(f"{file}: '{name}' could be any of {listing(found, 3)}; choose with --images")
        return exact[0]


def _endings(name: str) -> Iterator[tuple[str, ...]]:
    """A path without its suffix, then less and less of it, down to the bare name."""
    # macOS stores accents and Hangul decomposed, and annotation tools write them composed.
    path = PurePosixPath(normalize("NFC", name.replace("\\", "/")))
    parts = (path.with_suffix("") if is_image_name(path.name) else path).parts[-32:]
    return (parts[start:] for start in range(len(parts)))
