import csv
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

import twostep_datasets
from made_datasets import BOX, files_in, make_dataset, put, rows_in, yaml_in
from support import REFERENCE, ROAD_SIGNS, SHARED, needs_shared, refusal, succeed, twostep
from twostep import Pipeline
from twostep.base.boxes import intersection, iou
from twostep.base.crops import CropStyle, crop_windows
from twostep.base.dataset import Dataset

CHESS = SHARED / "data/chess"


def manifest(folder="out"):
    with Path(folder, "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def corners(rows):
    return np.array([[row[key] for key in ("x1", "y1", "x2", "y2")] for row in rows], np.float32)


def pixels(row):
    return np.asarray(Image.open(Path("out", row["file"])))


@needs_shared
def test_chess_gives_one_file_per_box():
    succeed("data", "crop", CHESS, "--size", 16, "--out", "out")
    names = yaml_in(CHESS / "data.yaml")["names"]
    expected = [
        (file.removesuffix(".txt"), str(place), names[int(row[0])])
        for file, rows in rows_in(CHESS).items()
        for place, row in enumerate(rows)
    ]
    rows = manifest()
    assert sorted(
        (f"{row['split']}/{Path(row['image']).stem}", row["box"], row["class"]) for row in rows
    ) == sorted(expected)
    assert set(files_in("out", "*.png")) == {row["file"] for row in rows}
    assert len(files_in("out", "*.png")) == 2861


@needs_shared
@pytest.mark.parametrize("mode", ["square", "pad"])
def test_a_saved_crop_is_what_a_plugin_receives(mode, monkeypatch):
    received = []

    class Recorder:
        labels = names = tuple(yaml_in(CHESS / "data.yaml")["names"])

        def predict(self, crops):
            received.extend(crops.copy())
            return np.full((len(crops), 12), 1 / 12)

        def detect(self, frame, threshold):
            return labels.in_pixels(640, 428), np.full((len(labels), 1), 0.9)

    sample, labels = max(Dataset.load(CHESS).labelled("val"), key=lambda pair: len(pair[1]))
    put("one/classes.txt", "\n".join(Recorder.names))
    put("one/a.jpg", sample.image.read_bytes())
    put("one/a.txt", sample.label.read_bytes())
    succeed("data", "crop", "one", "--size", 40, 56, "--mode", mode, "--margin", 0.1, "--out", "out")
    succeed("data", "merge", "one", "--all", "--out", "stage")
    put(
        "stage/models.yml",
        f"0: {{plugin: recorder, input_size: [40, 56], crop: {{mode: {mode}, margin: 0.1}}}}",
    )
    detector = Recorder()
    detector.names = ["object"]
    monkeypatch.setattr(
        "twostep.registry.Registry.factory",
        lambda _, name: Recorder if name == "recorder" else lambda: detector,
    )
    pipeline = Pipeline.load("one/a.txt", "stage", detector="labels", iou_thres=1)
    received.clear()  # loading tries the plugin out
    pipeline(sample.image)
    assert len(received) == len(labels) == 19
    assert sorted(crop.tobytes() for crop in received) == sorted(pixels(row).tobytes() for row in manifest())


def test_awkward_names_and_boxes_each_get_their_file():
    names = ["Car/Taxi", "=SUM(1)", "..", "unused"]
    text = f"0 {BOX}\n0 {BOX}\n1 1 1 0.1 0.1\n2 0.5 0.5 0 0\n"
    images = [
        "train/a/1.jpg",
        "train/b/1.jpg",
        "train/b/1.png",
        "train/@표지 [1].jpg",
        f"val/{'x' * 240}.jpg",
    ]
    make_dataset(dict.fromkeys(images, text), names)
    succeed("data", "crop", "data", "--out", "out")
    assert len(files_in("out", "*.png")) == len(manifest()) == 20
    assert {unquote(folder.name) for folder in Path("out/train").iterdir()} == set(names[:3])
    assert not any(cell.startswith(("=", "@")) for row in manifest() for cell in row.values())
    assert yaml_in("out/crops.yml") == {
        "format": 1,
        "labels": names,
        "input_size": [96, 96],
        "crop": {"mode": "square", "margin": 0.0},
        "mirrored": False,
    }


@needs_shared
def test_crops_are_upright_whatever_the_exif_orientation():
    put("data/classes.txt", "rock")
    for path in (SHARED / "data/exif").glob("*.jpg"):
        put(f"data/{path.name}", path.read_bytes())
        put(f"data/{path.stem}.txt", "0 0.15 0.7 0.2 0.3")
    twostep_datasets.crop("data", "out", size=(16, 16))
    crops = np.array([pixels(row) for row in manifest()], float)
    assert len(crops) == 9
    assert abs(crops - crops[0]).mean(axis=(1, 2, 3)).max() < 4


def test_only_train_is_augmented_and_the_seed_fixes_the_result():
    text = f"0 {BOX}\n" * 4 + f"1 {BOX}\n2 {BOX}\n"
    make_dataset({"train/a.jpg": text, "val/a.jpg": text})
    options = "--classes", "Car,Taxi", "--copies", 1, "--factor", "Taxi=3", "--flip"
    for out, seed in ("out", 1), ("same", 1), ("other", 2):
        succeed("data", "crop", "data", *options, "--seed", seed, "--out", out)
    rows = manifest()
    counts = Counter(f"{row['split']} {row['class']}" for row in rows)
    assert counts == {"train Car": 16, "train Taxi": 12, "val Car": 4, "val Taxi": 1}
    assert (pixels(rows[0])[:, ::-1] == pixels(rows[1])).all()
    assert files_in("out") == files_in("same") != files_in("other")
    balanced = twostep_datasets.crop("data", "balanced", factors="balance")
    assert balanced.counts["train"] == {"Car": 4, "Taxi": 4, "Van": 4}


def test_background_crops_touch_no_object_of_any_class():
    make_dataset(
        {f"train/{n}.jpg": "0 0.2 0.2 0.1 0.2\n1 0.6 0.6 0.2 0.3" for n in range(10)}, size=(200, 200)
    )
    succeed("data", "crop", "data", "--classes", "Car", "--background", 5, "--margin", 0.2, "--out", "out")
    patches = corners([row for row in manifest() if row["class"] == "background"])
    assert len(patches) == 50
    assert {tuple(size) for size in (patches[:, 2:] - patches[:, :2]).round()} == {(20, 40), (40, 60)}
    windows = crop_windows(patches, 200, 200, CropStyle(margin=0.2))
    assert not intersection(windows, np.array([[30, 20, 50, 60], [100, 90, 140, 150]])).any()


@needs_shared
@pytest.mark.parametrize("weights", ["merged.pt", "flat.pt"])
def test_mined_boxes_take_the_true_class_or_are_background(weights):
    dataset = Dataset.load(ROAD_SIGNS)
    truths = {sample.name: (sample, labels) for sample, labels in dataset.labelled("val")[::6]}
    put("some/val.txt", "\n".join(str(sample.image) for sample, _ in truths.values()))
    put("some/data.yaml", f"val: val.txt\nnames: {list(dataset.names)}")
    succeed("data", "crop", "some", "--weights", REFERENCE / weights, "--img", 224, "--out", "out")
    for row in manifest():
        labels = truths[row["image"]][1]
        [overlaps] = iou(corners([row]), labels.in_pixels(320, 320))
        true_class = dataset.names[labels.class_id[overlaps.argmax()]]
        assert row["class"] == (true_class if overlaps.max() >= 0.5 else "background")
    assert sum(row["class"] != "background" for row in manifest()) >= 0.9 * len(truths)
    assert yaml_in("out/crops.yml")["labels"] == [*dataset.names, "background"]


def test_a_broken_image_is_named_and_the_rest_are_cropped():
    make_dataset({"train/a.jpg": f"0 {BOX}", "train/b.jpg": f"0 {BOX}"})
    put("data/images/train/a.jpg", "")
    outcome = twostep("data", "crop", "data", "--out", "out")
    assert outcome.status == 1
    assert "a.jpg: the file is empty" in outcome.err
    assert [row["image"] for row in manifest()] == ["b.jpg"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--size 0", "size must be"),
        ("--size 100000", "size must be"),
        ("--margin -1", "margin"),
        ("--factor Car=0.5", "factor of 'Car'"),
        ("--classes Van", "no boxes"),
        ("--splits test", "no 'test' split"),
        ("--background", "a class is named 'background'"),
    ],
)
def test_bad_options_are_refused(options, cause):
    make_dataset({"train/a.jpg": f"0 {BOX}"}, ["Car", "background", "Van"])
    assert cause in refusal("data", "crop", "data", *options.split(), "--out", "out")
    assert not Path("out").exists()
