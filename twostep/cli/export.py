"""Write a detector or a classifier as ONNX, or a classifier as TFLite; --out's suffix says which.

The file is written only if it gives the answers of its source. int8 is calibrated on the train split of
--data, and written only if its score on val holds. It needs the 'train' extra, and 'keras' for TFLite.

examples:
  twostep export yolov7-tiny.pt --img-size 416
  twostep export runs/signs/detector.safetensors --precision int8 --data data.yaml
  twostep export runs/shared/classifier.safetensors --out signs.tflite --precision fp16
  twostep export runs/shared/classifier.safetensors --out signs.tflite --precision int8 --data crops
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from twostep.base.errors import TwostepError, blaming, listing, require_extra
from twostep.cli.terminal import say
from twostep.cli.training_options import chosen
from twostep.training.settings import ExportOptions
from twostep_plugins.classifiers.native_logs import without_native_logs

if TYPE_CHECKING:
    from twostep.training.export.checks import Exported

_FORMATS = ".onnx", ".tflite"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("weights", type=Path, metavar="MODEL", help="a .safetensors, .pt or darknet .weights file")
    add("--out", type=Path, metavar="FILE", help="a new .onnx or .tflite file (default: ONNX beside MODEL)")
    add(
        "--precision",
        choices=["fp32", "fp16", "int8"],
        default="fp32",
        help="of the written model; fp16 is for classifiers (default: fp32)",
    )
    add("--img-size", "--img", type=int, metavar="N", help="the input size (default: the model's)")
    add("--data", type=Path, help="for int8: a detector's dataset, or a classifier's folder of crops")
    add(
        "--max-drop",
        type=float,
        metavar="POINTS",
        help="the most mAP or accuracy that int8 may lose (default: 0.5)",
    )
    add("--classifier", action="store_true", help="MODEL is a classifier that another tool wrote")


def run(args: argparse.Namespace) -> None:
    options = chosen(ExportOptions, args)
    if args.weights.is_dir():
        held = listing(sorted(args.weights.glob("*.safetensors"))) or "it holds none"
        raise TwostepError(f"{args.weights}: is a folder; name one model file ({held})")
    if not args.weights.is_file():
        raise TwostepError(f"{args.weights}: no such file")
    if args.weights.suffix.lower() in _FORMATS:
        raise TwostepError(f"{args.weights}: is an export itself; name the model that it was made from")
    out = args.out or args.weights.with_suffix(".int8.onnx" if args.precision == "int8" else ".onnx")
    if out.suffix.lower() not in _FORMATS:
        raise TwostepError(f"{out}: expected a name ending in .onnx or .tflite")
    if out.exists():
        raise TwostepError(f"{out}: already exists; name a new file with --out")
    if args.precision == "int8" and not args.data:
        raise TwostepError("int8 is calibrated and checked on your own images; name them with --data")
    require_extra("train", "exporting")
    export = _classifier if args.classifier or _is_own_classifier(args.weights) else _detector
    with without_native_logs() if out.suffix.lower() == ".tflite" else nullcontext():
        result = export(args, options, out)
    say(f"{out}: {out.stat().st_size / 1e6:.1f} MB, {result}")


def _is_own_classifier(path: Path) -> bool:
    """Of twostep's own files, only a detector's holds a graph."""
    from safetensors import safe_open

    if path.suffix.lower() != ".safetensors":
        return False
    with blaming(path, "cannot use this model"), safe_open(path, "numpy") as file:
        return "graph" not in (file.metadata() or {})


def _detector(args: argparse.Namespace, options: ExportOptions, out: Path) -> Exported:
    from twostep.base.dataset import Dataset
    from twostep.networks.store import read_network
    from twostep.training.detector.examples import read_examples
    from twostep.training.export.detector import export_detector, export_int8_detector, resized

    if out.suffix.lower() == ".tflite" or args.precision == "fp16":
        raise TwostepError(f"{args.weights}: a detector is written as ONNX, in fp32 or int8")
    network = resized(read_network(args.weights), options.img_size)
    if args.precision != "int8":
        return export_detector(network, out)
    dataset = Dataset.load(args.data)
    training, validation = (read_examples(dataset, split, network.card.names) for split in ("train", "val"))
    return export_int8_detector(network, out, training, validation, options.max_drop / 100)


def _classifier(args: argparse.Namespace, options: ExportOptions, out: Path) -> Exported:
    from twostep.networks.classifier_checkpoint import read_any_classifier
    from twostep.training.classifier.folder import CropFolder
    from twostep.training.export.classifier import export_classifier, export_int8_classifier

    network = read_any_classifier(args.weights, {})
    if options.img_size:
        network.card = network.card.model_copy(update={"input_size": (options.img_size,) * 2})
    if args.precision != "int8":
        return export_classifier(network, out, half=args.precision == "fp16")
    return export_int8_classifier(network, out, CropFolder.load(args.data), options.max_drop / 100)
