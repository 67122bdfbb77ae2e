import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROAD_SIGNS, needs_shared, read_jsonl, succeed
from twostep.bundled.draw_samples import SCENES
from twostep.config.locations import BUNDLED

DRAWN = {image: sorted(signs) for image, signs in SCENES.items()}


def signs_found():
    return {
        record["image"]: sorted(box["class_name"] for box in record["detections"])
        for record in read_jsonl("runs/detect/exp/results.jsonl")
    }


@pytest.mark.parametrize("options", [[], ["--img-size", 640], ["--engine", "torch"]], ids=str)
def test_bare_detect_names_every_drawn_sign(options):
    succeed("detect", "--two-step", *options)
    assert signs_found() == DRAWN


@pytest.mark.parametrize("variable", ["ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"])
def test_the_answers_hold_when_onednn_is_limited_to_avx2(variable):
    succeed("detect", "--two-step", "--name", "usual")  # and leaves its compiled models in the cache
    limited = os.environ | {variable: "AVX2"}
    subprocess.run([sys.executable, "-m", "twostep", "detect", "--two-step"], env=limited, check=True)
    assert signs_found() == DRAWN


def test_it_stays_under_25_megabytes():
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 25e6


@needs_shared
def test_it_is_accurate_on_photos():
    succeed("test", "--two-step", "--data", ROAD_SIGNS, "--conf-thres", 0.01)
    metrics = json.loads(Path("runs/test/exp/metrics.json").read_text())
    assert metrics["map50"] > 0.985
    assert metrics["map50_95"] > 0.82
