"""Shared by the scripts that make torch models: a picture, and random weights that carry it to the output."""

import functools

import cv2
import numpy as np
import torch
from torch import nn

NAMES = ["ant", "bee", "cat"]
ANCHORS = [[7, 9, 14, 11, 12, 22], [25, 31, 44, 29, 33, 58], [70, 61, 88, 97, 120, 110]]

torch.manual_seed(0)
torch.set_grad_enabled(False)
# These packages were written for the tracing exporter, which is no longer torch's default.
torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)

PICTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8), (128, 96))
IMAGES = torch.from_numpy(PICTURE).permute(2, 0, 1)[None] / 255
np.save("picture.npy", PICTURE)


def randomise(model):
    """Leave no batch norm, bias or implicit vector at a value that would hide a mistake in reading it."""
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0, 0.3)
        elif name.endswith("implicit") or parameter.ndim == 1:
            parameter.uniform_(0.5, 1.2)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    model.train()(torch.cat([IMAGES, IMAGES.flip(3), 1 - IMAGES]))
    return model.eval().half().float()  # so that storing it in half precision changes nothing


def refit_anchors(head):
    """As training does: in the head's buffers, and not in the layer list."""
    head.anchors *= 1.25
    if isinstance(head.anchor_grid, torch.Tensor):
        head.anchor_grid *= 1.25


def record(name, model):
    """Save the model's own decoded rows for the picture."""
    np.save(f"{name}.npy", model(IMAGES)[0][0].numpy())
