"""Pool a dataset's images and deal them into train, val and test, each class in the same shares.

Copies of one photo, and its variants from Roboflow or 'twostep data augment', stay in one split.

examples:
  twostep data split dataset --out split
  twostep data split dataset --ratios 80 20 --related '^(.*)_frame' --out split
"""

import argparse

import twostep_datasets
from twostep.cli.data.common import add_data, add_out, add_seed, announce
from twostep.cli.terminal import with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_out(parser)
    parser.add_argument(
        "--ratios",
        type=float,
        nargs="+",
        default=[70, 15, 15],
        metavar="SHARE",
        help="the shares of train, val and test (default: 70 15 15)",
    )
    parser.add_argument(
        "--related", metavar="REGEX", help="keep together the files whose names give the same match"
    )
    add_seed(parser)


def run(args: argparse.Namespace) -> None:
    images = twostep_datasets.split(
        args.data, args.out, ratios=args.ratios, related=args.related, seed=args.seed, progress=with_progress
    )
    announce(images, args.out)
