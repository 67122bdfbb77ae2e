"""Count each class's boxes and images, and measure its boxes.

A box's size is the side of a square of its area, as a share of the image's side.

examples:
  twostep data stats data.yaml
  twostep data stats data.yaml --plot classes.svg
"""

import argparse
from pathlib import Path

import twostep_datasets
from twostep.base.errors import TwostepError
from twostep.base.files import write_file
from twostep.cli.data.common import add_data
from twostep.cli.terminal import counted, say, show_table, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="also draw the counts and sizes")


def run(args: argparse.Namespace) -> None:
    from twostep_datasets.plot import plot_stats

    if args.plot and args.plot.suffix.lower() != ".svg":
        raise TwostepError(f"{args.plot}: the plot is SVG, so its name must end in .svg")
    stats = twostep_datasets.stats(args.data, progress=with_progress)
    counts = zip(*stats.boxes.values(), stats.total_boxes, stats.images_with, strict=True)
    rows = [
        (name, *(f"{count:,}" for count in of_class), f"{size:.1%}" if any(of_class) else "-")
        for name, of_class, size in zip(stats.names, counts, stats.median_size, strict=True)
    ]
    show_table(["class", *stats.boxes, "boxes", "images", "median size"], rows)
    splits = ", ".join(f"{split} {count:,}" for split, count in stats.images.items())
    say(
        f"\n{counted(sum(stats.images.values()), 'image')} ({splits}), {stats.empty_images:,} without objects"
    )
    say(f"{counted(int(stats.total_boxes.sum()), 'box', 'boxes')}, {stats.clipped:,} clipped to the image")
    if args.plot:
        write_file(args.plot, plot_stats(stats))
        say(f"Plot in {args.plot}")
