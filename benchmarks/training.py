"""Measure the trainers: images a second, and three methods on one dataset at equal time.

  python benchmarks/training.py speed DATA
  python benchmarks/training.py compare DATA --out runs/compare --minutes 20

`compare` trains whichever of these are missing, and scores them on the test split:
  ours  `twostep fit`
  flat  one detector on the original classes, from the same start, for the whole time
  fork  our merged detector; a classifier per group on labelled boxes, for as long in all as ours had;
        each box under its best class, with the detector's score

On the CPU, training has one thread and budgets run on this process's CPU time, so that other work on the
machine favours no method. With --device cuda they run on the clock.
"""

import argparse
import json
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, process_time

import torch

import twostep_datasets
from twostep import Pipeline
from twostep.base.dataset import Dataset
from twostep.base.yamlfile import read_yaml, write_yaml
from twostep.cli.training_options import chosen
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
SPEED_SIZE, SPEED_BATCH = 224, 16
BARE_STEPS, TRAINER_STEPS = 15, 130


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
    for _ in range(BARE_STEPS + 1):
        optimiser.zero_grad()
        torch.stack([grid.mean() for grid in module(images)]).sum().backward()
        optimiser.step()
        times.append(process_time())
    return SPEED_BATCH * (len(times) - 1) / (times[-1] - times[0])


def trainer_rate(start: str, dataset: Dataset) -> float:
    """Everything but validation is counted. An image counts by its area."""
    times, pixels = [], []

    def timed(batches, _label, _total):
        last = process_time()
        for batch in batches:
            yield batch
            times.append((now := process_time()) - last)
            last = now
            pixels.append(batch.pixels[..., 0].size)
            if len(times) > TRAINER_STEPS:
                raise KeyboardInterrupt

    recipe = DetectorRecipe(weights=start, img_size=SPEED_SIZE, batch_size=SPEED_BATCH)
    with TemporaryDirectory() as out, suppress(KeyboardInterrupt):
        train_detector(dataset, Path(out), recipe, Resources(threads=1), Display(progress=timed))
    return sum(pixels[1:]) / SPEED_SIZE**2 / sum(times[1:])


def ours(dataset: Dataset, out: Path, recipe: FitRecipe, resources: Resources) -> dict:
    if not (out / "ours/report.html").is_file():
        steps.fit(dataset, out / "ours", recipe, resources, PRINTED)
    return {"weights": out / "ours"}


def flat(dataset: Dataset, out: Path, recipe: FitRecipe, resources: Resources) -> dict:
    train_detector(dataset, out / "flat", recipe.for_detector(), resources, PRINTED)
    return {"weights": out / "flat"}


def fork(dataset: Dataset, out: Path, recipe: FitRecipe, resources: Resources) -> dict:
    folder, work = out / "fork", out / "ours/work"
    if not (folder / "crops/crops.yml").is_file():
        cut = CropFolder.load(work / "crops").settings
        twostep_datasets.crop(
            dataset, folder / "crops", splits=["train", "val"], size=cut.input_size, style=cut.crop, copies=1
        )
    classes, crops = read_yaml(out / "ours/classes.yml"), CropFolder.load(folder / "crops")
    minutes = json.loads((work / "seconds.json").read_text())["train_classifier"] / 60
    grouped, entries = sum(map(len, classes["groups"].values())), {}
    for members in classes["groups"].values():
        key = dataset.names.index(members[0])
        own = recipe.for_classifier().model_copy(update={"classes": tuple(map(str, members))})
        share = resources.model_copy(update={"minutes": minutes * len(members) / grouped})
        train_classifier(crops, folder / str(key), own, share, PRINTED)
        entries[key] = {"model": f"{key}/{CLASSIFIER_FILE}", "plugin": "efficientnet"}
    shutil.copy(out / "ours/classes.yml", folder)
    write_yaml(folder / "models.yml", entries)
    return {"weights": out / "ours", "second_stage": folder, "score": "detector"}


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
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--detector")
    parser.add_argument("--classifier")
    parser.add_argument("--groups")
    parser.add_argument("--crop-size", type=int)
    args = parser.parse_args()
    dataset = Dataset.load(args.data)
    if args.task == "speed":
        speed(dataset)
        return
    clock = process_time if args.device == "cpu" else monotonic
    for module in (loop, budget, steps):
        module.monotonic = clock
    recipe, resources = chosen(FitRecipe, args), chosen(Resources, args)
    for name in args.methods:
        start = clock()
        model = METHODS[name](dataset, args.out, recipe, resources)
        spent, pipeline = clock() - start, Pipeline.load(**model, device=args.device, threads=args.threads)
        scores = evaluate(pipeline, dataset, "test").scores
        print(f"{name}: mAP50 {scores.map50:.1%}, mAP50-95 {scores.map50_95:.1%} ({spent / 60:.1f} minutes)")


if __name__ == "__main__":
    main()
