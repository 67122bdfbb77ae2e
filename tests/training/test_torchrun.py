import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import succeed
from toy_setup import free_port


def torchrun(*arguments):
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, "-m", "twostep", *arguments]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(list(map(str, command)), env=loopback, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def best(run, figure):
    with Path(run, "history.csv").open() as file:
        return max(float(row[figure]) for row in csv.DictReader(file))


def test_two_processes_train_a_detector_as_well_as_one(shapes):
    command = "train-detector", shapes, "--weights", "yolo-minimal", "--epochs", 4, "--threads", 1
    printed = torchrun(*command, "--out", "two")
    succeed(*command, "--out", "one")
    assert printed.count("Training on") == 1 and "2 processes" in printed
    assert best("two", "val_map50") == pytest.approx(best("one", "val_map50"), abs=0.06)
    assert best("two", "val_map50") > 0.8


def test_two_processes_train_a_classifier(shapes):
    succeed("data", "crop", shapes, "--out", "crops", "--size", 32, "--copies", 3)
    small = "--architecture", "test_efficientnet", "--weights", "none", "--threads", 1
    torchrun("train-classifier", "crops", *small, "--out", "two", "--epochs", 6)
    assert best("two", "val_accuracy") > 0.9
