"""Cut a classifier's training set: a folder per split and class, and a PNG file per box.

The crops are the pixels that the pipeline gives a classifier. manifest.csv leads from each back to its
image and box. Only the train split is augmented.

examples:
  twostep data crop data.yaml --out crops
  twostep data crop data.yaml --classes Car Taxi --copies 2 --factor Taxi=3 --out crops
  twostep data crop data.yaml --weights merged.pt --margin 0.1 --out crops
"""

import argparse

import twostep_datasets
from twostep.base.errors import TwostepError
from twostep.cli.data.common import add_data, add_detector, add_list, add_out, add_seed, status_after
from twostep.cli.terminal import counted, say, show_table, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_out(parser)
    add = parser.add_argument
    add_list(parser, "--classes", "CLASS", "crop only these, by name or id")
    add_list(parser, "--splits", "SPLIT", "crop only these")
    add(
        "--size",
        type=int,
        nargs="+",
        default=[96],
        metavar="N",
        help="a side, or width and height (default: 96)",
    )
    add(
        "--mode",
        choices=["square", "stretch", "pad"],
        default="square",
        help="how a box becomes a crop (default: square)",
    )
    add("--margin", type=float, default=0.0, help="added on each side, as a share of the box (default: 0)")
    add("--copies", type=int, default=0, metavar="N", help="add N shifted and rescaled copies of each box")
    factors = parser.add_mutually_exclusive_group()
    factors.add_argument(
        "--factor", type=factor, action="append", metavar="CLASS=F", help="F times as many crops of a class"
    )
    factors.add_argument(
        "--balance", action="store_true", help="choose the factors that even out the classes"
    )
    add("--flip", action="store_true", help="add each crop's mirror image; not for left and right classes")
    add(
        "--background",
        type=int,
        nargs="?",
        const=1,
        default=0,
        metavar="N",
        help="add N (or 1) patches an image that touch no object",
    )
    add_detector(parser, "crop this detector's boxes instead; its false positives become background")
    add(
        "--conf-thres",
        "--conf",
        type=float,
        default=0.05,
        metavar="P",
        help="the detector's threshold (default: 0.05)",
    )
    add_seed(parser)


def factor(text: str) -> tuple[str, float]:
    name, value = text.rsplit("=", 1)
    return name, float(value)


def run(args: argparse.Namespace) -> int:
    from twostep.base.crops import CropStyle
    from twostep.base.schema import validated

    if len(args.size) > 2:
        raise TwostepError("--size takes a side, or a width and a height")
    same_name = (
        "classes",
        "splits",
        "copies",
        "flip",
        "background",
        "weights",
        "img_size",
        "conf_thres",
        "seed",
    )
    report = twostep_datasets.crop(
        args.data,
        args.out,
        size=(args.size[0], args.size[-1]),
        style=validated(CropStyle, {"mode": args.mode, "margin": args.margin}, "crop"),
        factors="balance" if args.balance else dict(args.factor or ()),
        progress=with_progress,
        **{name: getattr(args, name) for name in same_name},
    )
    splits = report.counts.values()
    show_table(
        ["class", *report.counts], [(name, *(f"{of[name]:,}" for of in splits)) for name in report.labels]
    )
    say(f"\n{counted(sum(of.total() for of in splits), 'crop')} in {args.out}")
    return status_after(report.failures)
