"""Time a darknet model from JPEG file to final boxes, in twostep and in OpenCV 4's dnn module.

    python benchmarks/darknet.py MODEL.weights PHOTOS --opencv ORACLES/older/bin/python

OpenCV 5 no longer reads darknet files, so the other side runs in the environment that `.ci/oracles`
builds. Both use every core, confidence 0.25 and per-class NMS at 0.45. They take turns, and each
one's median round counts. Loading the model is not timed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

CONFIDENCE, IOU = 0.25, 0.45


def timed(detect_all):
    wall, cpu = time.perf_counter(), time.process_time()
    boxes = detect_all()
    return time.perf_counter() - wall, time.process_time() - cpu, boxes


def serve_opencv(cfg, weights, size, photos):
    """Run a round for each line on standard input."""
    import cv2
    import numpy as np

    network = cv2.dnn.readNetFromDarknet(cfg, weights)
    outputs = network.getUnconnectedOutLayersNames()

    def detect(path):
        image = cv2.imread(path)
        network.setInput(cv2.dnn.blobFromImage(image, 1 / 255, size, swapRB=True))
        rows = np.concatenate(network.forward(outputs))
        rows = rows[rows[:, 4] > CONFIDENCE]
        boxes = rows[:, :4] * (image.shape[1::-1] * 2)
        boxes[:, :2] -= boxes[:, 2:] / 2
        scores = rows[:, 5:]
        return cv2.dnn.NMSBoxesBatched(boxes, scores.max(axis=1), scores.argmax(axis=1), CONFIDENCE, IOU)

    detect(photos[0])
    for _ in sys.stdin:
        print(json.dumps(timed(lambda: sum(len(detect(path)) for path in photos))), flush=True)


def compare(args):
    from twostep import Pipeline
    from twostep.base.image_names import find_images
    from twostep.cli.terminal import show_table
    from twostep.networks.darknet import find_cfg
    from twostep.networks.darknet_cfg import read_cfg

    photos, cfg = list(map(str, find_images(args.photos))), find_cfg(args.weights)
    pipeline = Pipeline.load(
        args.weights, False, conf_thres=CONFIDENCE, iou_thres=IOU, precision=args.precision
    )
    pipeline(photos[0]), list(pipeline.stream(photos[:4]))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([args.opencv, __file__, "--serve"], **pipes) as opencv:
        print(json.dumps([str(cfg), str(args.weights), read_cfg(cfg).input_size, photos]), file=opencv.stdin)

        def ask_opencv():
            print(file=opencv.stdin)
            return json.loads(opencv.stdout.readline())

        sides = {
            "OpenCV dnn": ask_opencv,
            "twostep, a photo at a time": lambda: timed(lambda: sum(len(pipeline(path)) for path in photos)),
            "twostep, streamed": lambda: timed(
                lambda: sum(len(result.detections) for result in pipeline.stream(photos))
            ),
        }
        rounds = [[side() for side in sides.values()] for _ in range(args.rounds)]

    medians = [list(map(statistics.median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)]
    rows = [
        (
            name,
            *(f"{1000 * spent / len(photos):.1f}" for spent in (wall, cpu)),
            boxes,
            f"{medians[0][0] / wall:.2f}×",
        )
        for name, (wall, cpu, boxes) in zip(sides, medians, strict=True)
    ]
    show_table(["", "ms a photo", "CPU ms", "Boxes", "Speed"], rows)
    print(f"\n{len(photos)} photos; {pipeline.describe(len(photos))}")


if __name__ == "__main__" and sys.argv[1:] == ["--serve"]:
    serve_opencv(*json.loads(sys.stdin.readline()))
elif __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("weights", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--opencv", required=True, metavar="PYTHON", help="a Python that has OpenCV 4")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    compare(parser.parse_args())
