"""Find and name objects in images and video.

examples:
  twostep detect --two-step
  twostep detect --two-step --weights runs/fit --source photos/ --save-crops --resume
  twostep detect --weights merged.pt --second-stage cfg/second_stage --source 'photos/*.jpg' --save-txt
  twostep detect --two-step --source rtsp://camera.local/stream --track --view-img

exit status: 0 all done, 1 done but some inputs failed, 2 could not start or finish, 130 interrupted
"""

import argparse
from collections.abc import Iterator
from contextlib import closing

from twostep.base.errors import TwostepError
from twostep.base.run_files import RESULTS_FILE
from twostep.cli import SOME_FAILED
from twostep.cli.model_flags import add_model_flags, add_run_folder_flags, load_settings
from twostep.cli.terminal import SHOWN_FAILURES, counted, say, show_table, warn, with_progress
from twostep.config.locations import BUNDLED, second_stage_beside
from twostep.detectors.selection import Selection
from twostep.jobs.detect import Job, Request, start
from twostep.jobs.ray_cluster import LOCAL
from twostep.sinks.image_files import Saving
from twostep.sinks.results_file import Record

_SAMPLES = str(BUNDLED / "samples")
_SHOWN_CLASSES = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_argument_group("input").add_argument
    source(
        "--source",
        default=_SAMPLES,
        help="an image, a video, a folder tree, a glob, a .txt list, a camera's number or a stream's URL "
        "(default: the bundled samples)",
    )
    source("--vid-stride", type=int, default=1, metavar="N", help="use every Nth frame of a video")
    source(
        "--track", action="store_true", help="follow objects through a video, and classify each less often"
    )
    add_model_flags(parser, Selection())
    output = parser.add_argument_group("output")
    output.add_argument("--classes", nargs="+", metavar="CLASS", help="report only these, by id or name")
    for flag, meaning in {
        "--nosave": "write no annotated images or video",
        "--save-txt": "write YOLO label files",
        "--save-conf": "with --save-txt, add the confidence to each label",
        "--save-crops": "write each box as a picture, by class",
        "--save-json": "write the results as COCO JSON too",
        "--save-csv": "write the results as CSV too",
        "--view-img": "show the annotated images in a window",
    }.items():
        output.add_argument(flag, action="store_true", help=meaning)
    add_run_folder_flags(output, "runs/detect")
    jobs = parser.add_argument_group("long jobs").add_argument
    jobs("--resume", action="store_true", help="go on with this command's earlier run, if there is one")
    jobs("--ray", nargs="?", const=LOCAL, metavar="ADDRESS", help="run on a Ray cluster, or on a local Ray")


def run(args: argparse.Namespace) -> int:
    request = Request(
        args.source,
        args.weights,
        args.project,
        args.name,
        settings=load_settings(args) | {"classes": args.classes},
        saving=Saving(not args.nosave, args.save_txt, args.save_conf, args.save_crops, args.view_img),
        coco=args.save_json,
        csv=args.save_csv,
        track=args.track,
        vid_stride=args.vid_stride,
        exist_ok=args.exist_ok,
        resume=args.resume,
        ray=args.ray,
    )
    with start(request) as job:
        try:
            with closing(job.records()) as records:
                _watch(job, records)
        except KeyboardInterrupt:
            if not job.is_live:  # which has no other way to end
                warn(f"Stopped after {counted(job.tally.images, 'image')}. To go on, add --resume.")
                raise
        except TwostepError as error:
            if job.is_live or not job.tally.images:
                raise
            raise TwostepError(f"{error}. Finished work is kept; to go on, add --resume") from error
        job.finish()
    _summarise(job)
    if args.source == _SAMPLES:
        say("These were the bundled sample pictures; name your own with --source.")
    if not (args.two_step or args.second_stage) and second_stage_beside(args.weights or BUNDLED):
        say("Only the detector ran; add --two-step for this model's second stage.")
    return SOME_FAILED if job.tally.failed else 0


def _watch(job: Job, records: Iterator[Record]) -> None:
    total = None if job.has_video else len(job.to_do)
    failures = (record["error"] for record in with_progress(records, "Detecting", total) if record["error"])
    for number, error in enumerate(failures):
        if number < SHOWN_FAILURES:
            warn(error)


def _summarise(job: Job) -> None:
    tally, counts = job.tally, job.tally.classes.most_common()
    rows = [(name, f"{count:,}") for name, count in counts[:_SHOWN_CLASSES]]
    if rest := counts[_SHOWN_CLASSES:]:
        rows.append((f"{len(rest)} more classes", f"{sum(count for _, count in rest):,}"))
    if rows:
        show_table(["Class", "Boxes"], rows)
        say()
    images = counted(tally.images, "frame" if job.has_video else "image")
    headline = f"{counted(tally.classes.total(), 'box', 'boxes')} in {images}"
    if job.resumed:
        headline += f" ({job.resumed:,} done earlier)"
    if fresh := tally.images - job.resumed:
        headline += f": {job.seconds:.2f} s, {1000 * job.seconds / fresh:.1f} ms each"
    say(headline, "bold")
    if stages := tally.stage_milliseconds():
        say("Stages, overlapping (ms each): " + ", ".join(f"{name} {ms:.1f}" for name, ms in stages.items()))
    if job.detector:
        say(f"Detector: {job.detector}")
    if tally.failed:
        warn(f"{counted(tally.failed, 'input')} failed; each has an error in {RESULTS_FILE}")
    say(f"Saved to {job.folder}")
