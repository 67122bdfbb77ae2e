"""List, create and check plugins.

examples:
  twostep plugins list
  twostep plugins new day-night
  twostep plugins check day-night
"""

import argparse
import shlex
from collections import Counter
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

import yaml

from twostep.base.errors import TwostepError, blaming, suggestion
from twostep.cli.terminal import counted, say, show_table
from twostep.engines.runtime import Runtime
from twostep.registry import CLASSIFIERS, DETECTORS, Registry, package_of

_REGISTRIES = {registry.kind: registry for registry in (CLASSIFIERS, DETECTORS)}

_LIST = """Show the installed classifier and detector plugins with their packages, importing none.

examples:
  twostep plugins list
"""
_NEW = """Write a working classifier plugin to start from: a package, its tests and a second stage.

examples:
  twostep plugins new day-night
  twostep plugins new nearest-neighbours --out plugins/neighbours
"""
_CHECK = """Load an installed plugin, and try each rule of the plugin contract on generated pictures.

examples:
  twostep plugins check day-night
  twostep plugins check tflite --model birds.tflite --option scale=0.00392
  twostep plugins check onnx --kind detector --model yolo11n.onnx

exit status: 0 the plugin conforms, 1 it does not, 2 it could not be loaded
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_action = parser.add_subparsers(title="actions", metavar="ACTION", required=True).add_parser
    add_action("list", help="show the installed plugins", description=_LIST).set_defaults(action=_list)

    new = add_action("new", help="write a classifier plugin to start from", description=_NEW)
    new.set_defaults(action=_new)
    new.add_argument("name", metavar="NAME", help="what models.yml will call it, such as day-night")
    new.add_argument("--out", type=Path, metavar="DIR", help="the folder to write (default: ./NAME)")

    check = add_action("check", help="load a plugin and run the conformance suite on it", description=_CHECK)
    check.set_defaults(action=_check)
    add = check.add_argument
    add("name", metavar="NAME", help="the plugin, as 'twostep plugins list' shows it")
    add("--kind", choices=_REGISTRIES, help="which plugin, if both kinds have the name (default: classifier)")
    add("--model", help="its 'model' argument: a file, a folder or a hub name")
    add(
        "--option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="one of its options; may be repeated",
    )
    add("--logits", action="store_true", help="the classifier answers with logits")
    add("--device", default="cpu", help="where to run: cpu (default), cuda, or a GPU's number")


def run(args: argparse.Namespace) -> int | None:
    return args.action(args)


def _list(_args: argparse.Namespace) -> None:
    rows = []
    for kind, registry in _REGISTRIES.items():
        installed = registry.installed()
        offers = Counter(entry.name for entry in installed)
        for entry in installed:
            is_unused = offers[entry.name] > 1 and package_of(entry) != "twostep"
            note = " (unusable: another package has this name)" if is_unused else ""
            rows.append((kind, entry.name, _package_and_version(entry) + note))
    show_table(["Kind", "Name", "Package"], rows, text_columns=3)
    say("\nTo load and test one: twostep plugins check NAME")


def _package_and_version(entry: EntryPoint) -> str:
    return f"{package_of(entry)} {entry.dist.version}" if entry.dist else package_of(entry)


def _new(args: argparse.Namespace) -> None:
    from twostep.scaffold import write_plugin

    folder = args.out or Path(args.name)
    write_plugin(args.name, folder)
    say(f"Wrote {folder}. To try it:\n")
    say(f"  cd {shlex.quote(str(folder))}\n  pip install -e .\n  twostep detect --second-stage second_stage")


def _check(args: argparse.Namespace) -> int:
    from twostep.testing import check_classifier, check_detector

    registry = _REGISTRIES[args.kind] if args.kind else _registry_with(args.name)
    options = dict(map(_option, args.option))
    model = Path(args.model) if args.model and Path(args.model).exists() else args.model
    if isinstance(model, str) and registry is DETECTORS:
        raise TwostepError(f"{model}: no such file or folder")
    runtime = Runtime.choose(args.device)
    plugin = registry.create(args.name, options, runtime, model=model, input_size=None, img_size=None)
    checks = check_classifier(plugin, args.logits) if registry is CLASSIFIERS else check_detector(plugin)
    failed = 0
    for requirement, problem in checks:
        failed += problem is not None
        say(f"FAIL  {requirement}\n      {problem}" if problem else f"ok    {requirement}", problem and "red")
    verdict = f"breaks {counted(failed, 'requirement')}" if failed else "conforms"
    say(f"\nThe {registry.kind} plugin '{args.name}' {verdict}.", "bold")
    return 1 if failed else 0


def _registry_with(name: str) -> Registry:
    offers = [
        (entry.name, registry) for registry in (DETECTORS, CLASSIFIERS) for entry in registry.installed()
    ]
    if name not in (by_name := dict(offers)):
        raise TwostepError(f"no plugin named '{name}' is installed; {suggestion(name, by_name)}")
    return by_name[name]


def _option(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise TwostepError(f"--option {text}: expected KEY=VALUE")
    with blaming(f"--option {text}", "its value is not YAML"):
        return key, yaml.safe_load(value)
