"""Train a detector on a YOLO dataset with train and val splits.

The best model by validation mAP is written to DIR/detector.safetensors, beside history.csv and curves.svg.
Repeating the command resumes an interrupted run. It needs the 'train' extra.

Packaged descriptions: yolov7-tiny (from scratch), yolo-mobile (an ImageNet backbone, which learns much
sooner) and yolo-minimal (128 px, for quick trials).

examples:
  twostep train-detector data.yaml --out runs/signs --weights yolo-mobile --minutes 20
  twostep train-detector data.yaml --out runs/tuned --weights yolov7-tiny.pt --freeze-backbone
  twostep train-detector data.yaml --out runs/own --weights my-network.yaml --device 0
"""

import argparse

from twostep.base.errors import require_extra
from twostep.cli.data.common import add_data
from twostep.cli.terminal import say
from twostep.cli.training_options import TERMINAL, add_recipe, add_run, chosen
from twostep.training.settings import DetectorRecipe, Resources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_run(parser)
    add = parser.add_argument
    add(
        "--weights",
        "--cfg",
        metavar="W",
        help="a model's file or folder, a layer list, a darknet .cfg or a packaged description "
        "to start from (default: yolov7-tiny)",
    )
    add(
        "--img-size",
        "--img",
        type=int,
        metavar="N",
        help="the input size (default: 320 to 640, by the objects' size)",
    )
    add("--freeze-backbone", action="store_true", help="train only the neck and the heads")
    add("--freeze-norm", action="store_true", help="keep a trained model's batch norm statistics")
    add(
        "--mirror",
        action=argparse.BooleanOptionalAction,
        help="mirror images at random; wrong for left and right classes (default: only with one class)",
    )
    add("--transform", choices=["gradient"], help="train on edge strength; detect then applies it too")
    add_recipe(parser, DetectorRecipe)


def run(args: argparse.Namespace) -> None:
    recipe, resources = chosen(DetectorRecipe, args), chosen(Resources, args)
    require_extra("train", "training")
    from twostep.base.dataset import Dataset
    from twostep.config.locations import DETECTOR_FILE
    from twostep.training.detector.train import train_detector

    best = train_detector(Dataset.load(args.data), args.out, recipe, resources, TERMINAL)
    say(
        f"\n{args.out / DETECTOR_FILE}: epoch {best.number}, "
        f"val mAP50 {best.scores['map50']:.1%}, mAP50-95 {best.scores['map50_95']:.1%}"
    )
