"""The manual's links lead somewhere, and its commands and Python run."""

import re
import shlex
import shutil
from contextlib import chdir

import pytest

from manual_files import write_datasets, write_models
from support import ROOT, pip_install, succeed
from twostep.cli import _parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# A line that matches is parsed and never run.
NEEDS = {
    r"--source \d": "a camera",
    r"://": "a remote stream",
    r"--ray [^-]": "a Ray cluster",
    r"--device (?!cpu)": "a GPU",
}
# The manual's word, and the stand-in for it.
STAND_INS = {
    "flat.pt": "flat.weights",
    "yolov4-tiny.weights": "flat.weights",
    "yolov7-tiny.pt": "coco.weights",
    "merged.pt": "runs/merged/detector.safetensors",
    "yolo-mobile": "flat.weights",
    "efficientnet-b1": "test_efficientnet",
    "MODEL": "model",
    "flat": "runs/flat",
    "road_signs": "dataset",
    "my-export": "voc",
    "VOC2012": "voc",
    "survey/": "photos",
    "/data/photos": "photos",
    "/data/runs": "runs",
}
# Flags that go before a line's own, and so only replace defaults.
SHRINKING = {
    "fit": "--threads 1 --detector flat.weights --img-size 32 --detector-epochs 1 --no-int8 "
    "--groups groups.yml --classifier runs/shared/classifier.safetensors "
    "--crop-size 32 --classifier-epochs 1",
    "train-detector": "--threads 1 --img-size 32 --epochs 1 --batch-size 2",
    "train-classifier": "--threads 1 --architecture test_efficientnet --weights none "
    "--epochs 1 --batch-size 2",
    "detect": "--threads 1 --max-det 3",
    "test": "--threads 1 --max-det 3",
    "bench": "--threads 1 --count 2 --precision fp32",
    "export": "--max-drop 100",
}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def run(line):
    _, command, *words = shlex.split(line, comments=True)
    arguments = [STAND_INS.get(word, word) for word in words]
    parsed = _parser(command).parse_args([command, *arguments])
    if any(re.search(pattern, line) for pattern in NEEDS):
        return
    assert not any(word.startswith(("/", "..", "~")) for word in arguments), f"needs a stand-in: {line}"
    if (out := getattr(parsed, "out", None)) and out.is_dir():  # an earlier example's, or a stand-in for it
        shutil.rmtree(out)
    elif out:
        out.unlink(missing_ok=True)
    print(line)
    succeed(command, *SHRINKING.get(command, "").split(), *arguments)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("manual")):
        write_datasets()
        write_models(run)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, stand_ins, tmp_path, monkeypatch):
    """Each block starts with fresh files. A page's Python names and installed plugin last."""
    names = {}
    for number, (language, block) in enumerate(
        re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    ):
        monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / str(number)))
        if language == "python":
            exec(re.sub(r"[\w-]+\.pt", lambda file: STAND_INS[file[0]], block), names)
            for test in re.findall(r"^def (test_\w+)", block, re.MULTILINE):
                names[test]()
        for line in re.split(r"\n| && ", block.replace("\\\n", " ")):
            if line.startswith("twostep "):
                run(line)
            elif line.startswith("cd "):
                monkeypatch.chdir(line.removeprefix("cd "))
            elif line == "pip install -e .":
                pip_install(".", tmp_path / "site")
                monkeypatch.syspath_prepend(tmp_path / "site")
