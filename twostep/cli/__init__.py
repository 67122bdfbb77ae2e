"""The `twostep` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from io import TextIOWrapper

from twostep import __version__
from twostep.base.errors import TwostepError
from twostep.cli.parser import Parser

_DESCRIPTION = """Two-stage object detection: a detector finds objects, classifier plugins name them.

examples:
  twostep detect --two-step
  twostep fit data.yaml --out model --minutes 60
  twostep test --two-step --weights model --data data.yaml --task test
"""

COMMANDS = {
    "detect": "find and name objects in images and video",
    "test": "score a model on a labelled dataset",
    "fit": "train both stages from a labelled dataset",
    "train-detector": "train a detector",
    "train-classifier": "train, test or try a classifier on crops",
    "export": "write a model as ONNX or TFLite",
    "bench": "time a model on your own photos",
    "data": "merge, crop, convert, check and curate datasets",
    "plugins": "list, create and check plugins",
}

SOME_FAILED = 1
COULD_NOT_RUN = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    argv, importing = (sys.argv[1:], _sparing_the_collector()) if argv is None else (argv, nullcontext())
    # OpenBLAS would start a spinning thread a core at import, for matrices too small to need them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warnings.filterwarnings("ignore", category=UserWarning, module="PIL")  # flawed EXIF, in an unnamed file
    if isinstance(sys.stdout, TextIOWrapper):  # a name that the terminal cannot show is no reason to fail
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with importing:
            args = _parser(chosen=argv[0] if argv else None).parse_args(list(argv))
        return args.run(args) or 0
    except TwostepError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except KeyboardInterrupt:
        print("twostep: interrupted", file=sys.stderr)
        return INTERRUPTED
    print(f"twostep: error: {message}", file=sys.stderr)
    return COULD_NOT_RUN


@contextmanager
def _sparing_the_collector() -> Iterator[None]:
    """Imports make no garbage, and nor need any be found at exit; looking is a tenth of a short run."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def _parser(chosen: str | None) -> Parser:
    parser = Parser(
        prog="twostep",
        description=_DESCRIPTION,
        epilog="Run 'twostep COMMAND --help' for a command's options and examples.",
    )
    parser.add_argument("--version", action="version", version=f"twostep {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == chosen:  # the others are never imported
            module = import_module(f"twostep.cli.{name.replace('-', '_')}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser
