"""Helpers that tests import: where the shared files are, and running the command."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from twostep.cli import main

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
REFERENCE = SHARED / "models/reference"
ROAD_SIGNS = SHARED / "data/road_signs"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the real datasets and models in ../shared, which are not distributed"
)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def twostep(*arguments):
    """Run the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def succeed(*arguments):
    """Run a command that must work, and return what it printed."""
    outcome = twostep(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome.out


def refusal(*arguments):
    """Run a command that must refuse to start, and return its one line."""
    outcome = twostep(*arguments)
    assert outcome.status == 2, outcome
    assert len(outcome.err.splitlines()) == 1, outcome.err
    return outcome.err


def kill_while_writing(path):
    """Leave behind what a process does that dies halfway through this file."""
    script = (
        "import os, pathlib, sys; from twostep.base.files import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as partial: partial.write_text('half'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def pip_install(package, target):
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, package], check=True)


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
