"""The flags that choose and tune a pipeline, shared by the commands that run one."""

import argparse
from pathlib import Path
from typing import Any

from twostep.detectors.selection import OVERLAPS, Selection
from twostep.engines.runtime import ENGINES, PRECISIONS
from twostep.pipeline.second_stage import SCORES


def add_model_flags(parser: argparse.ArgumentParser, defaults: Selection, several: bool = False) -> None:
    models = parser.add_argument_group("models").add_argument
    models(
        "--weights",
        type=Path,
        nargs="+" if several else None,
        help="a detector file, or a folder written by fit (default: the bundled road-sign model)",
    )
    models("--two-step", action="store_true", help="name each box with the second stage's classifiers")
    models(
        "--second-stage",
        type=Path,
        metavar="DIR",
        help="the folder with classes.yml and models.yml; implies --two-step "
        "(default: the weights' folder, else cfg/second_stage)",
    )
    models(
        "--score",
        choices=SCORES,
        default="product",
        help="a box's confidence: the detector's times the classifiers' (product, default), or its own",
    )
    models("--detector", metavar="PLUGIN", help="the detector plugin (default: by the file's suffix)")

    boxes = parser.add_argument_group("boxes").add_argument
    conf, iou = defaults.conf_thres, defaults.iou_thres
    boxes(
        "--img-size", "--img", type=int, metavar="PX", help="the detector's input size (default: the model's)"
    )
    boxes(
        "--conf-thres",
        "--conf",
        type=float,
        default=conf,
        metavar="P",
        help=f"the least detector confidence (default: {conf})",
    )
    boxes(
        "--iou-thres",
        "--iou",
        type=float,
        default=iou,
        metavar="IOU",
        help=f"the overlap above which NMS drops a box (default: {iou})",
    )
    boxes("--agnostic-nms", action="store_true", help="suppress overlapping boxes across classes")
    boxes(
        "--nms", choices=OVERLAPS, default="iou", help="the overlap that NMS measures (default: %(default)s)"
    )
    boxes(
        "--max-det",
        type=int,
        default=defaults.max_det,
        metavar="N",
        help="most boxes an image (default: %(default)s)",
    )
    boxes(
        "--tile", type=int, metavar="PX", help="for huge images: also look at overlapping tiles of this size"
    )
    boxes("--augment", action="store_true", help="detect at several scales, and mirrored")

    hardware = parser.add_argument_group("hardware").add_argument
    hardware("--device", default="cpu", help="where to run: cpu (default), cuda, or a GPU's number")
    hardware(
        "--precision",
        choices=PRECISIONS,
        default="auto",
        help="what the models compute in (default: the fastest that is safe here)",
    )
    hardware(
        "--engine",
        choices=ENGINES,
        default="auto",
        help="what runs the models (default: openvino on the CPU, torch on a GPU)",
    )
    hardware("--threads", type=int, metavar="N", help="threads for inference (default: every core)")
    hardware("--no-trace", action="store_true", help="accepted for YOLOv7 command lines; has no effect")


def add_run_folder_flags(group: Any, project: str) -> None:
    group.add_argument(
        "--project",
        type=Path,
        default=Path(project),
        metavar="DIR",
        help=f"the folder that holds the runs (default: {project})",
    )
    group.add_argument(
        "--name", default="exp", help="the run's folder in the project (default: exp, exp2, ...)"
    )
    group.add_argument("--exist-ok", action="store_true", help="write into that folder even if it exists")


def load_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `Pipeline.load`, apart from the weights."""
    keys = "score detector img_size conf_thres iou_thres agnostic_nms nms max_det augment tile"
    keys += " device precision engine threads"
    return {key: getattr(args, key) for key in keys.split()} | {
        "second_stage": args.second_stage or args.two_step
    }
