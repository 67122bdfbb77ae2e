"""Small darknet models with random weights, written without twostep's help."""

import struct
from pathlib import Path

import numpy as np


class Cfg:
    """Collects sections, and weights of the right length for each convolution."""

    def __init__(self, **net):
        self.text, self.depths, self.arrays = "", [], []
        self.random = np.random.default_rng(0)
        self._write("net", {"width": 96, "height": 64, "channels": 3} | net)

    def _write(self, kind, values):
        self.text += f"[{kind}]\n" + "".join(f"{key}={value}\n" for key, value in values.items()) + "\n"

    def layer(self, kind, depth=None, **values):
        self._write(kind, values)
        self.depths.append(depth or self.depths[-1])
        return len(self.depths) - 1

    def conv(self, filters, size=1, activation="leaky", norm=True, **values):
        inputs = (self.depths or [3])[-1] // values.get("groups", 1) * size * size
        self.arrays.append(self.random.normal(0, 0.2, filters))
        if norm:
            gain, variance = self.random.uniform(0.6, 1.4, (2, filters))
            self.arrays += [gain, self.random.normal(0, 0.2, filters), variance]
            values["batch_normalize"] = 1
        self.arrays.append(self.random.normal(0, (1.5 / inputs) ** 0.5, filters * inputs))
        values = {"stride": 1} | values
        return self.layer(
            "convolutional", filters, filters=filters, size=size, pad=1, activation=activation, **values
        )

    def route(self, *layers, **values):
        depth = sum(self.depths[layer] for layer in layers) // values.get("groups", 1)
        return self.layer("route", depth, layers=",".join(map(str, layers)), **values)

    def yolo(self, mask, activation="linear", classes=3, **values):
        self.conv(2 * (5 + classes), activation=activation, norm=False)
        self.layer("yolo", mask=mask, anchors="5,8, 11,9, 20,31, 42,27", classes=classes, num=4, **values)

    def save(self, stem, version=(0, 2, 5)):
        header = struct.pack("<3iq" if version[:2] >= (0, 2) else "<4i", *version, 1234)
        Path(f"{stem}.cfg").write_text(self.text)
        Path(f"{stem}.weights").write_bytes(header + np.concatenate(self.arrays).astype("<f4").tobytes())
        return Path(f"{stem}.weights")


def like_v3_tiny(**net):
    cfg = Cfg(**net)
    for filters in (4, 8, 8):
        fine = cfg.conv(filters, 3)
        cfg.layer("maxpool", size=2, stride=2)
    cfg.layer("maxpool", size=2, stride=1)
    coarse = cfg.conv(8, 3)
    cfg.yolo("2,3")
    cfg.route(coarse)
    cfg.layer("upsample", stride=2)
    cfg.route(-1, fine)
    cfg.yolo("0,1")
    return cfg


def like_v4():
    cfg = Cfg()
    cfg.conv(8, 3, "mish", stride=2)
    start = cfg.conv(8, 3, "mish", stride=2)
    cfg.conv(4, 1, "mish")
    cfg.conv(8, 3, "mish", groups=2)
    cfg.layer("shortcut", activation="linear", **{"from": -3})
    cfg.route(-1, start)
    pooled = cfg.conv(8, 3, stride=2)
    for size in (5, 9):
        cfg.route(pooled)
        cfg.layer("maxpool", size=size, stride=1)
    cfg.route(-1, -3, pooled)
    cfg.yolo("1,3", scale_x_y=1.2)
    return cfg


def like_v4_tiny():
    cfg = Cfg()
    cfg.conv(8, 3, stride=2)
    whole = cfg.conv(8, 3, stride=2)
    cfg.route(-1, groups=2, group_id=1)
    cfg.conv(4, 3)
    cfg.route(whole, -1)
    cfg.layer("maxpool", size=2, stride=2)
    cfg.yolo("0,2", scale_x_y=1.05)
    return cfg


def like_one_class():
    cfg = Cfg()
    for filters in (8, 8, 16):
        cfg.conv(filters, 3, stride=2)
    cfg.yolo("1,2", classes=1)
    return cfg


def like_v7_tiny():
    cfg = Cfg()
    for filters in (8, 8, 16):
        cfg.conv(filters, 3, "swish", stride=2)
    cfg.yolo("1,2", "logistic", scale_x_y=2.0, new_coords=1)
    return cfg
