"""Put `detect` through what long jobs meet: kills, damaged files and many frames.

python benchmarks/long_jobs.py kills|damaged|frames PHOTOS -- --two-step [other flags of detect]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import psutil

from twostep.base.image_names import find_images
from twostep.base.images import read_image
from twostep.base.run_files import RESULTS_FILE


def start(flags: list[str], source: Path, run: Path) -> subprocess.Popen:
    where = ["--source", source, "--project", run.parent, "--name", run.name, "--resume"]
    command = [sys.executable, "-m", "twostep", "detect", *flags, *where]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def lines(run: Path) -> list[bytes]:
    return (run / RESULTS_FILE).read_bytes().splitlines() if (run / RESULTS_FILE).exists() else []


def memory_by_tenth(process: subprocess.Popen) -> list[int]:
    """The most megabytes resident in each tenth of the process's life."""
    samples, watched = [], psutil.Process(process.pid)
    while process.poll() is None:
        samples.append(watched.memory_info().rss >> 20)
        time.sleep(0.2)
    return [max(samples[len(samples) * part // 10 : len(samples) * (part + 1) // 10]) for part in range(10)]


def kills(flags: list[str], photos: Path, scratch: Path) -> None:
    began = time.monotonic()
    start(flags, photos, scratch / "whole").wait()
    total, rng, reached = len(lines(scratch / "whole")), random.Random(0), []
    for goal in sorted(rng.sample(range(total * 9 // 10), 20)):
        process = start(flags, photos, scratch / "killed")
        while len(lines(scratch / "killed")) < goal and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.1))
        if process.poll() is None:
            process.kill()
            reached.append(len(lines(scratch / "killed")))
        process.wait()
    start(flags, photos, scratch / "killed").wait()
    print(
        f"killed {len(reached)} times, at {reached} of {total} records, in {time.monotonic() - began:.0f} s"
    )
    print("results are identical:", lines(scratch / "killed") == lines(scratch / "whole"))


def damaged(flags: list[str], photos: Path, scratch: Path) -> None:
    (folder := scratch / "photos").mkdir()
    for number, photo in enumerate(islice(cycle(find_images(photos)), 5000)):
        content = photo.read_bytes()
        if number % 20 == 0:
            content = [b"", content[: len(content) // 2], os.urandom(500)][number % 3]
        (folder / f"{number:04}.jpg").write_bytes(content)
    memory = memory_by_tenth(process := start(flags, folder, scratch / "run"))
    errors = sum(json.loads(line)["error"] is not None for line in lines(scratch / "run"))
    print(f"exit status {process.returncode}, {len(lines(scratch / 'run'))} records, {errors} errors")
    print(f"megabytes: {memory}")


def frames(flags: list[str], photos: Path, scratch: Path) -> None:
    """A video of 50,000 frames that shows each photo for two seconds."""
    with av.open(video := scratch / "long.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast"})
        stream.codec_context.width = stream.codec_context.height = 160
        for photo in islice(cycle(find_images(photos)), 1000):
            pixels = cv2.resize(read_image(photo), (160, 160))
            for _ in range(50):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    memory = memory_by_tenth(process := start(flags, video, scratch / "run"))
    print(f"exit status {process.returncode}, {len(lines(scratch / 'run'))} records; MB {memory}")


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (kills, damaged, frames)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("photos", type=Path)
    parser.add_argument("flags", nargs="*")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        trials[args.trial](args.flags, args.photos, Path(folder))
