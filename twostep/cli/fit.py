"""Train both stages from a labelled dataset with train and val splits, and report on the result.

It merges classes that look alike, trains a detector on them, trains one classifier on that detector's own
boxes, and chooses thresholds on val. Then: twostep detect --two-step --weights DIR.
It ends within --minutes (default: 60). Repeating the command resumes an interrupted run.
It needs the 'train' extra.

examples:
  twostep fit data.yaml --out runs/signs --minutes 30
  twostep fit data.yaml --out runs/signs --groups groups.yml --detector yolov7-tiny.pt --device 0
  twostep fit data.yaml --out runs/added --weights flat.pt
"""

import argparse
import shlex
from pathlib import Path

from twostep.base.errors import TwostepError, require_extra
from twostep.cli.data.common import add_data, status_after
from twostep.cli.terminal import say, warn
from twostep.cli.training_options import TERMINAL, add_run, chosen
from twostep.fit.settings import ALL, AUTO, FitRecipe
from twostep.training.settings import Resources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_run(parser)
    add, usual = parser.add_argument, FitRecipe()
    add(
        "--groups",
        metavar="FILE",
        help="the classes to merge: a YAML file of lines like 'Name: [A, B]', "
        "'auto' (default), or 'all' for a single group",
    )
    start = parser.add_mutually_exclusive_group().add_argument
    start(
        "--detector",
        metavar="W",
        help=f"the detector to train, as for train-detector's --weights (default: {usual.detector})",
    )
    start("--weights", type=Path, metavar="W", help="a flat detector to keep, adding only the second stage")
    add(
        "--classifier",
        metavar="W",
        help=f"the classifier to train: an architecture or a file (default: {usual.classifier})",
    )
    add(
        "--img-size",
        "--img",
        type=int,
        metavar="N",
        help="the detector's input size (default: 320 to 640, by the objects' size)",
    )
    add(
        "--crop-size",
        type=int,
        metavar="N",
        help="the classifier's input size (default: 64 to 192, by the objects' size)",
    )
    add("--detector-epochs", type=int, metavar="N", help="train the detector for at most N epochs")
    add("--classifier-epochs", type=int, metavar="N", help="train the classifier for at most N epochs")
    add(
        "--mirror",
        action="store_true",
        default=None,
        help="mirror images at random; wrong for left and right classes",
    )
    add("--no-int8", dest="int8", action="store_false", help="do not try to quantise the detector")


def run(args: argparse.Namespace) -> int:
    recipe, resources = chosen(FitRecipe, args), chosen(Resources, args)
    if recipe.groups not in (AUTO, ALL) and not Path(recipe.groups).exists():
        raise TwostepError(f"--groups {recipe.groups}: no such file; it holds lines like 'Name: [A, B]'")
    require_extra("train", "fit")
    from twostep.base.dataset import Dataset
    from twostep.fit.steps import fit

    result = fit(Dataset.load(args.data), args.out, recipe, resources, TERMINAL)
    for note in result.notes:
        warn(note)
    say(f"\n{result.split}: mAP50 {result.scores.map50:.1%}, mAP50-95 {result.scores.map50_95:.1%}", "bold")
    say(f"Report: {args.out / 'report.html'}")
    say(f"Run it: twostep detect --two-step --weights {shlex.quote(str(args.out))} --source IMAGES")
    return status_after(result.failures)
