"""Find and name objects in images.

examples:
  twostep detect --two-step
  twostep detect --two-step --weights runs/fit --source photos/ --save-crops
  twostep detect --weights merged.pt --second-stage cfg/second_stage --source 'photos/*.jpg' --save-txt

exit status: 0 all done, 1 done but some images failed, 2 could not start or finish
"""

import argparse
import json
from contextlib import closing
from pathlib import Path
from time import perf_counter

from twostep.base.errors import TwostepError
from twostep.base.files import claim_run_folder, write_file
from twostep.base.parallel import ordered_map
from twostep.cli.model_flags import add_model_flags, add_run_folder_flags, load_settings
from twostep.cli.terminal import counted, say, show_table, warn, with_progress
from twostep.config.locations import BUNDLED
from twostep.detectors.selection import Selection
from twostep.pipeline import Pipeline
from twostep.pipeline.sources import Input, list_inputs
from twostep.pipeline.tally import Tally
from twostep.sinks.image_files import ImageFiles, Saving
from twostep.sinks.results_file import ResultsFile

_SHOWN_CLASSES = 25
_SHOWN_FAILURES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        type=Path,
        default=BUNDLED / "samples",
        help="an image, a folder tree, a glob or a .txt list of images (default: the bundled samples)",
    )
    add_model_flags(parser, Selection())
    output = parser.add_argument_group("output")
    output.add_argument("--classes", nargs="+", metavar="CLASS", help="report only these, by id or name")
    output.add_argument("--nosave", action="store_true", help="write no annotated images")
    output.add_argument("--save-txt", action="store_true", help="write YOLO label files")
    output.add_argument("--save-conf", action="store_true", help="add the confidence to each label")
    output.add_argument("--save-crops", action="store_true", help="write each box as a picture, by class")
    add_run_folder_flags(output, "runs/detect")


def run(args: argparse.Namespace) -> int:
    # Earlier runs may lie inside the source folder, and their pictures are not input.
    inputs = list_inputs(args.source, skip=[args.project, args.project / args.name])
    if args.exist_ok:
        _refuse_output_over_input(args.project / args.name, inputs)
    pipeline = Pipeline.load(args.weights, classes=args.classes, **load_settings(args))
    engine = pipeline.describe(len(inputs))
    folder = claim_run_folder(args.project, args.name, args.exist_ok)
    (folder / "summary.json").unlink(missing_ok=True)
    saving = Saving(not args.nosave, args.save_txt, args.save_conf, args.save_crops)
    files = ImageFiles(folder, saving, [source.name for source in inputs], pipeline.names)

    tally, start = Tally(), perf_counter()
    with closing(ResultsFile(folder)) as results_file:
        for result in with_progress(
            ordered_map(files.save, pipeline.stream(inputs)), "Detecting", len(inputs)
        ):
            results_file.append(record := result.to_record())
            tally.add_record(record)
            tally.add_times(result.seconds)
            if result.error and tally.failed <= _SHOWN_FAILURES:
                warn(result.error)
    _summarise(tally, perf_counter() - start, engine, folder)
    return 1 if tally.failed else 0


def _refuse_output_over_input(folder: Path, inputs: list[Input]) -> None:
    real = folder.resolve()
    for source in inputs:
        if isinstance(source.image, Path) and source.image.resolve().is_relative_to(real):
            raise TwostepError(
                f"{folder}: holds the input {source.image}; choose another --project or --name"
            )


def _summarise(tally: Tally, seconds: float, engine: str, folder: Path) -> None:
    stages, counts = tally.stage_milliseconds(), tally.classes.most_common()
    summary = {"images": tally.images, "failed": tally.failed, "classes": dict(counts), "detector": engine}
    summary |= {"seconds": round(seconds, 3), "stage_milliseconds": stages}
    write_file(folder / "summary.json", json.dumps(summary, ensure_ascii=False, indent=2) + "\n")

    rows = [(name, f"{count:,}") for name, count in counts[:_SHOWN_CLASSES]]
    if rest := counts[_SHOWN_CLASSES:]:
        rows.append((f"{len(rest)} more classes", f"{sum(count for _, count in rest):,}"))
    if rows:
        show_table(["Class", "Boxes"], rows)
        say()
    boxes, images = counted(tally.classes.total(), "box", "boxes"), counted(tally.images, "image")
    say(f"{boxes} in {images}: {seconds:.2f} s, {1000 * seconds / tally.images:.1f} ms an image", "bold")
    if stages:
        say(
            "Stages, overlapping (ms an image): "
            + ", ".join(f"{name} {ms:.1f}" for name, ms in stages.items())
        )
    if engine:
        say(f"Detector: {engine}")
    if tally.failed:
        warn(f"{counted(tally.failed, 'image')} failed; each has an error in results.jsonl")
    say(f"Saved to {folder}")
