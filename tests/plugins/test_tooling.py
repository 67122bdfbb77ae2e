"""`twostep plugins`, with packages that pip really installs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from darknet_models import like_v3_tiny
from support import ROOT, SHARED, needs_shared, pip_install, read_jsonl, refusal, succeed, twostep
from twostep.base.images import write_image

EXAMPLE = ROOT / "examples/traffic_light"


def scene(*boxes):
    """A grey photo with a square of each colour, and saved detections of them."""
    pixels, found = np.full((40, 40 * len(boxes), 3), 128, np.uint8), []
    for place, (class_id, colour) in enumerate(boxes):
        pixels[5:35, 40 * place + 5 : 40 * place + 35] = colour
        found.append({"image_id": "a", "category_id": class_id, "bbox": [40 * place + 5, 5, 30, 30]})
        found[-1]["score"] = 0.9 - 0.2 * place
    write_image(Path("a.png"), pixels)
    Path("boxes.json").write_text(json.dumps(found))
    Path("boxes.names").write_text("car\ntraffic light\n")
    return ["detect", "--weights", "boxes.json", "--source", "a.png", "--score", "detector", "--second-stage"]


def detected_names():
    [line] = read_jsonl("runs/detect/exp/results.jsonl")
    return [box["class_name"] for box in line["detections"]]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with a new plugin, and a `site` that holds it, the example and a broken one."""
    folder = tmp_path_factory.mktemp("plugins")
    for name in ("day-night", "broken"):
        succeed("plugins", "new", name, "--out", folder / name)
    (folder / "broken/twostep_broken_plugin.py").write_text("import a_library_that_is_missing")
    with (folder / "broken/pyproject.toml").open("a") as project:
        project.write(
            '[project.entry-points."twostep.detectors"]\nsaved = "twostep_broken_plugin:Impostor"\n'
        )
    for package in (folder / "day-night", folder / "broken", EXAMPLE):
        pip_install(package, folder / "site")
    return folder


@pytest.fixture
def plugins(installed, monkeypatch):
    monkeypatch.syspath_prepend(installed / "site")
    return installed


def test_new_plugin_is_used_by_detect_and_a_broken_one_does_no_harm(plugins):
    succeed(*scene((0, 250), (1, 10)), plugins / "day-night/second_stage")
    assert detected_names() == ["light", "dark"]


def test_new_plugin_passes_its_own_tests(plugins):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")}
    command = [sys.executable, "-m", "pytest", "-q"]
    assert "2 passed" in subprocess.check_output(
        command, cwd=plugins / "day-night", env=environment, text=True
    )


def test_example_plugin_names_traffic_lights_only(plugins):
    succeed(*scene((1, (0, 255, 100)), (0, (255, 0, 0)), (1, 20)), EXAMPLE / "second_stage")
    assert detected_names() == ["green light", "car", "traffic light"]
    assert "conforms" in succeed("plugins", "check", "traffic-light", "--option", "least_lit=0.05")


def test_broken_plugin_is_listed_and_named_when_used(plugins):
    rows = [line.split() for line in succeed("plugins", "list").splitlines()]
    assert ["classifier", "broken", "twostep-broken-plugin", "0.1.0"] in rows
    assert ["detector", "saved", "twostep-broken-plugin", "0.1.0", "(unusable:"] in [row[:5] for row in rows]
    for arguments in (["plugins", "check", "broken"], [*scene((0, 0)), plugins / "broken/second_stage"]):
        assert "plugin 'broken': cannot be imported (ModuleNotFoundError" in refusal(*arguments)


def test_list_imports_no_plugin():
    script = "import sys; from twostep.cli import main; main(['plugins', 'list']); print(sorted(sys.modules))"
    *table, modules = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert sum("twostep 0." in row for row in table) == 8
    assert not any(f"'{name}'" in modules for name in ("twostep_plugins", "openvino", "torch", "cv2"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new", "../up"], "cannot name a plugin"),
        (["new", "tflite"], "twostep already offers a plugin named 'tflite'"),
        (["new", "fine", "--out", "."], "is not empty"),
        (["check", "tflit"], "did you mean 'tflite'?"),
        (["check", "tflite"], "needs a model"),
        (["check", "tflite", "--option", "scale"], "expected KEY=VALUE"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    Path("kept.txt").touch()
    assert message in refusal("plugins", *arguments)


def test_check_fails_a_plugin_that_breaks_the_contract(plugins):
    outcome = twostep("plugins", "check", "day-night", "--option", "midpoint=.nan")
    assert outcome.status == 1
    assert "answered with NaN" in outcome.out


def test_built_in_detectors_conform():
    from twostep.networks.onnx_writer import to_onnx
    from twostep.networks.store import read_network, save_network

    network = read_network(like_v3_tiny().save("model"))
    save_network(network, Path("model.safetensors"))
    Path("model.onnx").write_bytes(to_onnx(network).SerializeToString())
    Path("model.json").write_text(
        '[{"image_id": "trial", "category_id": 0, "bbox": [0, 0, 9, 9], "score": 1}]'
    )
    for name, suffix in {
        "darknet": "weights",
        "yolo": "safetensors",
        "onnx": "onnx",
        "saved": "json",
    }.items():
        assert "conforms" in succeed(
            "plugins", "check", name, "--kind", "detector", "--model", f"model.{suffix}"
        )


@needs_shared
def test_tflite_conforms():
    model = next((SHARED / "models/tflite").glob("*.tflite"))
    assert "conforms" in succeed("plugins", "check", "tflite", "--model", model)
