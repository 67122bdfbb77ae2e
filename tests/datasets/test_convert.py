"""Real samples of each format, and what the writers make, held to other projects' readers."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import twostep_datasets
from made_datasets import BOX, boxes_in, files_in, make_dataset, photo, yaml_in
from support import SHARED, needs_shared, succeed

FORMATS = SHARED / "data/formats"

# A box of each sample, copied from its file and put as corners in pixels.
KNOWN = {
    "coco": ("train/000000565004.jpg", "bottle", [0, 1.38, 311.97, 164.27]),
    "createml": (
        "train/IMG_0043 2_jpg.rf.c1e7848d52119882bc38460c8de32a05.jpg",
        "person",
        [288.75, 115, 339.25, 237],
    ),
    "cub": (
        "test/001.Black_footed_Albatross/Black_Footed_Albatross_0046_18.jpg",
        "001.Black_footed_Albatross",
        [60, 27, 385, 331],
    ),
    "dataloop": ("train/000000000139.jpg", "chair", [358.98, 218.05, 414.98, 320.88]),
    "open_images": ("train/000002b66c9c498e.jpg", "Person", [0.0125, 0.148438, 0.195312, 0.5875]),
    "tf_csv": ("test/raccoon-105.jpg", "raccoon", [250, 49, 714, 869]),
    "voc": ("train/2007_000027.jpg", "person", [173, 100, 349, 351]),
    "voc_pets": ("train/Abyssinian_1.jpg", "cat", [332, 71, 425, 158]),
}


@needs_shared
@pytest.mark.parametrize("sample", KNOWN)
def test_each_real_sample_is_recognised_and_read(sample):
    succeed("data", "convert", FORMATS / sample, "--out", "out")
    found = boxes_in("out")
    assert (
        sum(len(names) for names, _ in found.values())
        == json.loads(FORMATS.with_suffix(".json").read_text())[sample]
    )
    image, name, box = KNOWN[sample]
    if sample == "open_images":
        box = np.multiply(box, Image.open(f"out/images/{image}").size * 2)
    assert any(
        one == name and abs(corners - box).max() < 0.01 for one, corners in zip(*found[image], strict=True)
    )


@needs_shared
def test_what_is_left_out_is_counted():
    assert "crowd or group-of boxes left out: 1" in succeed("data", "convert", FORMATS / "coco", "--out", "a")
    assert "'point' left out: 3" in succeed("data", "convert", FORMATS / "dataloop", "--out", "b")


@needs_shared
def test_open_images_classes_are_chosen_by_name():
    report = twostep_datasets.convert(FORMATS / "open_images", "out", classes=["Table", "Person"])
    with (FORMATS / "open_images/annotations-bbox.csv").open() as file:
        rows = [row["LabelName"] for row in csv.DictReader(file) if row["IsGroupOf"] == "0"]
    assert yaml_in("out/data.yaml")["names"] == ["Table", "Person"]
    assert report.boxes == {"Table": rows.count("/m/04bcr3"), "Person": rows.count("/m/01g317")}


@pytest.fixture
def varied():
    """Random boxes, awkward names, and one image name in several places."""
    rng = np.random.default_rng(0)

    def rows():
        boxes = np.hstack([rng.uniform(0.25, 0.75, (6, 2)), rng.uniform(0.02, 0.5, (6, 2))])
        return "".join(f"{index % 4} {' '.join(map(str, box))}\n" for index, box in enumerate(boxes))

    images = [
        "train/1.jpg",
        "train/a/1.jpg",
        "train/b/1.png",
        "train/=표지 [1].jpg",
        "val/1.jpg",
        "test/x.y.webp",
    ]
    names = ["z <b> & 'c'", "=SUM(1)", 'a,"b"', "표지판", "unused"]
    return make_dataset({name: rows() for name in images}, names, size=(333, 211))


def by_picture(root):
    return {
        Path(root, "images", name).read_bytes(): (name.split("/")[0], *boxes)
        for name, boxes in boxes_in(root).items()
    }


@pytest.mark.parametrize(
    ("format", "tolerance"), [("coco", 0.01), ("csv", 0.01), ("voc", 0.5), ("yolo", 0.001)]
)
def test_a_round_trip_keeps_splits_classes_and_boxes(varied, format, tolerance):
    succeed("data", "convert", varied, "--to", format, "--out", "there")
    assert succeed("data", "convert", "there", "--out", "back").startswith(f"{format} to yolo: 36 boxes")
    before, after = by_picture(varied), by_picture("back")
    assert yaml_in("back/data.yaml")["names"] == yaml_in("data/data.yaml")["names"]
    assert before.keys() == after.keys()
    for picture, (split, names, corners) in before.items():
        assert after[picture][:2] == (split, names)
        assert after[picture][2] == pytest.approx(corners, abs=tolerance + 0.001)


def test_pycocotools_reads_our_coco(varied):
    from pycocotools.coco import COCO

    twostep_datasets.convert(varied, "out", to="coco")
    coco, expected = COCO("out/annotations/instances_train.json"), boxes_in(varied)
    assert len(coco.imgs) == 4
    for image_id, image in coco.imgs.items():
        names, corners = expected[f"train/{image['file_name']}"]
        found = coco.imgToAnns[image_id]
        assert [coco.cats[one["category_id"]]["name"] for one in found] == names
        boxes = np.array([one["bbox"] for one in found])
        assert np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) == pytest.approx(corners, abs=0.01)


def test_supervision_reads_our_voc():
    import supervision

    twostep_datasets.convert(make_dataset({"train/a.jpg": f"1 {BOX}"}), "out", to="voc")
    dataset = supervision.DetectionDataset.from_pascal_voc("out/JPEGImages", "out/Annotations")
    [found] = dataset.annotations.values()
    assert dataset.classes == ["Taxi"]
    assert found.xyxy.tolist() == [[24, 12, 40, 36]]


def test_tensorflow_reads_our_tfrecord(varied):
    import tensorflow as tf
    from google.protobuf.text_encoding import CUnescape

    turned = Image.Exif()
    turned[0x112] = 6
    photo("data/images/train/1.jpg", (211, 333), exif=turned)
    succeed("data", "convert", varied, "--to", "tfrecord", "--out", "out")
    assert list(files_in("out")) == ["label_map.pbtxt", "test.tfrecord", "train.tfrecord", "val.tfrecord"]
    lines = Path("out/label_map.pbtxt").read_text(encoding="utf-8").splitlines()
    label_map = {
        int(number.split()[1]): CUnescape(name.strip().removeprefix("name: ")[1:-1])
        for number, name in zip(lines[1::4], lines[2::4], strict=True)
    }
    sides = [f"object/bbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax")]
    kinds = dict.fromkeys(sides, tf.float32) | dict.fromkeys(
        ["width", "height", "object/class/label"], tf.int64
    )
    kinds |= dict.fromkeys(["encoded", "filename", "object/class/text"], tf.string)
    features = {f"image/{key}": tf.io.VarLenFeature(kind) for key, kind in kinds.items()}
    records = list(tf.data.TFRecordDataset("out/train.tfrecord"))
    assert len(records) == 4
    for record in records:
        parsed = tf.io.parse_single_example(record, features)
        example = {key: parsed[f"image/{key}"].values.numpy() for key in kinds}
        names, corners = boxes_in(varied)[f"train/{example['filename'][0].decode()}"]
        assert (
            tf.io.decode_jpeg(example["encoded"][0]).shape
            == (*example["height"], *example["width"], 3)
            == (211, 333, 3)
        )
        assert [label_map[index].decode() for index in example["object/class/label"]] == names
        assert [text.decode() for text in example["object/class/text"]] == names
        assert np.column_stack([example[side] for side in sides]) * [333, 211, 333, 211] == pytest.approx(
            corners, abs=0.01
        )
