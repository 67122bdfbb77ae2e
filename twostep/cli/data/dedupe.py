"""Remove boxes that lie on the same object.

Among the named classes, the box of the class named first is kept. With no classes, only boxes of the
same class are compared.

examples:
  twostep data dedupe data.yaml --out deduped
  twostep data dedupe data.yaml --classes Taxi Car --iou-thres 0.7 --out deduped
"""

import argparse

import twostep_datasets
from twostep.cli.data.common import add_data, add_list, add_out, show_losses
from twostep.cli.terminal import counted, say, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_out(parser)
    add_list(parser, "--classes", "CLASS", "the classes to compare, the one to keep first")
    parser.add_argument(
        "--iou-thres",
        "--iou",
        type=float,
        default=0.8,
        metavar="T",
        help="boxes that overlap more than this are one object (default: 0.8)",
    )


def run(args: argparse.Namespace) -> None:
    before, after, _ = twostep_datasets.dedupe(
        args.data, args.out, classes=args.classes, iou_thres=args.iou_thres, progress=with_progress
    )
    show_losses(before, after)
    say(f"{counted(before.total() - after.total(), 'box', 'boxes')} removed; {after.total():,} in {args.out}")
