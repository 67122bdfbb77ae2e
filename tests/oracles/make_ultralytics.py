"""Ultralytics' own ONNX exports of narrow networks, and what it predicts with those networks."""

from pathlib import Path

import numpy as np
import torch
import yaml
from random_models import NAMES, PICTURE, randomise
from ultralytics import YOLO, settings

settings.update(sync=False)

BACKBONE = [[-1, 1, "Conv", [channels, 3, 2]] for channels in (8, 16, 16, 32, 32)]
# Twice the input's width and of another shape, so that it is scaled and padded.
PHOTO = np.repeat(np.repeat(PICTURE[:64], 2, axis=0), 2, axis=1)
np.save("photo.npy", PHOTO)


def build(name, stage, head, **sizes):
    layers = {"backbone": [*BACKBONE, [-1, 1, stage, [32]]], "head": [head]}
    Path(f"{name}.yaml").write_text(yaml.safe_dump({"nc": len(NAMES)} | sizes | layers))
    model = YOLO(f"{name}.yaml")
    randomise(model.model).names = dict(enumerate(NAMES))
    for name_within, parameter in model.model.named_parameters():
        if "one2one_cv2" in name_within and name_within.endswith("2.bias"):
            parameter += 3  # distances to a box's sides, which must be positive
    torch.save({"model": model.model, "train_args": {}}, f"{name}.pt")
    return f"{name}.pt"


def export(name, checkpoint, **options):
    Path(YOLO(checkpoint).export(format="onnx", simplify=False, **options)).rename(f"{name}.onnx")


def export_detector(name, checkpoint, **options):
    export(name, checkpoint, imgsz=(96, 128), **options)
    one_to_one = {"nms": False} if options.get("nms") is False else {}
    [result] = YOLO(checkpoint).predict(
        PHOTO[..., ::-1],
        imgsz=(96, 128),
        conf=0.6,
        iou=0.45,
        rect=options.get("dynamic", False),
        **one_to_one,
    )
    np.save(f"{name}.npy", result.boxes.data.numpy())


detect = [[2, 3, 5], 1, "Detect", ["nc"]]
export_detector("v8", v8 := build("eight", "C2f", detect))
export_detector("v8_with_nms", v8, nms=True, conf=0.25, iou=0.45)
export_detector("v11_dynamic", build("eleven", "C3k2", detect), dynamic=True)
export_detector("v26", build("twenty-six", "C3k2", detect, end2end=True, reg_max=1), nms=False)
export_detector("segment", build("masks", "C2f", [[2, 3, 5], 1, "Segment", ["nc", 8, 16]]))
export("obb", build("turned", "C2f", [[2, 3, 5], 1, "OBB", ["nc", 1]]), imgsz=64)

classifier = build("kinds", "C2f", [-1, 1, "Classify", ["nc"]])
export("classifier", classifier, imgsz=64)
crops = np.stack([PICTURE[:64, left : left + 64] for left in (0, 30, 60)])
answers = [result.probs.data for result in YOLO(classifier).predict(list(crops[..., ::-1]), imgsz=64)]
np.savez("classifier.npz", crops=crops, answers=torch.stack(answers))
