"""Every command explains itself, and answers a mistaken command line in one line."""

import argparse
import re
import shlex

import pytest

from made_datasets import put
from support import ROOT, refusal, succeed, twostep
from twostep.cli import COMMANDS, _parser

PAGE = (ROOT / "docs/commands.md").read_text()


def subcommands(parser):
    return next((one.choices for one in parser._actions if isinstance(one, argparse._SubParsersAction)), {})


MAIN = {name: subcommands(_parser(name))[name] for name in COMMANDS}
PARSERS = [
    _parser(None),
    *MAIN.values(),
    *(one for main in MAIN.values() for one in subcommands(main).values()),
]


@pytest.mark.parametrize("parser", PARSERS, ids=lambda parser: parser.prog)
def test_help_is_complete(parser):
    command = parser.prog.split()[1:]
    examples = re.findall(r"^  twostep (.*)", succeed(*command, "--help"), re.MULTILINE)
    assert examples
    for arguments in map(shlex.split, examples):
        assert arguments[: len(command)] == command
        _parser(arguments[0]).parse_args(arguments)
    for action in parser._actions:
        if not isinstance(action, argparse._SubParsersAction):
            meaning = re.split(r"\(?default:", action.help or "")[0]
            assert len(meaning.split()) > 1, f"{action.dest} does not say what it is"
    assert subcommands(parser) or f"| [`{' '.join(command)}`](" in PAGE


def test_the_page_has_the_shared_flags():
    flags = ({one.option_strings[0] for one in MAIN[name]._actions} for name in ("detect", "test", "bench"))
    shared = set.intersection(*flags) - {"-h", "--no-trace"}
    assert set(re.findall(r"`(--[\w-]+)`", PAGE[PAGE.index("## Flags") :])) == shared


@pytest.mark.parametrize("command", ["", "data", "plugins"])
def test_a_command_that_needs_another_shows_its_help(command):
    assert twostep(*command.split())[:2] == (2, succeed(*command.split(), "--help"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("detec", "unknown command 'detec'; did you mean 'detect'?"),
        ("data covert", "unknown tool 'covert'; did you mean 'convert'? (see 'twostep data --help')"),
        ("detect --two_step", "unknown flag --two_step; did you mean --two-step?"),
        ("detect a.jpg", "did not expect a.jpg; give one --source"),
        ("detect --img-size 640x480", "--img-size"),
        ("test", "required: --data"),
        ("test --data d --task tset", "unknown --task 'tset'; did you mean 'test'?"),
        ("fit d --out m --minutes 0", "--minutes: Input should be greater than 0"),
        ("fit d --out m --groups Car,Taxi", "--groups Car,Taxi: no such file; it holds lines like"),
        ("data check export", "'twostep data convert' reads VOC"),
        ("data convert export/all.zip --out d", "unpack this archive"),
    ],
)
def test_mistakes(line, words):
    put("export/all.zip", b"PK")
    assert words in refusal(*line.split())


def test_detect_says_what_it_fell_back_on():
    said = succeed("detect", "--nosave", "--threads", 1)
    assert "name your own with --source" in said and "add --two-step" in said
