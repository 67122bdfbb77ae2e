"""Running this folder's scripts in the environments that `.ci/oracles` builds."""

import os
import subprocess
from pathlib import Path

import pytest

_OFFLINE = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLOv5_AUTOINSTALL": "false",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
}


def run_oracle(environment, script, folder, *arguments):
    """Run a script with `folder` as its working folder, and return that folder."""
    if not (oracles := os.environ.get("TWOSTEP_ORACLES")):
        pytest.skip("needs other makers' packages: build them with .ci/oracles and set TWOSTEP_ORACLES")
    settings = dict.fromkeys(["YOLO_CONFIG_DIR", "YOLOV5_CONFIG_DIR"], str(folder))
    done = subprocess.run(
        [Path(oracles, environment, "bin/python"), Path(__file__).with_name(script), *map(str, arguments)],
        cwd=folder,
        env=os.environ | _OFFLINE | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return folder
