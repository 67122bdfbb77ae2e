"""The wheel, and what an install without extras can do."""

import email
import os
import subprocess
import sys
import zipfile
from importlib.metadata import requires
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from support import ROOT, read_jsonl, refusal


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


def brought_by(requirements):
    """Every distribution that these need, however indirectly, without extras."""
    wanted = [one for one in map(Requirement, requirements) if not one.marker or one.marker.evaluate()]
    return {name for one in wanted for name in (one.name.lower(), *brought_by(requires(one.name) or ()))}


def test_it_installs_only_our_names_and_no_training_framework(unpacked):
    names = {path.name.partition("-")[0] for path in unpacked.iterdir()}
    assert names == {"twostep", "twostep_datasets", "twostep_plugins"}
    [metadata] = unpacked.glob("*.dist-info/METADATA")
    brought = brought_by(email.message_from_bytes(metadata.read_bytes()).get_all("Requires-Dist"))
    assert "openvino" in brought and not brought & {"torch", "tensorflow", "keras"}


def test_the_bundled_model_runs_from_the_wheel_without_them(unpacked):
    script = """
import sys
sys.modules.update(torch=None, tensorflow=None)
from twostep.cli import main
assert main(["detect", "--two-step"]) == 0
ours = [module.__file__ for name, module in sys.modules.items() if name.startswith("twostep")]
assert all(file.startswith(sys.argv[1]) for file in ours), ours
"""
    environment = os.environ | {"PYTHONPATH": str(unpacked)}
    subprocess.run([sys.executable, "-c", script, unpacked], env=environment, check=True)
    results = read_jsonl("runs/detect/exp/results.jsonl")
    assert results and all(line["detections"] for line in results)


@pytest.mark.parametrize(
    ("command", "absent", "extra"),
    [
        ("fit data --out out", "torch", "train"),
        ("train-detector data --out out", "torch", "train"),
        ("train-classifier data --out out", "timm", "train"),
        ("export model.pt", "nncf", "train"),
        ("detect --device 0", "torch", "train"),
        ("detect --source a.mp4", "av", "video"),
        ("detect --ray", "ray", "ray"),
    ],
)
def test_a_missing_extra_is_named_with_the_pip_of_this_environment(command, absent, extra, monkeypatch):
    for name in "model.pt", "a.mp4":
        Path(name).touch()
    monkeypatch.setitem(sys.modules, absent, None)
    assert f"{sys.executable} -m pip install 'twostep[{extra}]'" in refusal(*command.split())
