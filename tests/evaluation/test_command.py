import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from support import REFERENCE, ROAD_SIGNS, needs_shared, refusal, succeed, twostep
from toy_setup import CLASSES, FLAGS, VEHICLES, configure, in_a_row, save

RUN = Path("runs/test/exp")
CAR, PERSON, TAXI, VAN = range(4)


def metrics(run=RUN):
    return json.loads((run / "metrics.json").read_text())


def make_dataset(photos, names="[Car, Person, Taxi, Van]"):
    """Each photo is a list of `(label or None, detector's class, confidence, table row)`."""
    Path("data/labels/val").mkdir(parents=True)
    Path("data/data.yaml").write_text(f"val: images/val\nnames: {names}")
    for number, objects in enumerate(photos):
        picture = in_a_row(*(rest for _, *rest in objects))
        save(f"data/images/val/{number}.png", picture)
        width = picture.shape[1]
        rows = [
            f"{label} {(30 * place + 15) / width} 0.5 {20 / width} {20 / 60}\n"
            for place, (label, *_) in enumerate(objects)
            if label is not None
        ]
        Path(f"data/labels/val/{number}.txt").write_text("".join(rows))


@pytest.fixture
def street(toys):
    """A flat detector that calls every vehicle a car, and a second stage that knows better."""
    configure()
    Path("flat.blobs").write_text("Car\nPerson\nTaxi\nVan")
    make_dataset([[(CAR, 0, 0.8, 0), (TAXI, 0, 0.9, 1), (PERSON, 1, 0.9, 0)]] * 12)


def test_figures_at_the_operating_point(toys):
    configure()
    right, confused, false, faint = (CAR, 0, 0.8, 0), (CAR, 0, 0.8, 1), (None, 1, 0.9, 0), (PERSON, 1, 0.1, 0)
    make_dataset([[right, confused, false], [faint, (TAXI, 0, 0.9, 1)]])
    succeed("test", *FLAGS, "--data", "data")
    found = metrics()
    assert found["confusion"] == [[1, 0, 1, 0, 0], [0, 0, 0, 0, 1], [0, 0, 1, 0, 0], [0] * 5, [0, 1, 0, 0, 0]]
    keys = ["precision", "recall", "f1", "mean_iou", "false_positives_per_image", "misses_per_image"]
    assert [found[key] for key in keys] == [0.5, 0.5, 0.5, 1, 1, 1]
    assert found["per_class"]["Person"]["ap50"] == 0.5 and found["per_class"]["Van"]["ap50"] is None
    assert found["per_class"]["Car"]["ap50"] == pytest.approx((51 + 50 * 2 / 3) / 101, abs=1e-5)
    assert found["ceiling"]["map50"] == pytest.approx(2.5 / 3, abs=1e-5)
    assert {"read", "detect", "classify", "total"} <= set(found["timings_ms"])


@pytest.mark.parametrize(
    ("mapping", "outcome", "words"),
    [
        ("{0: Car, 1: Taxi}", "better", "The second step helped."),
        ("{'*': Car}", "unclear", "did not help measurably"),
        ("{'*': Van}", "worse", "did not help: the flat detector is better"),
    ],
)
def test_the_verdict_is_plain(street, mapping, outcome, words):
    configure(f"{VEHICLES}  class_mapping: {mapping}")
    printed = succeed("test", *FLAGS, "--data", "data", "--baseline", "flat.blobs")
    assert words in printed and words in (RUN / "report.html").read_text()
    found = metrics()
    assert found["comparison"]["outcome"] == outcome
    assert found["comparison"]["map50"]["value"] == pytest.approx(
        found["map50"] - found["baseline"]["map50"], abs=1e-5
    )


def test_one_lucky_image_is_within_chance(toys):
    configure()
    Path("flat.blobs").write_text("Car\nPerson\nTaxi\nVan")
    make_dataset([[(CAR, 0, 0.8, 0)]] * 9 + [[(TAXI, 0, 0.9, 1)]])
    succeed("test", *FLAGS, "--data", "data", "--baseline", "flat.blobs")
    comparison = metrics()["comparison"]
    assert comparison["map50"]["value"] > 0.3 and comparison["outcome"] == "unclear"


def test_a_handful_of_images_gives_no_verdict(street):
    for number in range(3, 12):
        Path(f"data/images/val/{number}.png").unlink()
    assert "too few images" in succeed("test", *FLAGS, "--data", "data", "--baseline", "flat.blobs")


def test_a_group_without_a_classifier_is_the_second_stages_loss(street):
    configure("id: {plugin: table, options: {rows: [[1]]}, class_mapping: {1: id}}")
    assert "improve the classifier first" in succeed("test", *FLAGS, "--data", "data")
    assert metrics()["ceiling"]["map50"] == 1


