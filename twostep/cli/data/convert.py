"""Convert annotations. The format is recognised from the files, and images are linked, not copied.

reads:   voc, coco, open-images, cub, createml, dataloop, yolo,
         csv (TensorFlow's), corners (rows of 'class x1 y1 x2 y2')
writes:  yolo, coco, voc, csv, tfrecord

examples:
  twostep data convert VOC2012 --out dataset
  twostep data convert open-images --classes Car Taxi 'Traffic sign' --out dataset
  twostep data convert instances_val.json --images photos --out dataset
  twostep data convert data.yaml --to coco --out coco
"""

import argparse
from pathlib import Path

import twostep_datasets
from twostep.cli.data.common import add_list, add_out, announce, status_after
from twostep.cli.terminal import counted, say, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SRC", help="a folder of annotations and images, or one annotation file")
    add_out(parser)
    add("--from", dest="from_format", metavar="FORMAT", help="what to read, if SRC holds several formats")
    add("--to", default="yolo", metavar="FORMAT", help="what to write (default: yolo)")
    add("--images", type=Path, metavar="DIR", help="the images' folder, if they are not with the annotations")
    add_list(parser, "--classes", "CLASS", "keep these, in this order, and the images that hold them")


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("from_format", "to", "classes", "images")}
    report = twostep_datasets.convert(args.source, args.out, progress=with_progress, **options)
    boxes, classes = (
        counted(report.boxes.total(), "box", "boxes"),
        counted(len(report.names), "class", "classes"),
    )
    say(f"{report.from_format} to {args.to}: {boxes} of {classes}")
    for note, count in (+report.notes).items():
        say(f"  {note}: {count:,}")
    announce(report.images, args.out)
    return status_after(report.failures)
