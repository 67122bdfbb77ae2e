"""Merge, crop, convert, check and curate datasets. No command changes its input.

DATA is a data.yaml, or a folder with classes.txt, images/ and labels/.

examples:
  twostep data check data.yaml
  twostep data merge data.yaml --group Car,Taxi --out merged
  twostep data crop data.yaml --out crops
"""

import argparse
from importlib import import_module

TOOLS = {
    "merge": "merge classes that look alike",
    "crop": "cut a classifier's training set",
    "suggest-groups": "propose classes to merge",
    "convert": "read and write other annotation formats",
    "stats": "count classes and box sizes",
    "check": "find broken labels and photos that are in two splits",
    "split": "deal images into train, val and test",
    "augment": "add altered copies of the training photos",
    "dedupe": "remove boxes that lie on the same object",
    "downsample": "leave out photos of over-represented classes",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    tools = parser.add_subparsers(title="tools", metavar="TOOL", required=True)
    for name, summary in TOOLS.items():
        module = import_module(f"{__name__}.{name.replace('-', '_')}")
        tool = tools.add_parser(name, help=summary, description=module.__doc__)
        tool.set_defaults(tool=module.run)
        module.add_arguments(tool)


def run(args: argparse.Namespace) -> int | None:
    return args.tool(args)
