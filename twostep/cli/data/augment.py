"""Add altered copies of the training photos, with each box refitted to its warped corners.

'twostep train-detector' augments as it goes; this is for other trainers, and for seeing the effect.

examples:
  twostep data augment data.yaml --copies 3 --out augmented
  twostep data augment data.yaml --transforms brightness blur --flip --out augmented
  twostep data augment data.yaml --copies 0 --gradient --out edges
"""

import argparse

import twostep_datasets
from twostep.cli.data.common import add_data, add_list, add_out, add_seed, announce, status_after
from twostep.cli.terminal import with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_out(parser)
    add = parser.add_argument
    add(
        "--copies",
        type=int,
        default=2,
        metavar="N",
        help="the copies to add of each training photo (default: 2)",
    )
    add_list(
        parser,
        "--transforms",
        "NAME",
        "changes to make: brightness, contrast, equalise, blur, perspective (default: all)",
    )
    add("--flip", action="store_true", help="mirror half of the copies; not for left and right classes")
    add("--gradient", action="store_true", help="turn every image of every split into its edge strength")
    add_seed(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("copies", "transforms", "flip", "gradient", "seed")}
    report = twostep_datasets.augment(args.data, args.out, progress=with_progress, **options)
    announce(report.images, args.out)
    return status_after(report.failures)
