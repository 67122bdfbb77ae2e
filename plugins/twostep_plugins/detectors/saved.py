"""Detections that were saved earlier, by twostep or any other system, played back as a detector."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np

from twostep.base.errors import ImageError, listing
from twostep.detectors import Candidates, Frame
from twostep_plugins.detectors.saved_formats import Boxes, read_saved

_NO_BOXES = Boxes([], [], [])


class SavedDetections:
    suppressed = True
    description = "saved detections"

    def __init__(self, model: Path) -> None:
        self._path = Path(model)
        self._saved = read_saved(self._path)
        self.names = self._saved.names
        self._keys_by_name = defaultdict(list)
        for key in self._saved.images:
            self._keys_by_name[_parts(key)[-1]].append(key)
        self._users: dict[str, str] = {}

    def detect(self, frame: Frame, threshold: float) -> Candidates:
        key = self._key_for(frame.name)
        if key is None and self._saved.lists_every_image:
            raise ImageError(f"{frame.name}: has no result in {self._path}")
        boxes = _NO_BOXES if key is None else self._saved.images[key]
        size = frame.pixels.shape[1::-1]
        if boxes.size not in (None, size):
            raise ImageError(f"{frame.name}: is {size} pixels, but {self._path} has it as {boxes.size}")
        xyxy = np.array(boxes.xyxy, np.float32).reshape(-1, 4)
        if self._saved.in_fractions:
            xyxy *= size * 2
        class_id = np.array(boxes.class_id, int)
        return Candidates.of_one_class(xyxy, np.array(boxes.confidence), class_id, len(self.names))

    def _key_for(self, image: str) -> str | None:
        """The saved name with or without its suffix, and with more or fewer of the folders before it."""
        names = (image, str(PurePosixPath(image).with_suffix("")))
        keys = [name for name in names if name in self._saved.images][:1] or [
            key
            for parts in map(_parts, names)
            for key in self._keys_by_name.get(parts[-1], ())
            if all(ours == theirs for ours, theirs in zip(parts[::-1], _parts(key)[::-1], strict=False))
        ]
        if not (keys := list(dict.fromkeys(keys))):
            return None
        if len(keys) > 1:
            raise ImageError(f"{image}: could be {listing(keys)} in {self._path}")
        if (user := self._users.setdefault(keys[0], image)) != image:
            raise ImageError(f"{image}: '{keys[0]}' in {self._path} could be this image or {user}")
        return keys[0]


def _parts(name: str) -> list[str]:
    """A path's parts. COCO's image 139 is the file 000000000139.jpg."""
    *folders, last = name.replace("\\", "/").split("/")
    return [*folders, last.lstrip("0") if last.isdecimal() else last]