def test_an_image_that_a_plugin_fails_on_counts_as_missed(street):
    configure(VEHICLES.replace("labels:", "fails_on: [2], labels:"))
    save("data/images/val/0.png", in_a_row((0, 0.8, 2), (0, 0.9, 1), (1, 0.9, 0)))
    outcome = twostep("test", *FLAGS, "--data", "data", "--baseline", "flat.blobs")
    assert outcome.status == 1 and "0.png: plugin 'table'" in outcome.err
    assert (metrics()["images"], metrics()["misses_per_image"]) == (12, 0.25)


def test_splits_named_by_their_parent_or_from_the_working_folder(street):
    Path("set/valid").mkdir(parents=True)
    for kind in ("images", "labels"):
        Path(f"data/{kind}/val").rename(f"set/valid/{kind}")
    Path("data/data.yaml").write_text("val: ./set/valid\nnames: [Car, Person, Taxi, Van]\nbatch: 16")
    succeed("test", *FLAGS, "--data", "data/data.yaml")
    assert metrics()["map50"] == 1


def test_merged_weights_without_two_step_are_explained(street):
    assert "--two-step" in refusal("test", "--weights", "toy.blobs", "--data", "data")
    succeed(
        "test",
        "--weights",
        "toy.blobs",
        "--data",
        "data",
        "--single-cls",
        "--batch-size",
        "8",
        "--save-json",
        "--save-txt",
    )
    assert len((RUN / "labels/0.txt").read_text().splitlines()) == 3
    assert metrics()["map50"] == 1


def test_several_weights_are_ranked_and_classes_matched_by_name(street):
    Path("swapped.blobs").write_text("Person\nCar\nTaxi\nVan")
    succeed("test", "--weights", "swapped.blobs", "flat.blobs", "--data", "data")
    assert [(row["model"], row["map50"]) for row in metrics()["ranking"]] == [
        ("flat.blobs", 0.5),
        ("swapped.blobs", 0),
    ]


def test_an_unreadable_image_is_named_and_left_out(street):
    Path("data/images/val/3.png").write_text("")
    outcome = twostep("test", *FLAGS, "--data", "data", "--baseline", "flat.blobs")
    assert outcome.status == 1 and "3.png" in outcome.err
    assert (metrics()["images"], metrics()["map50"]) == (11, 1)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_stands_alone_in_a_browser_and_names_stay_text(toys, tmp_path):
    hostile = "<script>document.title=42</script>"
    configure(VEHICLES.replace("Taxi", f"'{hostile}'"), CLASSES.replace(" Taxi,", f" '{hostile}',"))
    Path("flat.blobs").write_text(f"Car\nPerson\n{hostile}\nVan")
    make_dataset(
        [[(TAXI, 0, 0.8, 0), (None, 0, 0.9, 1), (CAR, 0, 0.1, 0)]], f"[Car, Person, '{hostile}', Van]"
    )
    succeed("test", *FLAGS, "--data", "data", "--baseline", "flat.blobs")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (RUN / "report.html").resolve().as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout

    assert "<script" not in page and "&lt;script&gt;" in page and "<title>42" not in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 4
    landmarks = ['class="verdict', 'class="matrix"', 'id="classes"', "<polyline", "<img"]
    assert sorted(landmarks, key=page.index) == landmarks and page.count('class="matrix"') == 2


@needs_shared
def test_reference_models_on_road_signs():
    data = ("--data", ROAD_SIGNS / "data.yaml", "--task", "test", "--img", 224, "--precision", "fp32")
    two_step = ("test", "--weights", REFERENCE / "merged.pt", "--two-step", *data)
    succeed(*two_step, "--baseline", REFERENCE / "flat.pt")
    succeed(*two_step, "--score", "detector")
    product, detector = metrics(), metrics(RUN.with_name("exp2"))
    assert product["baseline"]["map50"] == pytest.approx(0.631, abs=0.003)
    assert product["ceiling"]["map50"] > product["map50"] > detector["map50"] > 0.85

    boxes = [
        {
            "image_id": path.stem,
            "category_id": int(label),
            "bbox": [x - w / 2, y - h / 2, w, h],
            "area": w * h,
        }
        for path in (ROAD_SIGNS / "labels/test").iterdir()
        for label, *fractions in map(str.split, path.read_text().splitlines())
        for x, y, w, h in [[320 * float(value) for value in fractions]]
    ]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": path.stem} for path in (ROAD_SIGNS / "images/test").iterdir()],
        "categories": [{"id": index} for index in range(18)],
        "annotations": [box | {"id": number, "iscrowd": 0} for number, box in enumerate(boxes, 1)],
    }
    coco.createIndex()
    scorer = COCOeval(coco, coco.loadRes(str(RUN / "predictions.json")), "bbox")
    for step in (scorer.evaluate, scorer.accumulate, scorer.summarize):
        step()
    assert [product["map50_95"], product["map50"]] == pytest.approx(scorer.stats[:2], abs=0.001)
