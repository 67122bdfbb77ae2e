"""Score a model on a labelled dataset, and say whether the second step helped.

With several --weights, the models are ranked.

examples:
  twostep test --two-step --weights runs/fit --data data.yaml --task test
  twostep test --two-step --weights merged.pt --baseline flat.pt --data data.yaml
  twostep test --weights a.pt b.pt c.onnx --data data.yaml

exit status: 0 all done, 1 done but some images failed, 2 could not start or finish
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from twostep.base.dataset import SPLIT_SPELLINGS, Dataset
from twostep.base.files import claim_run_folder
from twostep.cli import SOME_FAILED
from twostep.cli.model_flags import add_model_flags, add_run_folder_flags, load_settings
from twostep.cli.terminal import SHOWN_FAILURES, say, show_table, warn, with_progress
from twostep.detectors.selection import Selection
from twostep.evaluation.classes import align
from twostep.evaluation.comparison import Comparison, compare
from twostep.evaluation.run import RANKING, Evaluation, evaluate
from twostep.pipeline import Pipeline
from twostep.report import figures, write_report
from twostep.report.figures import percent, points
from twostep.report.label_files import write_labels
from twostep.report.verdict import verdict

_MOST_CLASSES_UNASKED = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data = parser.add_argument_group("data").add_argument
    data(
        "--data",
        type=Path,
        required=True,
        help="a data.yaml, or a folder with classes.txt, images and labels",
    )
    data(
        "--task",
        choices=SPLIT_SPELLINGS,
        default="val",
        metavar="SPLIT",
        help="the split to score: train, val (default) or test",
    )
    data("--single-cls", action="store_true", help="score every object as one class")
    data("--baseline", type=Path, metavar="FLAT", help="a one-step detector to compare with")
    data(
        "--operating-conf",
        type=float,
        default=Selection.conf_thres,
        metavar="P",
        help="the confidence for precision, recall and confusion (default: %(default)s)",
    )
    add_model_flags(parser, RANKING, several=True)
    output = parser.add_argument_group("output")
    output.add_argument("--save-txt", action="store_true", help="write the scored boxes as YOLO label files")
    output.add_argument(
        "--save-conf", action="store_true", help="with --save-txt, add the confidence to each label"
    )
    output.add_argument("--verbose", action="store_true", help="list every class, however many")
    output.add_argument(
        "--save-json", action="store_true", help="accepted; predictions.json is always written"
    )
    output.add_argument(
        "--batch-size",
        "--batch",
        type=int,
        metavar="N",
        help="accepted for YOLOv7 command lines; has no effect",
    )
    add_run_folder_flags(output, "runs/test")


def run(args: argparse.Namespace) -> int:
    dataset = Dataset.load(args.data)
    agnostic = args.agnostic_nms or args.single_cls
    ranking = Selection(args.conf_thres, args.iou_thres, agnostic, args.nms, args.max_det, not agnostic)
    settings: dict[str, Any] = load_settings(args) | {
        "conf_thres": max(args.operating_conf, args.conf_thres),
        "iou_thres": min(Selection.iou_thres, args.iou_thres),
        "agnostic_nms": agnostic,
    }
    wanted = [(weights, settings) for weights in args.weights or [None]]
    if args.baseline:
        wanted.append((args.baseline, settings | {"second_stage": False, "detector": None}))
    pipelines = [Pipeline.load(weights, **chosen) for weights, chosen in wanted]
    titles = _titles([weights for weights, _ in wanted], pipelines)
    if not args.single_cls:  # refuse a mismatch before any model has run
        for pipeline, title in zip(pipelines, titles, strict=True):
            align(pipeline, title, dataset.names)

    options: dict[str, Any] = {"ranking": ranking, "single_class": args.single_cls, "progress": with_progress}
    evaluations = [
        evaluate(pipeline, dataset, args.task, title=title, **options)
        for pipeline, title in zip(pipelines, titles, strict=True)
    ]
    baseline = evaluations.pop() if args.baseline else None
    best, *others = ranked = sorted(evaluations, key=lambda each: each.scores.map50_95, reverse=True)
    comparison = compare(best, baseline) if baseline else None
    folder = claim_run_folder(args.project, args.name, args.exist_ok)
    write_report(folder, best, comparison, ranked if others else ())
    if args.save_txt:
        write_labels(folder / "labels", best, args.save_conf)

    if args.verbose or 1 < len(best.names) <= _MOST_CLASSES_UNASKED:
        _show_classes(best, baseline)
    everything = [*ranked, baseline] if baseline else ranked
    _show_models(everything)
    _show_verdict(best, comparison)
    say(f"Report: {folder / 'report.html'}")
    return SOME_FAILED if any(each.failures for each in everything) else 0


def _titles(weights: Sequence[Path | None], pipelines: Sequence[Pipeline]) -> list[str]:
    """File names, so that a shared report shows no folders, unless it takes those to tell them apart."""
    paths = {path for path in weights if path}
    is_ambiguous = len({path.absolute().name for path in paths}) < len(paths)
    names = [
        "bundled" if not path else str(path) if is_ambiguous else path.absolute().name for path in weights
    ]
    return [
        f"{name} + second step" if each.second_stage else name
        for name, each in zip(names, pipelines, strict=True)
    ]


def _show_classes(model: Evaluation, baseline: Evaluation | None) -> None:
    headings = ["Class", "Objects", "Precision", "Recall", "AP50", "AP50-95"]
    headings += ["AP50 change"] if baseline else []
    rows = []
    for name, row in figures.per_class(model).items():
        rows.append(
            [name, row["objects"], *(percent(row[key]) for key in ("precision", "recall", "ap50", "ap50_95"))]
        )
        if baseline:
            rows[-1].append(points(row["ap50"] - baseline.scores.ap[row["id"], 0]))
    show_table(headings, rows)
    say()


def _show_models(evaluations: Sequence[Evaluation]) -> None:
    keys = ["map50", "map50_95", "precision", "recall", "f1"]
    rows = [[each.title, *(percent(figures.overall(each)[key]) for key in keys)] for each in evaluations]
    show_table(["Model", *(figures.HEADINGS[key] for key in keys)], rows)
    say()
    for problem in dict.fromkeys(
        text for each in evaluations for text in each.failures[:SHOWN_FAILURES] + each.notes
    ):
        warn(problem)


def _show_verdict(model: Evaluation, comparison: Comparison | None) -> None:
    headline, details = verdict(model, comparison)
    say(headline, "bold")
    for sentence in details:
        say(sentence)
    times = ", ".join(f"{stage} {milliseconds:.1f}" for stage, milliseconds in model.milliseconds.items())
    say(f"Scoring time (ms an image, stages overlap): {times}")
