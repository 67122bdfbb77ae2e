"""Checkpoints and ONNX exports of narrow YOLOv7 networks, with that package's own outputs."""

from copy import deepcopy

import numpy as np
import torch
from random_models import ANCHORS, IMAGES, NAMES, randomise, record, refit_anchors
from yolov7.models.experimental import End2End
from yolov7.models.yolo import Model
from yolov7.utils.general import non_max_suppression


def layer_list(head, activation, full_size):
    """Three levels of the tiny or the full network's kinds of stage, and a path back up."""
    rows = []

    def add(source, block, *arguments):
        rows.append([source, 1, block, list(arguments)])
        return len(rows) - 1

    def conv(source, channels, kernel=1, step=1):
        return add(source, "Conv", channels, kernel, step, *(["None", 1, activation] if activation else []))

    def stage(channels):
        (
            conv(-1, channels // 2),
            conv(-2, channels // 2),
            conv(-1, channels // 2, 3),
            conv(-1, channels // 2, 3),
        )
        add([-1, -2, -3, -4], "Concat", 1)
        return conv(-1, channels)

    def halve(channels):
        add(-1, "MP")
        if full_size:
            conv(-1, channels), conv(-3, channels), conv(-1, channels, 3, 2), add([-1, -3], "Concat", 1)

    conv(-1, 32, 3, 2), conv(-1, 64, 3, 2)
    levels = []
    for channels in (64, 96, 128):
        halve(channels // 2)
        levels.append(stage(channels))
    if full_size:
        levels[2] = add(-1, "SPPCSPC", 128)
    else:
        add(-1, "SP", 5), add(-2, "SP", 9), add(-3, "SP", 13), add([-1, -2, -3, -4], "Concat", 1)
        levels[2] = conv(-1, 128)
    add(-1, "nn.Upsample", "None", 2, "nearest"), add([-1, levels[1]], "Concat", 1)
    levels[1] = stage(96)
    # With as many channels out as in, the last RepConv also has an identity branch.
    ends = [add(level, "RepConv", 128, 3, 1) if full_size else conv(level, 128, 3) for level in levels]
    add(ends, head, "nc", "anchors")
    sizes = {"nc": len(NAMES), "depth_multiple": 1.0, "width_multiple": 0.25, "anchors": ANCHORS}
    return sizes | {"backbone": rows[:5], "head": rows[5:]}


def build(head, activation=None, full_size=False):
    with torch.enable_grad():
        model = Model(layer_list(head, activation, full_size))
    model.names = NAMES
    refit_anchors(model.model[-1])
    return randomise(model)


def save(name, model):
    record(name, model)
    torch.save({"epoch": -1, "model": model, "ema": None, "optimizer": None}, f"{name}.pt")


def export(name, model, batch=1):
    images = IMAGES.repeat(batch, 1, 1, 1)
    torch.onnx.export(model, images, f"{name}.onnx", opset_version=12, output_names=["output"])


leaky = build("IDetect", "nn.LeakyReLU(0.1)")
record("stripped_half", leaky)
torch.save({"epoch": -1, "model": deepcopy(leaky).half(), "ema": None}, "stripped_half.pt")
save("silu_detect", build("Detect"))
save("fused", deepcopy(leaky).fuse())

full = build("IDetect", full_size=True)
save("full_size", full)
save("full_size_fused", deepcopy(full).fuse())

unaveraged = build("IDetect", "nn.LeakyReLU(0.1)")
optimiser = torch.optim.SGD(unaveraged.parameters(), lr=0.1, momentum=0.9)
for parameter in unaveraged.parameters():
    parameter.grad = torch.ones_like(parameter)
optimiser.step()
progress = {"epoch": 3, "best_fitness": np.array([0.5]), "optimizer": optimiser.state_dict(), "updates": 9}
record("mid_training", leaky)
torch.save(progress | {"model": unaveraged.half(), "ema": deepcopy(leaky).half()}, "mid_training.pt")

# The switches that the package's export script sets for its flags.
model = deepcopy(leaky).fuse()
head = model.model[-1]
head.concat = True
export("grid", model)
export("grid_batch", model, batch=2)
np.save("suppressed.npy", non_max_suppression(model(IMAGES), 0.42, 0.45)[0].numpy())
export("end2end", End2End(deepcopy(model), 300, 0.45, 0.42, 640, None, len(NAMES)))
head.concat, head.export = False, True
export("raw", model)
