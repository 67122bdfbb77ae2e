"""Leave out training photos that hold only over-represented classes.

No class is taken below --boxes, no box is removed from a photo that stays, and val and test are kept whole.

examples:
  twostep data downsample data.yaml --out balanced
  twostep data downsample data.yaml --classes Car Tree --boxes 5000 --out balanced
"""

import argparse

import twostep_datasets
from twostep.cli.data.common import add_data, add_list, add_out, add_seed, show_losses
from twostep.cli.terminal import counted, say, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_out(parser)
    add_list(parser, "--classes", "CLASS", "thin out only these")
    parser.add_argument(
        "--boxes", type=int, metavar="N", help="boxes that a class keeps (default: the median class's)"
    )
    add_seed(parser)


def run(args: argparse.Namespace) -> None:
    before, after, removed = twostep_datasets.downsample(
        args.data, args.out, classes=args.classes, boxes=args.boxes, seed=args.seed, progress=with_progress
    )
    show_losses(before, after)
    say(f"{counted(removed, 'training image')} left out; the rest are in {args.out}")
