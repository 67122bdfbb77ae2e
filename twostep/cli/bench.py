"""Time a model on your own photos, from file to final boxes.

With --engine and --precision left at auto, it tries each engine and precision that this machine has.

examples:
  twostep bench --two-step
  twostep bench --two-step --weights runs/fit --source photos/ --engine openvino
"""

import argparse
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from twostep.base.errors import TwostepError
from twostep.cli.model_flags import add_model_flags, load_settings
from twostep.cli.terminal import say, show_table, with_progress
from twostep.config.locations import BUNDLED, INT8_DETECTOR_FILE
from twostep.detectors.selection import Selection
from twostep.engines.openvino import native_precisions
from twostep.engines.runtime import Runtime
from twostep.evaluation.speed import PERCENTILES, Speed, measure
from twostep.pipeline.sources import is_video, list_inputs

_STAGES = ("read", "detect", "classify")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        default=str(BUNDLED / "samples"),
        help="an image, a folder tree, a glob or a .txt list (default: the bundled samples)",
    )
    parser.add_argument("--count", type=int, default=100, metavar="N", help="photos to time (default: 100)")
    add_model_flags(parser, Selection())


def run(args: argparse.Namespace) -> None:
    photos = [Path(str(source.image)) for source in list_inputs(args.source) if not is_video(source)]
    if args.count < 1:
        raise TwostepError(f"--count must be at least 1, not {args.count}")
    if not photos:
        raise TwostepError(f"{args.source}: there are no still images to time")
    variants = list(_variants(args))
    speeds: dict[str, Speed] = {}
    for engine, precision in with_progress(variants, "Timing", len(variants)):
        settings = load_settings(args) | {"engine": engine, "precision": precision}
        speed = measure(args.weights, settings, photos[: args.count], args.count)
        speeds.setdefault(speed.detector, speed)  # a model that only runs one way gives one row

    columns = {detector.replace(", ", "\n"): _figures(speed) for detector, speed in speeds.items()}
    first = next(iter(columns.values()))
    show_table(["", *columns], ([row, *(column[row] for column in columns.values())] for row in first))
    say(f"\n{args.count:,} photos. Latency and stages are for one photo at a time, the rest for a stream.")


def _variants(args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """Engines and precisions, narrowed by whichever the user chose."""
    runtime = Runtime.choose(args.device, args.precision, args.threads, args.engine)
    if args.precision != "auto":
        yield runtime.engine, args.precision
    elif runtime.engine == "torch":
        yield from (("torch", precision) for precision in ("fp16", "fp32")[runtime.device == "cpu" :])
    else:
        if ((args.weights or BUNDLED) / INT8_DETECTOR_FILE).is_file():
            yield "openvino", "int8"
        yield from (("openvino", precision) for precision in native_precisions())
        if args.engine == "auto" and find_spec("torch"):
            yield "torch", "fp32"


def _figures(speed: Speed) -> dict[str, str]:
    figures = {"Photos a second": speed.photos_per_second}
    figures |= {f"Latency p{at}, ms": ms for at, ms in zip(PERCENTILES, speed.latency_ms, strict=True)}
    figures |= {f"  {stage}, ms": speed.stage_ms[stage] for stage in _STAGES if stage in speed.stage_ms}
    figures |= {"Boxes a photo": speed.boxes_per_photo, "Peak memory, MB": speed.peak_megabytes}
    return {name: f"{value:,.1f}" for name, value in figures.items()}
