"""Larger test pictures made of a dataset's photos."""

from pathlib import Path

import numpy as np

from twostep.base.dataset import Dataset
from twostep.base.files import write_file
from twostep.base.images import read_image, read_image_size, write_image
from twostep.base.labels import format_labels


def write_mosaics(dataset: Dataset, split: str, across: int, out: Path, suffix: str = ".png") -> Dataset:
    """The split's photos, shuffled into grids of `across` by `across`. The last is filled with grey."""
    photos = dataset.labelled(split)
    order = np.random.default_rng(0).permutation(len(photos))
    width, height = read_image_size(photos[0][0].image)
    for number, start in enumerate(range(0, len(order), across**2)):
        canvas, rows = np.full((across * height, across * width, 3), 114, np.uint8), []
        for place, index in enumerate(order[start : start + across**2]):
            (y, x), (sample, labels) = divmod(place, across), photos[index]
            canvas[y * height : (y + 1) * height, x * width : (x + 1) * width] = read_image(sample.image)
            rows.append(format_labels(labels.class_id, (labels.xyxy + np.array([x, y, x, y])) / across))
        write_image(out / f"images/val/{number}{suffix}", canvas)
        write_file(out / f"labels/val/{number}.txt", "".join(rows))
    write_file(out / "classes.txt", "\n".join(dataset.names))
    return Dataset.load(out)
