"""Measure the trainers: images a second, and three methods on one dataset at equal CPU time.

  python benchmarks/training.py speed DATA
  python benchmarks/training.py compare DATA --out runs/compare --minutes 20

`compare` trains whichever of these are missing, on one thread, and scores them on the test split:
  ours  `twostep fit`
  flat  one detector on the original classes, from the same start, for the whole time
  fork  our merged detector; a classifier per group on labelled boxes, for as long in all as ours had;
        each box under its best class, with the detector's score

Budgets run on this process's CPU time, so that other work on the machine favours no method.
"""

import argparse
import json
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import torch

import twostep_datasets
from twostep import Pipeline
from twostep.base.dataset import Dataset
from twostep.base.yamlfile import read_yaml, write_yaml
from twostep.evaluation.run import evaluate
from twostep.fit import budget, steps
from twostep.fit.settings import FitRecipe
from twostep.training import loop
from twostep.training.classifier.folder import CropFolder
from twostep.training.classifier.train import CLASSIFIER_FILE, train_classifier
from twostep.training.detector.model import build_module, locate_start, read_start
from twostep.training.detector.train import train_detector
from twostep.training.settings import DetectorRecipe, Display, Resources

PRINTED = Display(say=lambda text: print(text, flush=True))
SPEED_SIZE, SPEED_BATCH, SPEED_STEPS = 224, 16, 10


def speed(dataset: Dataset) -> None:
    torch.set_num_threads(1)
    for start in ("yolov7-tiny", "yolo-mobile"):
        bare, whole = bare_step_rate(start, dataset), trainer_rate(start, dataset)
        print(f"{start}: {bare:.1f} images a second in a bare fp32 step, {whole:.1f} in the trainer")


def bare_step_rate(start: str, dataset: Dataset) -> float:
    module = build_module(read_start(locate_start(start), dataset.names))
    optimiser, images = (
        torch.optim.SGD(module.parameters()),
        torch.rand(SPEED_BATCH, 3, SPEED_SIZE, SPEED_SIZE),
    )
    times = []
    for _ in range(4):
        optimiser.zero_grad()
        torch.stack([grid.mean() for grid in module(images)]).sum().backward()
        optimiser.step()
        times.append(process_time())
    return SPEED_BATCH * (len(times) - 1) / (times[-1] - times[0])


def trainer_rate(start: str, dataset: Dataset) -> float:
    """Loading, augmentation, loss and averaging are counted. An image counts by its area."""
    times, pixels = [], []

    def timed(batches, _label, _total):  # type: ignore[no-untyped-def]
        for batch in batches:
            yield batch
            times.append(process_time())
            pixels.append(batch.pixels[..., 0].size)
            if len(times) > SPEED_STEPS:
                raise KeyboardInterrupt

    recipe = DetectorRecipe(weights=start, img_size=SPEED_SIZE, batch_size=SPEED_BATCH)
    with TemporaryDirectory() as out, suppress(KeyboardInterrupt):
        train_detector(dataset, Path(out), recipe, Resources(threads=1), Display(progress=timed))
    return sum(pixels[1:]) / SPEED_SIZE**2 / (times[-1] - times[0])


def ours(dataset: Dataset, out: Path, recipe: FitRecipe, minutes: float) -> Pipeline:
    if not (out / "ours/report.html").is_file():
        steps.fit(dataset, out / "ours", recipe, Resources(minutes=minutes, threads=1), PRINTED)
    return Pipeline.load(out / "ours", threads=1)


def flat(dataset: Dataset, out: Path, recipe: FitRecipe, minutes: float) -> Pipeline:
    train_detector(
        dataset, out / "flat", recipe.for_detector(), Resources(minutes=minutes, threads=1), PRINTED
    )
    return Pipeline.load(out / "flat", threads=1)


def fork(dataset: Dataset, out: Path, recipe: FitRecipe, _minutes: float) -> Pipeline:
    folder, work = out / "fork", out / "ours/work"
    if not (folder / "crops/crops.yml").is_file():
        size = CropFolder.load(work / "crops").settings.input_size
        twostep_datasets.crop(dataset, folder / "crops", splits=["train", "val"], size=size, copies=1)
    classes, crops = read_yaml(out / "ours/classes.yml"), CropFolder.load(folder / "crops")
    minutes = json.loads((work / "seconds.json").read_text())["train_classifier"] / 60
    grouped, entries = sum(map(len, classes["groups"].values())), {}
    for members in classes["groups"].values():
        key = dataset.names.index(members[0])
        own = recipe.for_classifier().model_copy(update={"classes": tuple(map(str, members))})
        share = Resources(minutes=minutes * len(members) / grouped, threads=1)
        train_classifier(crops, folder / str(key), own, share, PRINTED)
        entries[key] = {"model": f"{key}/{CLASSIFIER_FILE}", "plugin": "efficientnet"}
    shutil.copy(out / "ours/classes.yml", folder)
    write_yaml(folder / "models.yml", entries)
    return Pipeline.load(out / "ours", folder, score="detector", threads=1)


METHODS = {"ours": ours, "flat": flat, "fork": fork}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["speed", "compare"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/compare"))
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--groups")
    parser.add_argument("--crop-size", type=int)
    args = parser.parse_args()
    dataset = Dataset.load(args.data)
    if args.task == "speed":
        speed(dataset)
        return
    for module in (loop, budget, steps):
        module.monotonic = process_time  # type: ignore[attr-defined]
    recipe = FitRecipe(groups=args.groups, crop_size=args.crop_size)
    for name in args.methods:
        start = process_time()
        pipeline = METHODS[name](dataset, args.out, recipe, args.minutes)
        spent, scores = (process_time() - start) / 60, evaluate(pipeline, dataset, "test").scores
        print(
            f"{name}: mAP50 {scores.map50:.1%}, mAP50-95 {scores.map50_95:.1%} ({spent:.1f} CPU minutes)",
            flush=True,
        )


if __name__ == "__main__":
    main()
