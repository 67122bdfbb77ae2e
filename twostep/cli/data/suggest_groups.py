"""Propose classes to merge: those that get taken for one another.

With --weights, the judge is a detector trained on the original classes, and each group comes with the
mAP50 that a perfect classifier would add. Without, it is the crops' ImageNet features.

examples:
  twostep data suggest-groups data.yaml --weights flat.pt --out groups.yml
  twostep data suggest-groups data.yaml --threshold 0.2
"""

import argparse
from pathlib import Path

import twostep_datasets
from twostep.base.errors import TwostepError
from twostep.cli.data.common import add_data, add_detector
from twostep.cli.terminal import say, show_table, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_detector(parser, "a detector of the dataset's own classes")
    add = parser.add_argument
    add("--split", help="the split to judge on (default: val with --weights, else train)")
    add(
        "--threshold",
        type=float,
        default=0.1,
        metavar="T",
        help="the share of mix-ups that makes a group (default: 0.1)",
    )
    add(
        "--out",
        type=Path,
        metavar="FILE.yml",
        help="write the groups for 'data merge --groups' or 'fit --groups'",
    )


def run(args: argparse.Namespace) -> None:
    if args.out and (args.out.exists() or args.out.suffix not in (".yml", ".yaml")):
        raise TwostepError(f"{args.out}: --out must be a new file whose name ends in .yml")
    options = {name: getattr(args, name) for name in ("weights", "img_size", "split", "threshold")}
    result = twostep_datasets.suggest_groups(args.data, progress=with_progress, **options)
    if not result.found:
        say(f"No classes are mixed up {args.threshold:.0%} of the time, so there is nothing to merge.")
        return
    columns = 3 if args.weights else 2
    rows = [
        (", ".join(one.members), f"{one.confusion:.0%}", f"{100 * (one.gain or 0):+.1f}")
        for one in result.found
    ]
    show_table(["group", "mixed up", "mAP50 gain"][:columns], [row[:columns] for row in rows])
    if result.map50 is not None and result.ceiling is not None:
        say(f"\nmAP50 is {100 * result.map50:.1f}; perfect classifiers would give {100 * result.ceiling:.1f}")
    if args.out:
        result.save(args.out)
        say(f"Groups in {args.out}")
