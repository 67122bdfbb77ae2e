"""Building configurations and photos around the toy plugins."""

import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image

from toys.toy_plugins import paint
from twostep import Pipeline

CLASSES = """
nc: 4
names: [Car, Person, Taxi, Van]
merged_names: [CarTaxi, Person]
mapping: {CarTaxi: 0, Person: 1}
"""
VEHICLES = """
0:
  plugin: table
  options: {rows: [[0.9, 0.06, 0.04], [0.2, 0.7, 0.1], [0.3, 0.3, 0.4]], labels: [Car, Taxi, Van]}
"""
FLAGS = ("--weights", "toy.blobs", "--two-step")


def configure(models=VEHICLES, classes=CLASSES, detector=("Car/Taxi", "Person")):
    """Write a detector and a second stage into the working folder."""
    Path("toy.blobs").write_text("\n".join(detector), encoding="utf-8")
    Path("classes.yml").write_text(classes, encoding="utf-8")
    Path("models.yml").write_text(models, encoding="utf-8")


def load(models=VEHICLES, classes=CLASSES, detector=("Car/Taxi", "Person"), **settings):
    configure(models, classes, detector)
    return Pipeline.load("toy.blobs", ".", **settings)


def in_a_row(*objects):
    """A picture of `(class id, confidence, table row)` objects, 20 pixels square, left to right."""
    boxes = [((30 * place + 5, 20, 30 * place + 25, 40), *rest) for place, rest in enumerate(objects)]
    return paint(boxes, (30 * len(objects) + 30, 60))


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def left_to_right(detections):
    rows = detections[detections.xyxy[:, 0].argsort()]
    return [
        (name, round(score, 3)) for name, score in zip(rows.class_name, rows.confidence.tolist(), strict=True)
    ]


def spawn(*arguments):
    """Start the command as a process, which heeds Ctrl-C even if the tests run in the background."""
    command = [sys.executable, "-m", "twostep", *map(str, arguments)]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != "summary.json")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def line_count(path):
    return Path(path).read_bytes().count(b"\n") if Path(path).exists() else 0


def wait_until(condition, process=None, patience=180):
    """Also returns if the process ends."""
    deadline = time.monotonic() + patience
    while not condition() and (process is None or process.poll() is None):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
