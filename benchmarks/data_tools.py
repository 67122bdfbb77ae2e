"""Time every `twostep data` command, from start to exit, on generated datasets.

    python benchmarks/data_tools.py [--labels 60000] [--photos 1000]

Commands that open no image run on the large set; the others run on the photos. "Cores" is CPU time
over wall time. The files go to the temporary folder, which TMPDIR chooses.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from twostep.base.boxes import to_corners
from twostep.base.images import encode_image
from twostep.base.labels import format_labels
from twostep.cli.terminal import show_table
from twostep_datasets.output import YoloWriter

NAMES = [f"class{index}" for index in range(15)]
SPLITS = ["train"] * 8 + ["val", "test"]
PHOTO_SIZE = 640, 480

ON_LABELS = [
    "merge labels --group class0,class1 --group class2,class3 --out out",
    "stats labels --plot stats.svg",
    "dedupe labels --out out",
    "downsample labels --out out",
]
ON_PHOTOS = [
    "crop photos --out crops",
    "check photos",
    "split photos --out split",
    "augment photos --copies 1 --out augmented",
    "convert photos --to coco --out coco",
    "convert coco --to voc --out voc",
    "convert voc --out yolo",
]


def build(folder: Path, count: int, distinct_photos: bool) -> None:
    """About four boxes an image, of classes that grow rarer down the list."""
    rng = np.random.default_rng(0)
    rarity = 1 / np.arange(1, len(NAMES) + 1)
    writer = YoloWriter(folder)
    shared = folder.with_name("shared")
    shared.mkdir(exist_ok=True)
    for number in range(count):
        boxes = 1 + rng.poisson(3)
        xyxy = to_corners(np.hstack([rng.uniform(0.2, 0.8, (boxes, 2)), rng.uniform(0.05, 0.4, (boxes, 2))]))
        labels = format_labels(rng.choice(len(NAMES), boxes, p=rarity / rarity.sum()), xyxy)
        if distinct_photos:
            image = photo(rng)
        elif not (image := shared / f"{number // 1000}.jpg").exists():  # disks limit the links to one file
            image.write_bytes(photo(rng))
        writer.add(SPLITS[number % len(SPLITS)], f"{number:06d}.jpg", labels, image)
    writer.finish(NAMES)


def photo(rng: np.random.Generator) -> bytes:
    blotches = rng.integers(0, 256, (48, 64, 3), np.uint8)
    return encode_image(cv2.resize(blotches, PHOTO_SIZE, interpolation=cv2.INTER_CUBIC), ".jpg")


def timed(command: str, count: int, folder: Path) -> list[str]:
    before, start = os.times(), time.perf_counter()
    run = subprocess.run(
        [sys.executable, "-m", "twostep", "data", *command.split()], cwd=folder, capture_output=True
    )
    wall, after = time.perf_counter() - start, os.times()
    if run.stderr:
        sys.exit(run.stderr.decode())
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    if command in ON_LABELS:  # some disks are slow to delete small files once they have been written out
        shutil.rmtree(folder / "out", ignore_errors=True)
    title = command.partition(" --out")[0].partition(" --group")[0]
    return [title, f"{count:,}", f"{wall:.1f}", f"{cpu:.1f}", f"{cpu / wall:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--labels", type=int, default=60_000, help="label files in the large set")
    parser.add_argument("--photos", type=int, default=1000, help="640×480 photos in the other")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build(folder / "labels", args.labels, distinct_photos=False)
        build(folder / "photos", args.photos, distinct_photos=True)
        rows = [timed(command, args.labels, folder) for command in ON_LABELS]
        rows += [timed(command, args.photos, folder) for command in ON_PHOTOS]
    show_table(["twostep data", "images", "seconds", "CPU seconds", "cores"], rows)


if __name__ == "__main__":
    main()
