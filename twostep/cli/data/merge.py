"""Merge classes that look alike, for the detector to learn as one.

Writes the merged dataset (images are linked), classes.yml, and a models.yml to fill in.
A group takes its first member's place in the class order.

examples:
  twostep data merge data.yaml --group Car,Taxi --group Bag=Backpack,Handbag --out merged
  twostep data merge data.yaml --groups groups.yml --out merged
  twostep data merge data.yaml --all --out merged
"""

import argparse
from pathlib import Path

import twostep_datasets
from twostep.cli.data.common import add_data, add_out
from twostep.cli.terminal import counted, say, show_table, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_out(parser)
    how = parser.add_mutually_exclusive_group(required=True)
    how.add_argument(
        "--group", action="append", metavar="[NAME=]A,B", help="classes to merge; may be repeated"
    )
    how.add_argument("--groups", type=Path, metavar="FILE", help="a YAML file of lines like 'Name: [A, B]'")
    how.add_argument(
        "--all", nargs="?", const="object", metavar="NAME", help="merge everything into one class ('object')"
    )


def run(args: argparse.Namespace) -> None:
    groups = args.group or args.groups or ()
    grouping = twostep_datasets.merge(
        args.data, args.out, groups, single_class=args.all, progress=with_progress
    )
    show_table(["group", "members"], [(name, ", ".join(of)) for name, of in grouping.groups.items()], 2)
    before = counted(len(grouping.names), "class", "classes")
    say(f"\n{before} became {len(grouping.merged_names)} in {args.out / 'data.yaml'}")
    say(f"Name your classifiers in {args.out / 'models.yml'}")
