"""Small datasets for tests, and reading back what the tools wrote without twostep's own readers."""

import zlib
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

NAMES = ["Car", "Taxi", "Van"]
BOX = "0.5 0.5 0.25 0.5"


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def photo(path, size=(64, 48), **options):
    """A smooth picture that differs with the path."""
    blotches = np.random.default_rng(zlib.crc32(str(path).encode())).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(blotches).resize(size, Image.BICUBIC).save(put(path, b""), **options)
    return Path(path)


def make_dataset(labels, names=NAMES, root="data", size=(64, 48)):
    """`labels` maps paths such as `train/a.jpg` to the text of their label files."""
    for name, text in labels.items():
        photo(Path(root, "images", name), size)
        put(Path(root, "labels", name).with_suffix(".txt"), text)
    splits = {name.split("/")[0] for name in labels}
    content = {split: f"images/{split}" for split in sorted(splits)} | {"names": list(names)}
    put(Path(root, "data.yaml"), yaml.safe_dump(content))
    return Path(root)


def files_in(folder, pattern="*"):
    found = sorted(path for path in Path(folder).rglob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def rows_in(root):
    """Each label file's rows as lists of numbers, by its path under `labels`."""
    return {
        name: [list(map(float, line.split())) for line in text.splitlines()]
        for name, text in files_in(Path(root, "labels"), "*.txt").items()
    }


def yaml_in(path):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))


def boxes_in(root):
    """Each image's class names and corners in pixels, by split and name."""
    names, rows, found = yaml_in(Path(root, "data.yaml"))["names"], rows_in(root), {}
    for image in sorted(filter(Path.is_file, Path(root, "images").rglob("*"))):
        name = image.relative_to(Path(root, "images"))
        table = np.array(rows[name.with_suffix(".txt").as_posix()]).reshape(-1, 5)
        with Image.open(image) as opened:
            size = opened.size[::-1] if opened.getexif().get(0x112, 1) > 4 else opened.size
        corners = np.hstack([table[:, 1:3] - table[:, 3:] / 2, table[:, 1:3] + table[:, 3:] / 2]) * (size * 2)
        found[name.as_posix()] = [names[int(index)] for index in table[:, 0]], corners
    return found
