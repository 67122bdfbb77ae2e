"""The manual's links lead somewhere, and its commands and Python are what the program takes."""

import re
import shlex

import pytest

from support import ROOT
from twostep.cli import _parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_command_lines(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for block in page.read_text().split("```")[1::2]:
        for line in re.findall(r"^twostep (.*)", block.replace("\\\n", " "), re.MULTILINE):
            arguments = shlex.split(line, comments=True)
            assert _parser(arguments[0]).parse_args(arguments).run


def test_the_python_example_runs(capsys):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/detect.md").read_text(), re.DOTALL)
    exec(example, {})
    assert "'stop'" in capsys.readouterr().out
