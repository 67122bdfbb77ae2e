"""stats, check, split, dedupe, downsample and augment."""

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import twostep_datasets
from made_datasets import BOX, boxes_in, files_in, make_dataset, photo, put, rows_in, yaml_in
from support import SHARED, needs_shared, refusal, succeed, twostep
from twostep.base.dataset import Dataset
from twostep.base.transforms import gradient_magnitude

CHESS = SHARED / "data/chess"


def resave(source, target):
    image = Image.open(source)
    image.resize((image.width * 3 // 4, image.height * 3 // 4)).save(target, quality=70)


def class_counts(root, split):
    return Counter(row[0] for name, rows in rows_in(root).items() if name.startswith(split) for row in rows)


@needs_shared
def test_stats_agree_with_the_published_table():
    stats = twostep_datasets.stats(CHESS)
    table = (CHESS / "SOURCE.md").read_text()
    for index, name in enumerate(stats.names):
        assert f"| {name} | {' | '.join(str(counts[index]) for counts in stats.boxes.values())} |" in table
    assert stats.images == {"train": 173, "val": 37, "test": 78}


def test_stats_show_sizes_and_names_as_text():
    names = ["<script>&", "[red]", "unused"]
    make_dataset(
        {"train/a.jpg": "1 0.5 0.5 1.0004 1\n0 0.5 0.5 0.1 0.4\n0 0.5 0.5 0.4 0.4", "train/b.jpg": ""}, names
    )
    shown = succeed("data", "stats", "data", "--plot", "plot.svg")
    lines = [line.split() for line in shown.splitlines()]
    assert lines[2:5] == [
        [names[0], "2", "2", "1", "30.0%"],
        [names[1], "1", "1", "1", "100.0%"],
        [names[2], "0", "0", "0", "-"],
    ]
    assert "1 without objects" in shown
    assert "1 clipped" in shown
    assert set(names) <= set(ElementTree.parse("plot.svg").getroot().itertext())


def test_check_finds_each_kind_of_fault():
    texts = {
        "broken": "0 1 2",
        "two": f"0 {BOX}\n\n1 {BOX}",
        "twice": f"0 {BOX}\n0 {BOX}",
        "flat": "2 0.5 0.5 0 0.1",
    }
    labels = {f"train/{name}.jpg": text for name, text in texts.items()}
    make_dataset(
        labels | {"train/flat.png": texts["flat"], "val/copy.jpg": "0 0.9 0.5 0.3 0.3", "val/cut.jpg": ""},
        size=(320, 240),
    )
    resave("data/images/train/two.jpg", "data/images/val/copy.jpg")
    put("data/images/val/cut.jpg", Path("data/images/val/cut.jpg").read_bytes()[:2000])
    put("data/labels/val/lost.txt", "")
    found = {finding.kind: finding.message for finding in twostep_datasets.check("data")}
    expected = {
        "broken labels": "broken.txt, line 1",
        "two classes": "two.txt, lines 1 and 3: one object is labelled 'Car' and 'Taxi'",
        "repeated box": "twice.txt, lines 1 and 2",
        "empty box": "flat.txt, line 1",
        "shared labels": "flat.jpg and flat.png",
        "no image": "lost.txt",
        "broken image": "cut.jpg",
        "in two splits": "copy.jpg: the same photo is in train and val",
        "clipped box": "copy.txt",
        "absent class": "val split has no Taxi, Van",
    }
    assert found.keys() == expected.keys()
    assert all(expected[kind] in message for kind, message in found.items())
    assert twostep("data", "check", "data").status == 1


@needs_shared
def test_check_tells_apart_photos_of_one_board_that_differ_in_one_piece():
    assert succeed("data", "check", CHESS) == "No faults found\n"


def test_split_is_stratified_seeded_and_loses_nothing():
    make_dataset({f"train/{n}.png": f"{(n < 10) + (n < 30)} {BOX}\n" for n in range(100)}, size=(16, 16))
    for out, seed in ("out", 0), ("same", 0), ("other", 1):
        succeed("data", "split", "data", "--ratios", 0.6, 0.2, 0.2, "--seed", seed, "--out", out)
    assert class_counts("out", "train") == {0: 42, 1: 12, 2: 6}
    assert class_counts("out", "val") == class_counts("out", "test") == {0: 14, 1: 4, 2: 2}
    assert sorted(files_in("out/images").values()) == sorted(files_in("data/images").values())
    assert files_in("out") == files_in("same") != files_in("other")


def test_split_keeps_related_files_together():
    endings = {
        "r": ["_jpg.rf.0a", "_jpg.rf.1b"],
        "a": ["", ".aug1"],
        "v": ["_frame1", "_frame2"],
        "c": ["x", "y"],
    }
    names = [f"{kind}{n}{ending}.jpg" for kind in endings for n in range(6) for ending in endings[kind]]
    make_dataset({f"train/{name}": f"0 {BOX}" for name in names}, size=(320, 240))
    for n in range(6):
        resave(f"data/images/train/c{n}x.jpg", f"data/images/train/c{n}y.jpg")
    images = twostep_datasets.split("data", "out", ratios=(1, 1), related="(.*)_frame")
    train, val = ({name[:2] for name in files_in(f"out/images/{split}")} for split in images)
    assert images == {"train": 24, "val": 24}
    assert not train & val


def test_split_keeps_equal_names_from_different_splits():
    make_dataset({f"{split}/{n}.jpg": f"{n % 3} {BOX}" for split in ("train", "val") for n in range(6)})
    succeed("data", "split", "data", "--ratios", 1, 1, "--out", "out")
    assert len(boxes_in("out")) == 12


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "too few"),
        ("--ratios 1", "shares"),
        ("--related (", "regular expression"),
        ("--related z", "no file"),
    ],
)
def test_split_refuses_what_it_cannot_do(options, cause):
    make_dataset({"train/a.jpg": f"0 {BOX}", "train/b.jpg": f"0 {BOX}"})
    assert cause in refusal("data", "split", "data", *options.split(), "--out", "out")


