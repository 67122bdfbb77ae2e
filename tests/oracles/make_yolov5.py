"""Checkpoints of narrow YOLOv5 networks, and from release 7 its ONNX exports, with its own outputs."""

from copy import deepcopy
from pathlib import Path

import torch
import yaml
import yolov5
from random_models import ANCHORS, IMAGES, NAMES, randomise, record, refit_anchors
from torch import nn
from yolov5.models.yolo import Model


def build(stem, stage, pyramid, depth, names=NAMES):
    backbone = [
        [-1, 1, *stem],
        [-1, 1, "Conv", [64, 3, 2]],
        [-1, 2, "Bottleneck", [64]],
        [-1, 1, "Conv", [96, 3, 2]],
        [-1, 6, stage, [96]],
        [-1, 1, "Conv", [128, 3, 2]],
        [-1, 3, stage, [128]],
        [-1, 1, "Conv", [160, 3, 2]],
        [-1, 1, *pyramid],
    ]
    head = [
        [-1, 1, "nn.Upsample", ["None", 2, "nearest"]],
        [[-1, 6], 1, "Concat", [1]],
        [-1, 3, stage, [128, False]],
        [[4, 11, 8], 1, "Detect", ["nc", "anchors"]],
    ]
    sizes = {"nc": len(names), "depth_multiple": depth, "width_multiple": 0.375, "anchors": ANCHORS}
    Path("layers.yaml").write_text(yaml.safe_dump(sizes | {"backbone": backbone, "head": head}))
    with torch.enable_grad():
        model = Model("layers.yaml")
    model.names = names
    refit_anchors(model.model[-1])
    return model


def save(name, model, **settings):
    record(name, model)
    torch.save({"epoch": -1, "model": model, "ema": None}, f"{name}.pt", **settings)


if yolov5.__version__.startswith("5."):
    focus, pyramid = ("Focus", [32, 3]), ("SPP", [160, [5, 9, 13]])
    save("release_5", randomise(build(focus, "C3", pyramid, 0.33)))

    early = build(focus, "BottleneckCSP", pyramid, 0.67)
    for module in early.modules():
        if isinstance(getattr(module, "act", None), nn.SiLU):
            module.act = nn.Hardswish()
    save("release_3", randomise(early), _use_new_zipfile_serialization=False)
else:
    from yolov5.export import export_onnx

    parts = ("Conv", [32, 6, 2, 2]), "C3", ("SPPF", [160, 5])
    model = randomise(build(*parts, 0.33, dict(enumerate(NAMES))))
    save("release_7", model)
    save("release_7_deep_fused", randomise(build(*parts, 1.33)).fuse())
    save("one_class", one_class := randomise(build(*parts, 0.33, NAMES[:1])))

    for name, exported, dynamic in (
        ("fixed", model, False),
        ("dynamic", model, True),
        ("one_class", one_class, False),
    ):
        exported = deepcopy(exported).fuse()
        exported.model[-1].export, exported.model[-1].dynamic, exported.model[-1].inplace = (
            True,
            dynamic,
            False,
        )
        export_onnx(exported, IMAGES, Path(name), 12, dynamic, False)
