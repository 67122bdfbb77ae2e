"""Work on local files opens no network connection, from Python, a native library or a child process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from made_datasets import BOX, make_dataset, photo, yaml_in
from support import ROOT
from twostep.networks.cards import ClassifierCard
from twostep.networks.classifier import ClassifierNetwork, save_classifier

NO_NETWORK = ["unshare", "--map-root-user", "--net"]
TRACE = [
    "strace",
    "--follow-forks",
    "--seccomp-bpf",
    "--trace=connect,sendto,sendmsg,sendmmsg",
    "-o",
    "calls",
]

pytestmark = pytest.mark.skipif(
    not (
        shutil.which("unshare")
        and subprocess.run([*NO_NETWORK, "strace", "-o", os.devnull, "true"]).returncode == 0
    ),
    reason="needs strace, and the right to make a network namespace",
)


def attempts(script, *arguments):
    """With a new home and none of the variables, such as CI, that make libraries keep quiet anyway."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path.cwd()), "OMP_NUM_THREADS": "1"}
    subprocess.run(
        [*NO_NETWORK, *TRACE, sys.executable, "-c", script, *arguments], env=environment, check=True
    )
    return [call for call in Path("calls").read_text().splitlines() if "AF_INET" in call]


def test_an_attempt_would_be_seen():
    assert attempts("import socket; socket.socket().connect_ex(('127.0.0.1', 9))")


def test_detect_test_and_export_make_none():
    make_dataset({"val/a.jpg": f"0 {BOX}"}, yaml_in(ROOT / "twostep/bundled/classes.yml")["names"])
    for name in "train/a", "train/b", "val/a", "val/b":
        photo(f"crops/{name}/1.png")
    card = ClassifierCard(architecture="test_efficientnet", labels=("a", "b"), input_size=(32, 32))
    save_classifier(ClassifierNetwork(card).eval(), Path("small.safetensors"))
    commands = [
        "detect --two-step",
        "test --two-step --data data",
        "export small.safetensors --precision int8 --data crops --max-drop 100",
        "export small.safetensors --out small.tflite",
    ]
    script = (
        "import sys; from twostep.cli import main; assert not any(main(one.split()) for one in sys.argv[1:])"
    )
    assert attempts(script, *commands) == []
