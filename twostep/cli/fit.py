"""Train both stages from a labelled dataset with train and val splits, and report on the result.

It merges classes that look alike, trains a detector on them, trains one classifier on that detector's own
boxes, and chooses thresholds on val. Then: twostep detect --two-step --weights DIR.
It ends within --minutes (default: 60). Repeating the command resumes an interrupted run.

examples:
  twostep fit data.yaml --out runs/signs --minutes 30
  twostep fit data.yaml --out runs/signs --groups groups.yml --detector yolov7-tiny.pt --device 0
  twostep fit data.yaml --out runs/added --weights flat.pt
"""

import argparse
from pathlib import Path

from twostep.base.errors import require_extra
from twostep.cli.data.common import add_data, status_after
from twostep.cli.terminal import say, warn
from twostep.cli.training_options import TERMINAL, add_run, chosen
from twostep.fit.settings import FitRecipe
from twostep.training.settings import Resources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_run(parser)
    add, usual = parser.add_argument, FitRecipe()
    add("--groups", metavar="FILE", help="a file of groups, 'auto' (default), or 'all' for a single group")
    start = parser.add_mutually_exclusive_group().add_argument
    start("--detector", metavar="W", help=f"a model or description to train (default: {usual.detector})")
    start("--weights", type=Path, metavar="W", help="a flat detector to keep, adding only the second stage")
    add(
        "--classifier", metavar="W", help=f"an architecture or a model to train (default: {usual.classifier})"
    )
    add("--img-size", "--img", type=int, metavar="N", help="(default: 320 to 640, by the objects' size)")
    add("--crop-size", type=int, metavar="N", help="(default: 64 to 128, by the objects' size)")
    add("--detector-epochs", type=int, metavar="N", help="end the detector's training sooner than the clock")
    add("--classifier-epochs", type=int, metavar="N", help="the same for the classifier")
    add("--mirror", action="store_true", default=None, help="for data where left and right do not matter")
    add("--no-int8", dest="int8", action="store_false", help="do not try to quantise the detector")


def run(args: argparse.Namespace) -> int:
    recipe, resources = chosen(FitRecipe, args), chosen(Resources, args)
    require_extra("train", "fit")
    from twostep.base.dataset import Dataset
    from twostep.fit.steps import fit

    result = fit(Dataset.load(args.data), args.out, recipe, resources, TERMINAL)
    for note in result.notes:
        warn(note)
    say(f"\n{result.split}: mAP50 {result.scores.map50:.1%}, mAP50-95 {result.scores.map50_95:.1%}", "bold")
    say(f"Report: {args.out / 'report.html'}")
    say(f"Run it: twostep detect --two-step --weights {args.out} --source IMAGES")
    return status_after(result.failures)
