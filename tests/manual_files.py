"""Tiny stand-ins for the files that the manual's examples name."""

import shutil
from pathlib import Path

import cv2
import numpy as np

from darknet_models import Cfg
from made_datasets import make_dataset, photo, put
from support import ROOT, succeed

NAMES = ["Car", "Taxi", "Traffic sign", "Backpack", "Handbag"]
GROUPS = "Car/Taxi: [Car, Taxi]\nBag: [Backpack, Handbag]\n"
BOX = "0.4 0.4 0.7 0.7"  # so near an anchor that a detector finds it without learning anything


def write_datasets():
    counts = {"train": 10, "val": 5, "test": 5}
    labels = {
        f"{split}/{split}{n}_frame.jpg": f"{n % 5} {BOX}" for split in counts for n in range(counts[split])
    }
    make_dataset(labels, NAMES, "dataset")
    put("data.yaml", "path: dataset\n" + Path("dataset/data.yaml").read_text())
    for name in ("groups.yml", "signs.yml"):
        put(name, GROUPS)
    shutil.copytree("dataset", "data")
    shutil.copytree("dataset/images/val", "photos")
    shutil.copytree("dataset/labels/val", "labels")
    succeed("data", "crop", "dataset", "--size", 32, "--out", "cut")
    for form in ("voc", "coco"):
        succeed("data", "convert", "dataset", "--to", form, "--out", form)
    shutil.copy(next(Path("coco").rglob("*val*.json")), "instances_val.json")

    rows = (f"{n},/m/{n},0.2,0.8,0.2,0.8\n" for n in range(3))
    put("open-images/bbox.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\n" + "".join(rows))
    put("open-images/class-descriptions.csv", "".join(f"/m/{n},{NAMES[n]}\n" for n in range(3)))
    for name in ("photo", "a", "open-images/0", "open-images/1", "open-images/2"):
        photo(f"{name}.jpg")
    video = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, (64, 48))
    for _ in range(3):
        video.write(cv2.imread("a.jpg"))
    video.release()


def write_detector(stem, names):
    """Three random convolutions."""
    cfg = Cfg(width=32, height=32)
    for _ in range(3):
        cfg.conv(8, 3, stride=2)
    cfg.yolo("1,2", classes=len(names))
    cfg.save(stem)
    put(f"{stem}.names", "\n".join(names))


def write_models(run):
    """`run` carries out a command line as if it were in the manual."""
    write_detector("flat", NAMES)
    write_detector("coco", ["dog", "cat", "bird", "car", "truck", "boat"])
    run("twostep train-detector dataset --weights flat.weights --out runs/flat")
    run("twostep train-classifier cut --out runs/shared")
    run("twostep fit dataset --out model")
    for folder in ("cfg/second_stage", "runs/merged"):
        shutil.copytree("model", folder, ignore=shutil.ignore_patterns("work"))
    shutil.copytree(ROOT / "cfg/imagenet", "cfg/imagenet")
    shutil.copy("model/predictions.json", ".")
    shutil.copy("model/classes.txt", ".")
    put("labels/classes.txt", "\n".join(NAMES))
    succeed("export", "flat.weights", "--out", "yolo11n.onnx")
    write_tflite("birds.tflite")


def write_tflite(path):
    """A classifier from another tool, which sees a crop's mean colour."""
    import tensorflow as tf

    network = tf.function(lambda images: tf.nn.softmax(tf.reduce_mean(images, (1, 2))))
    concrete = network.get_concrete_function(np.zeros((1, 8, 8, 3), np.float32))
    put(path, tf.lite.TFLiteConverter.from_concrete_functions([concrete], network).convert())
