"""Find broken labels and images, objects labelled twice, and photos that are in two splits.

The exit status is 1 if there are faults.

examples:
  twostep data check data.yaml
  twostep data check data.yaml --iou-thres 0.7 --verbose
"""

import argparse

import twostep_datasets
from twostep.cli import SOME_FAILED
from twostep.cli.data.common import add_data
from twostep.cli.terminal import counted, say, with_progress

SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument(
        "--iou-thres",
        "--iou",
        type=float,
        default=0.9,
        metavar="T",
        help="boxes that overlap this much are one object (default: 0.9)",
    )
    parser.add_argument(
        "--verbose", action="store_true", help=f"list all findings, not just {SHOWN} of a kind"
    )


def run(args: argparse.Namespace) -> int:
    findings = twostep_datasets.check(args.data, iou_thres=args.iou_thres, progress=with_progress)
    kinds: dict[tuple[bool, str], list[str]] = {}
    for finding in findings:
        kinds.setdefault((finding.harmless, finding.kind), []).append(finding.message)
    for (harmless, kind), messages in sorted(kinds.items()):
        say(
            f"{'Note' if harmless else 'Fault'}: {kind} ({len(messages):,})",
            "bold" if harmless else "bold red",
        )
        shown = messages if args.verbose else messages[:SHOWN]
        say(
            "".join(f"  {message}\n" for message in shown)
            + ("  ... --verbose lists the rest\n" if shown != messages else "")
        )
    faults = sum(not finding.harmless for finding in findings)
    say(f"{counted(faults, 'fault') if faults else 'No faults'} found")
    return SOME_FAILED if faults else 0
