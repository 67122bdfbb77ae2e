"""The pipelines that twostep is timed against. This runs in the environment that `.ci/oracles` builds.

It reads a job as one line of JSON and says when it is ready. It then answers each further line, the name of
a pipeline, with the seconds that one pass over the photos took.
"""

import json
import os
import sys
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter


def square_crops(image, boxes):
    for x1, y1, x2, y2 in boxes:
        x, y, half = (x1 + x2) / 2, (y1 + y2) / 2, max(x2 - x1, y2 - y1, 2) / 2
        yield image[max(int(y - half), 0) : int(y + half), max(int(x - half), 0) : int(x + half)]


def ultralytics_pair(job, runtime):
    """YOLO26n, then YOLO26n-cls on a photo's crops as one batch. Random weights."""
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    torch.manual_seed(0)

    def build(name, size, data, **export):
        if runtime == "torch":
            return YOLO(f"{name}.yaml")
        is_int8 = runtime == "openvino int8"
        if not (folder := Path(f"{name}{'_int8' * is_int8}_openvino_model")).exists():
            calibration = {"int8": True, "data": data} if is_int8 else {}
            YOLO(f"{name}.yaml").export(format="openvino", imgsz=size, **calibration, **export)
        return YOLO(folder, task="classify" if name.endswith("cls") else "detect")

    detector = build("yolo26n", job["size"], job["calibration"])
    classifier = build("yolo26n-cls", job["crop_size"], job["crop_calibration"], dynamic=True)

    def run(path):
        image = cv2.imread(path)
        detector.predict(image, imgsz=job["size"], verbose=False)
        if crops := list(square_crops(image, job["boxes"][path])):
            classifier.predict(crops, imgsz=job["crop_size"], verbose=False)

    return run


def efficientnet_b1():
    """In float16 TFLite, with random weights."""
    if not (path := Path("b1.tflite")).exists():
        import tensorflow as tf

        converter = tf.lite.TFLiteConverter.from_keras_model(
            tf.keras.applications.EfficientNetB1(weights=None, classes=5)
        )
        converter.optimizations, converter.target_spec.supported_types = (
            [tf.lite.Optimize.DEFAULT],
            [tf.float16],
        )
        path.write_bytes(converter.convert())
    return str(path)


def fork_recipe(job):
    """YOLOv7-tiny in eager fp32 torch; then each crop through a filter and a classifier, on one thread."""
    import yolov7

    sys.path.append(str(Path(yolov7.__file__).parent))  # checkpoints name its modules from there
    from yolov7.utils.datasets import letterbox
    from yolov7.utils.general import non_max_suppression

    model = torch.load(job["checkpoint"], weights_only=False)["model"].float().fuse().eval()
    classifiers = [Interpreter(path, num_threads=1) for path in job["tflite"] or [efficientnet_b1()] * 2]
    for classifier in classifiers:
        classifier.allocate_tensors()

    @torch.no_grad()
    def run(path):
        image = cv2.imread(path)[..., ::-1]
        pixels = torch.from_numpy(letterbox(image, job["size"])[0].transpose(2, 0, 1).copy())
        non_max_suppression(model(pixels[None].float() / 255)[0], 0.25, 0.45)
        for crop in square_crops(image, job["boxes"][path]):
            for classifier in classifiers:
                [taken] = classifier.get_input_details()
                classifier.set_tensor(
                    taken["index"], cv2.resize(crop, taken["shape"][1:3])[None].astype(np.float32)
                )
                classifier.invoke()

    return run


def serve():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the libraries' chatter must not mix with the answers
    job = json.loads(sys.stdin.readline())

    @cache
    def pipeline(name):
        return (
            fork_recipe(job) if name == "fork" else ultralytics_pair(job, name.removeprefix("ultralytics "))
        )

    print("ready", file=answers)
    for name in sys.stdin:
        run = pipeline(name.strip())
        for path in list(job["boxes"])[:4]:
            run(path)
        start = time.perf_counter()
        for path in job["boxes"]:
            run(path)
        print(time.perf_counter() - start, file=answers)


if __name__ == "__main__":
    serve()
