"""Awkward inputs, followed through whole commands."""

import json
import weakref
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from made_datasets import photo, put
from support import read_jsonl, refusal, succeed
from toy_setup import FLAGS, configure, load, save
from toys.toy_plugins import paint
from twostep import Pipeline
from twostep.base.dataset import Dataset
from twostep.networks.cards import DetectorCard, Head
from twostep.training.classifier.folder import CropFolder
from twostep.training.detector.data import Batches
from twostep.training.detector.examples import read_examples

BOX = [10, 20, 40, 44]
TAXI = paint([(BOX, 0, 0.8, 1)], (100, 80))
LABEL = "2 0.25 0.4 0.3 0.3\n"
NAMES = "Car\nPerson\nTaxi\nVan"
# How a camera that writes each EXIF orientation stores the upright picture.
STORED = {
    1: TAXI,
    2: TAXI[:, ::-1],
    3: TAXI[::-1, ::-1],
    4: TAXI[::-1],
    5: TAXI.swapaxes(0, 1),
    6: np.rot90(TAXI),
    7: TAXI[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(TAXI, -1),
}


@pytest.fixture(autouse=True)
def setup(toys):
    configure()


def turned_dataset(root, tags):
    put(f"{root}/classes.txt", NAMES)
    for number, tag in enumerate(tags):
        exif = Image.Exif()
        exif[0x112] = tag
        Image.fromarray(STORED[tag]).save(put(f"{root}/images/val/{number}.png", b""), exif=exif)
        put(f"{root}/labels/val/{number}.txt", LABEL)
    return root


def detected(source):
    succeed("detect", *FLAGS, "--source", source, "--exist-ok")
    return read_jsonl("runs/detect/exp/results.jsonl")


def score(data):
    succeed("test", *FLAGS, "--data", data, "--exist-ok")
    return json.loads(Path("runs/test/exp/metrics.json").read_text())["map50_95"]


def test_every_orientation_is_upright_in_detect_test_and_convert():
    data = turned_dataset("data", STORED)
    found = [(line["width"], line["height"], line["detections"][0]["xyxy"]) for line in detected(data)]
    assert found == [(100, 80, BOX)] * 8
    assert score(data) == pytest.approx(1)
    succeed("data", "convert", data, "--to", "coco", "--out", "coco")
    content = json.loads(Path("coco/annotations/instances_val.json").read_text())
    assert [box["bbox"] for box in content["annotations"]] == [[10, 20, 30, 24]] * 8
    for image in content["images"]:
        np.testing.assert_array_equal(Image.open(f"coco/images/val/{image['file_name']}"), TAXI)


def test_every_orientation_is_upright_in_training():
    card = DetectorCard(names=NAMES.split(), heads=[Head(stride=32, anchors=[(9, 9)])], input_size=(96, 96))
    turned, upright = (
        Batches(read_examples(Dataset.load(turned_dataset(root, tags)), "val"), card, 8, 0)(0, 0)
        for root, tags in (("turned", STORED), ("upright", [1] * 8))
    )
    np.testing.assert_equal(turned, upright)


def test_every_colour_mode_and_format_gives_the_same_box():
    grey = np.where(TAXI[..., 0], 200, 0).astype(np.uint8)
    Path("in").mkdir()
    Image.fromarray(grey.astype(np.uint16) * 257).save("in/deep.png")
    files = {"L": "grey.JPG", "P": "a.png", "LA": "b.png", "RGBA": "c.webp", "CMYK": "d.tiff", "RGB": "e.bmp"}
    for mode, name in files.items():
        Image.fromarray(grey).convert(mode).save(f"in/{name}", lossless=True, quality=100)
    boxes = [box for line in detected("in") for box in line["detections"]]
    assert [(box["xyxy"], box["detector_confidence"]) for box in boxes] == [(BOX, 0.8)] * 7


def test_black_boxes_and_those_under_a_pixel_are_classified_in_order():
    save("a.png", TAXI)
    corners = [[60, 50, 90, 70], [20.2, 30.2, 20.6, 30.5], [99.7, 79.8, 100, 80], BOX]
    saved = [{"xyxy": box, "class_id": 0, "confidence": 0.9 - rank / 10} for rank, box in enumerate(corners)]
    put("saved/results.jsonl", json.dumps({"image": "a.png", "detections": saved}))
    put("saved/classes.txt", "CarTaxi\nPerson")
    [result] = Pipeline.load("saved/results.jsonl", ".", score="detector").stream("a.png")
    np.testing.assert_allclose(result.detections.xyxy, corners, atol=1e-4)
    assert result.detections.class_name.tolist() == ["Car", "Taxi", "Car", "Taxi"]


def test_a_class_folder_that_one_split_lacks_shifts_no_other():
    for name in "train/ant", "train/bee", "train/cat", "val/ant", "val/cat":
        photo(f"crops/{name}/a.png")
    folder = CropFolder.load(Path("crops"))
    labelled = [(crop.path.parent.name, crop.label) for crop in folder.crops("val", folder.labels)]
    assert labelled == [("ant", 0), ("cat", 2)]


def test_labels_edited_between_two_runs_change_the_score():
    data = turned_dataset("data", [1])
    assert score(data) == pytest.approx(1)
    put("data/labels/val/0.txt", LABEL.replace("0.25", "0.75"))
    assert score(data) == 0


def test_markup_in_a_file_name_is_text_in_the_report():
    put("data/classes.txt", NAMES)
    save("data/images/val/<script>alert(1).png", TAXI)
    put("data/labels/val/<script>alert(1).txt", LABEL.replace("2 ", "0 "))
    score("data")
    page = Path("runs/test/exp/report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page


def test_a_long_video_is_never_held_in_memory():
    count, picture = 600, TAXI
    with av.open("a.mkv", "w") as container:
        stream = container.add_stream("libx264rgb", 25, {"crf": "0", "preset": "ultrafast"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *picture.shape[:2], "rgb24"
        for _ in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode(None))
    results = load().stream("a.mkv")
    seen = [weakref.ref(result.pixels) for result in islice(results, count - 1)]
    assert sum(pixels() is not None for pixels in seen) < count / 6
    assert next(results).frame == count - 1


def test_what_a_killed_tool_left_does_not_pass_for_a_dataset():
    data = turned_dataset("data", [1])
    put("out/.partial/data.yaml", "names: [a]")
    assert "not a dataset" in refusal("data", "stats", "out")
    assert "killed" in refusal("data", "merge", data, "--all", "--out", "out")
