"""Time twostep beside its peers, in turns, from JPEG file to final boxes.

    python benchmarks/peers.py ROAD_SIGNS REFERENCE --work DIR [--workload mosaics|reference]

ROAD_SIGNS is the dataset, and REFERENCE a folder with the earlier fork's merged.pt, cfg/ and models/.
DIR keeps the peers' environment and models between runs.

mosaics:    the bundled model on 640 px pictures of four photos each, against Ultralytics and the fork's
            recipe with EfficientNet-B1. The peers' classifiers have random weights.
reference:  REFERENCE's own models on the test photos at 224 px, in twostep and by the fork's recipe.

Every peer classifies the boxes that twostep's detector finds, and Ultralytics at twostep's crop size.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from time import perf_counter

from mosaics import write_mosaics

from twostep import Pipeline
from twostep.base.dataset import Dataset
from twostep.base.yamlfile import write_yaml
from twostep.cli.terminal import show_table
from twostep_datasets import crop

HERE = Path(__file__).resolve().parent
ULTRALYTICS = ["ultralytics torch", "ultralytics openvino", "ultralytics openvino int8"]
PEERS_TORCH = "torch==2.14.1"  # Ultralytics exports to OpenVINO with torch.jit.trace, which 2.16 lacks


def peers_python(folder: Path) -> Path:
    python = folder / "current/bin/python"
    if not folder.exists():
        subprocess.run(["bash", HERE.parent / ".ci/oracles", sys.prefix, folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-warn-conflicts", PEERS_TORCH], check=True)
    return python


def prepare(args: argparse.Namespace) -> tuple[list[str], dict, dict]:
    """The photos, how twostep loads its models, and what the peers need to know."""
    dataset, job = Dataset.load(args.dataset), {"checkpoint": str(args.reference / "merged.pt")}
    if args.workload == "reference":
        classifiers = args.reference / "models/imgclassifiers"
        job |= {
            "size": 224,
            "tflite": [str(classifiers / f"{name}.tflite") for name in ("bckg_filter", "red_ring")],
        }
        models = {
            "weights": job["checkpoint"],
            "second_stage": args.reference / "cfg/second_stage",
            "img_size": 224,
        }
        return [str(sample.image) for sample in dataset.samples("test")], models, job
    mosaics = write_mosaics(dataset, "test", 2, args.work / "mosaics", ".jpg")
    calibration = {
        "path": str(mosaics.root),
        "train": "images/val",
        "val": "images/val",
        "names": list(dataset.names),
    }
    write_yaml(args.work / "calibration.yaml", calibration)
    if not (args.work / "crops").exists():
        crop(dataset, args.work / "crops", splits=["train", "val"])
    job |= {
        "size": 640,
        "tflite": None,
        "calibration": "calibration.yaml",
        "crop_calibration": str(args.work / "crops"),
    }
    return (
        [str(sample.image) for sample in mosaics.samples("val")],
        {"weights": args.weights, "second_stage": True, "img_size": 640},
        job,
    )


def seconds(work, photos: list[str]) -> float:
    list(work(photos[:4]))  # as the peers do: the other pipelines' turns have left this one cold
    start = perf_counter()
    for _ in work(photos):
        pass
    return perf_counter() - start


def compare(args: argparse.Namespace) -> None:
    args.work.mkdir(parents=True, exist_ok=True)
    photos, models, job = prepare(args)
    photos = photos[:: max(len(photos) // args.photos, 1)][: args.photos]
    both, alone = Pipeline.load(**models), Pipeline.load(**models | {"second_stage": False})
    job["boxes"] = {result.image: result.detections.xyxy.tolist() for result in alone.stream(photos)}
    job["crop_size"] = both.second_stage.steps[0].view.size[0]
    ours = {
        "twostep, streamed": both.stream,
        "twostep, detector alone": alone.stream,
        "twostep, a photo at a time": partial(map, both),
    }
    peers = args.peers or ["fork", *(ULTRALYTICS if args.workload == "mosaics" else [])]

    offline = os.environ | {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(args.work),
    }
    command = [peers_python(args.work / "oracles"), HERE / "peer_pipelines.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        (args.work / "peers.log").open("w") as log,
        subprocess.Popen(command, cwd=args.work, env=offline, stderr=log, **pipes) as server,
    ):

        def ask(request: str) -> str:
            print(request, file=server.stdin)
            return server.stdout.readline() or sys.exit(f"a peer failed; see {log.name}")

        ask(json.dumps(job))  # wait: the peers' imports would take a core from the first turn
        rounds = [
            [*(seconds(work, photos) for work in ours.values()), *(float(ask(name)) for name in peers)]
            for _ in range(args.rounds)
        ]

    medians = [1000 * statistics.median(times) / len(photos) for times in zip(*rounds, strict=True)]
    rows = [
        (name, f"{ms:.1f}", f"{ms / medians[0]:.2f}")
        for name, ms in zip([*ours, *peers], medians, strict=True)
    ]
    show_table(["", "ms a photo", "Against streamed"], rows)
    boxes = statistics.mean(map(len, job["boxes"].values()))
    print(f"\n{len(photos)} photos, {boxes:.1f} crops each at {job['crop_size']} px; {both.describe(2)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset")
    parser.add_argument("reference", type=lambda text: Path(text).resolve())
    parser.add_argument("--work", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--workload", choices=["mosaics", "reference"], default="mosaics")
    parser.add_argument("--weights", help="a folder written by fit, in place of the bundled model")
    parser.add_argument("--peers", nargs="+", choices=["fork", *ULTRALYTICS])
    parser.add_argument("--photos", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    compare(parser.parse_args())