@pytest.mark.parametrize(("options", "kept"), [("", [0, 1, 2, 4]), ("--classes Taxi Car", [1, 2, 4])])
def test_dedupe_keeps_the_class_named_first(options, kept):
    rows = [f"0 {BOX}\n", "1 0.5 0.5 0.25 0.48\n", f"2 {BOX}\n", f"0 {BOX}\n", "0 0.6 0.5 0.25 0.5\n"]
    make_dataset({"train/a.jpg": "".join(rows)})
    succeed("data", "dedupe", "data", *options.split(), "--out", "out")
    assert Path("out/labels/train/a.txt").read_text() == "".join(rows[place] for place in kept)


def test_dedupe_never_compares_the_boxes_of_two_images():
    apart = "0 0.1 0.1 0.1 0.1\n"
    make_dataset({f"train/{n}.png": f"0 {BOX}\n" * (1 + n % 3) + apart for n in range(60)}, size=(8, 8))
    succeed("data", "dedupe", "data", "--out", "out")
    assert list(files_in("out/labels").values()) == [f"0 {BOX}\n{apart}".encode()] * 60


def test_a_smaller_copy_of_a_large_photo_is_the_same_photo():
    make_dataset({"train/a.jpg": f"0 {BOX}", "val/a.jpg": f"0 {BOX}"}, names=["Car"], size=(2000, 1500))
    assert not twostep_datasets.check("data")
    resave("data/images/train/a.jpg", "data/images/val/a.jpg")
    assert [finding.kind for finding in twostep_datasets.check("data")] == ["in two splits"]


@pytest.mark.parametrize(
    ("options", "cars"), [("", 6), ("--classes Car --boxes 1", 2), ("--classes Van", 22)]
)
def test_downsample_drops_only_training_photos_of_common_classes(options, cars):
    texts = [f"0 {BOX}"] * 20 + [f"0 {BOX}\n1 {BOX}"] * 2 + [f"2 {BOX}"] * 6 + [""]
    make_dataset(
        {f"{split}/{n}.png": text for split in ("train", "val") for n, text in enumerate(texts)}, size=(8, 8)
    )
    succeed("data", "downsample", "data", *options.split(), "--out", "out")
    assert class_counts("out", "train") == {0: cars, 1: 2, 2: 6}
    assert class_counts("out", "val") == class_counts("data", "val")
    assert rows_in("out")["train/28.txt"] == []


def test_augmented_boxes_stay_on_their_objects():
    make_dataset({"train/a.png": "1 0.35 0.5 0.2 0.4", "val/a.png": f"0 {BOX}"})
    image = np.full((200, 300, 3), 114, np.uint8)
    image[60:140, 75:135] = 255, 0, 0
    Image.fromarray(image).save("data/images/train/a.png")
    succeed("data", "augment", "data", "--copies", 12, "--flip", "--out", "out")
    found = boxes_in("out")
    assert len(found) == 14
    del found["val/a.png"]
    for name, (classes, [box]) in found.items():
        pixels = np.asarray(Image.open(f"out/images/{name}")).astype(int)
        redness = pixels[..., 0] - pixels[..., 1]
        rows, columns = np.nonzero(redness > redness.max() / 2)
        assert classes == ["Taxi"]
        assert box == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=2)
    assert {box[0] + box[2] > 300 for _, [box] in found.values()} == {True, False}


def test_augmenting_twice_overwrites_nothing():
    make_dataset({"train/a.jpg": f"0 {BOX}"})
    photo("data/images/train/a.png")
    twostep_datasets.augment("data", "once", copies=1)
    twostep_datasets.augment("once", "twice", copies=1)
    assert (len(files_in("twice/images")), len(files_in("twice/labels"))) == (8, 7)


def test_a_gradient_set_holds_edges_for_other_tools_and_photos_for_models_that_apply_it_themselves():
    make_dataset({"train/a.png": f"0 {BOX}", "val/a.png": f"0 {BOX}"})
    succeed("data", "augment", "data", "--copies", 1, "--gradient", "--out", "out")
    succeed("data", "merge", "out", "--all", "--out", "merged")
    for root in "out", "merged":
        dataset = Dataset.load(root)
        assert dataset.transform == "gradient"
        assert dataset.samples("val")[0].image.samefile("data/images/val/a.png")
    for split in "train", "val":
        for sample in Dataset.load("out").samples(split):
            edges = Image.open(Path("out", yaml_in("out/data.yaml")[split], sample.name))
            assert (np.asarray(edges) == gradient_magnitude(np.asarray(Image.open(sample.image)))).all()
