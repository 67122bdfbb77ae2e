"""Time every command, from start to exit, on every kind of input.

    python benchmarks/width.py ROAD_SIGNS [--files 5000] [--inputs one many] [--only 'detect|dedupe']

Each cell is wall seconds / CPU seconds / peak megabytes, for the bundled model with a warm cache.
  one      a 320 px photo
  large    ten photos of 4000×3000
  crowded  five sheets of 144 photos each, detected at their full 1536 px
  many     --files photos, detected at 96 px so that the network does not hide the cost of a file

The plugins, and the judge of suggest-groups, get the labelled boxes as saved detections.
onnx and efficientnet run the bundled classifier; tflite and keras run a half-width MobileNet
with random weights. The files go to the temporary folder, which TMPDIR chooses.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from twostep.cli.terminal import show_table, warn, with_progress

IMG_SIZES = {"one": 320, "large": 320, "crowded": 1536, "many": 96}
MODELS = {"onnx": "onnx", "efficientnet": "safetensors", "tflite": "tflite", "keras": "keras"}

DETECT = "-m twostep detect --source images --project {out}"
PYTHON = "-c 'import glob, twostep; model = twostep.Pipeline.load(img_size={size})\n"
DATA = "-m twostep data"
COMMANDS = {
    "detect": f"{DETECT} --two-step --img-size {{size}}",
    "detect --nosave": f"{DETECT} --two-step --img-size {{size}} --nosave",
    "test": "-m twostep test --two-step --data . --task train --img-size {size} --project {out}",
    "Pipeline(...)": f"""{PYTHON}for path in glob.glob("images/*"): model(path)'""",
    ".stream": f"""{PYTHON}for result in model.stream("images"): pass'""",
    **{
        f"plugin {name}": f"{DETECT} --nosave --weights saved.jsonl --second-stage ../{name}"
        for name in MODELS
    },
    "data stats": f"{DATA} stats .",
    "data check": f"{DATA} check .",
    "data merge": f"{DATA} merge . --all --out {{out}}",
    "data suggest-groups": f"{DATA} suggest-groups . --weights saved.jsonl --split train",
    "data convert": f"{DATA} convert . --from yolo --to coco --out {{out}}",
    **{
        f"data {tool}": f"{DATA} {tool} . --out {{out}}"
        for tool in ("crop", "split", "augment --copies 1", "dedupe", "downsample")
    },
}
FILLING_THE_CACHE = {"detect", "Pipeline(...)", "plugin onnx", "plugin efficientnet"}


def write_input(data: Path, kind: str, files: int, folder: Path) -> None:
    import cv2
    import numpy as np

    from twostep import Detections, Result
    from twostep.base.dataset import Dataset
    from twostep.base.files import write_file, write_lines
    from twostep.base.images import read_image, write_image
    from twostep.base.labels import format_labels

    dataset, rng = Dataset.load(data), np.random.default_rng(0)
    pairs = dataset.labelled("train")
    photos = cycle(pairs[index] for index in rng.permutation(len(pairs)))
    count, across, size = {
        "one": (1, 1, (320, 320)),
        "large": (10, 1, (4000, 3000)),
        "crowded": (5, 12, (128, 128)),
        "many": (files, 1, (320, 320)),
    }[kind]
    records = []
    for number in range(count):
        chosen, image = list(islice(photos, across**2)), folder / f"images/{number}.jpg"
        class_id = np.concatenate([labels.class_id for _, labels in chosen])
        xyxy = np.vstack([one.xyxy + divmod(at, across)[::-1] * 2 for at, (_, one) in enumerate(chosen)])
        write_file(folder / f"labels/{number}.txt", format_labels(class_id, xyxy / across))
        found = Detections.from_detector(xyxy * (size * 2), np.ones(len(xyxy)), class_id, dataset.names)
        records.append(Result(image.name, found).to_record())
        if number >= len(pairs):
            image.hardlink_to(image.with_stem(str(number % len(pairs))))
            continue
        cells = [cv2.resize(read_image(sample.image), size) for sample, _ in chosen]
        pixels = np.vstack(
            [np.hstack(cells[start : start + across]) for start in range(0, len(cells), across)]
        )
        if kind == "large":  # a sensor's grain is much of what a decoder works on
            pixels = cv2.add(pixels, rng.integers(0, 12, pixels.shape, np.uint8))
        write_image(image, pixels)
    write_lines(folder / "classes.txt", dataset.names)
    write_lines(folder / "saved.jsonl", map(json.dumps, records))


def write_second_stages(root: Path, data: Path) -> None:
    import keras
    import tensorflow as tf

    from twostep.base.dataset import Dataset
    from twostep.base.yamlfile import write_yaml
    from twostep.config.locations import BUNDLED

    for name, suffix in MODELS.items():
        model = f"{BUNDLED if name in ('onnx', 'efficientnet') else root}/classifier.{suffix}"
        write_yaml(root / name / "classes.yml", {"names": list(Dataset.load(data).names)})
        write_yaml(root / name / "models.yml", {"id": {"model": model, "class_mapping": {"*": "id"}}})
    network = keras.applications.MobileNet((64, 64, 3), alpha=0.5, weights=None, classes=19)
    network.save(root / "classifier.keras")
    (root / "classifier.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())


def apart(work, *arguments) -> None:
    """In another process, because a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, initializer=silence) as pool:
        pool.submit(work, *arguments).result()


def silence() -> None:
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def timed(command: str, folder: Path, img_size: int) -> str:
    out = folder.with_name("out")
    arguments = shlex.split(command.format(size=img_size, out=shlex.quote(str(out))))
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        problem = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    shutil.rmtree(out, ignore_errors=True)
    if status and problem:  # `check` reports faults by its status alone
        warn(f"{command} on {folder.name}: {problem}")
        return "failed"
    return f"{wall:.1f} / {usage.ru_utime + usage.ru_stime:.1f} / {usage.ru_maxrss // 1024}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="ROAD_SIGNS")
    parser.add_argument("--files", type=int, default=5000, metavar="N")
    parser.add_argument("--inputs", nargs="+", choices=IMG_SIZES, default=list(IMG_SIZES))
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to run")
    args = parser.parse_args()
    commands = {title: command for title, command in COMMANDS.items() if re.search(args.only, title)}
    cells = {}
    with TemporaryDirectory() as scratch:
        if any(title.startswith("plugin") for title in commands):
            apart(write_second_stages, Path(scratch), args.data)
        apart(write_input, args.data, "many", 2, warming := Path(scratch, "warming"))
        for title in commands.keys() & FILLING_THE_CACHE:
            timed(commands[title], warming, IMG_SIZES["one"])
        for kind in args.inputs:
            apart(write_input, args.data, kind, args.files, folder := Path(scratch, kind))
            for title in with_progress(commands, kind, len(commands)):
                if (title, kind) != ("data split", "one"):
                    cells[title, kind] = timed(commands[title], folder, IMG_SIZES[kind])
    rows = [[title, *(cells.get((title, kind), "–") for kind in args.inputs)] for title in commands]
    show_table(["", *args.inputs], rows)


if __name__ == "__main__":
    main()
