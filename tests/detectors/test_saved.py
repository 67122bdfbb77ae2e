"""Saved detections as a detector."""

import json
from pathlib import Path

import numpy as np
import pytest

from support import REFERENCE, ROAD_SIGNS, needs_shared, read_jsonl, refusal, succeed, twostep
from twostep import Pipeline
from twostep.base.images import write_image

BOX = {"xyxy": [20, 10, 60, 40], "class_id": 1, "confidence": 0.75}
COCO_BOX = {"image_id": "a", "category_id": 1, "bbox": [20, 10, 40, 30], "score": 0.75}


def photos(*names):
    for name in names:
        write_image(Path("photos", name), np.zeros((50, 100, 3), np.uint8))


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())


def replay(weights):
    results = Pipeline.load(weights, detector="saved").stream("photos")
    return {result.image: result.error or result.detections.to_records() for result in results}


@pytest.mark.parametrize(
    ("weights", "files"),
    [
        ("r.jsonl", {"r.jsonl": {"image": "a.jpg", "detections": [BOX]}}),
        (
            "r.jsonl",
            {"r.jsonl": "\ufeff" + json.dumps({"image": "x\\a.jpg", "detections": [BOX]}) + "\r\n\r\n"},
        ),
        ("r.json", {"r.json": [COCO_BOX]}),
        ("r.json", {"r.json": [COCO_BOX | {"image_id": "a.jpg"}]}),
        ("labels", {"labels/a.txt": "1 0.4 0.5 0.4 0.6 0.75\n"}),
        (".", {"labels/a.txt": "\ufeff1.0,0.4,0.5,0.4,0.6,0.75\r\n"}),
    ],
)
def test_each_format_gives_the_saved_box(weights, files):
    photos("a.jpg")
    write(files | {"classes.txt": "ant\nbee\ncat\n"})
    [box] = replay(weights)["a.jpg"]
    assert (box["xyxy"], box["class_name"], box["confidence"]) == ([20, 10, 60, 40], "bee", 0.75)


def test_saved_boxes_are_not_suppressed_again_but_are_thresholded():
    photos("a.jpg")
    write({"r.json": [COCO_BOX | {"score": score} for score in (0.9, 0.8, 0.1)]})
    assert [box["confidence"] for box in replay("r.json")["a.jpg"]] == [0.9, 0.8]


def test_results_without_a_class_list_keep_their_own_names():
    write({"r.jsonl": {"image": "a.jpg", "detections": [BOX | {"class_name": "bee"}]}})
    assert Pipeline.load("r.jsonl").names == ("0", "bee")


@pytest.mark.parametrize(
    ("count", "categories", "class_ids"),
    [(3, [0, 2], [0, 2]), (3, [1, 3], [0, 2]), (80, [1, 13, 90], [0, 11, 79])],
)
def test_coco_numbering_follows_the_ids_in_use(count, categories, class_ids):
    photos("000000000139.jpg")
    results = [COCO_BOX | {"image_id": 139, "category_id": category} for category in categories]
    write({"r.json": results, "r.names": "\n".join(f"c{number}" for number in range(count))})
    assert [box["class_id"] for box in replay("r.json")["000000000139.jpg"]] == class_ids


def test_namesakes_in_two_folders_never_share_boxes():
    photos("x/a.jpg", "y/a.jpg")
    write({"tree/x/a.txt": "0 0.5 0.5 0.2 0.2", "flat/a.txt": "0 0.5 0.5 0.2 0.2"})
    assert {name: len(boxes) for name, boxes in replay("tree").items()} == {"x/a.jpg": 1, "y/a.jpg": 0}
    assert "could be this image or" in str(replay("flat"))


def test_an_image_that_the_results_lack_or_have_at_another_size_fails():
    photos("a.jpg", "b.jpg")
    write({"r.jsonl": {"image": "a.jpg", "width": 200, "height": 100, "detections": [BOX]}})
    assert twostep("detect", "--weights", "r.jsonl", "--source", "photos").status == 1
    first, second = (line["error"] for line in read_jsonl("runs/detect/exp/results.jsonl"))
    assert "has it as (200, 100)" in first
    assert "has no result in r.jsonl" in second


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"r.jsonl": '{"image": "a.jpg", "detections": []}\n{"image": "b'}, "r.jsonl, line 2: not JSON"),
        (
            {"r.jsonl": {"image": "a.jpg", "detections": [BOX | {"confidence": 75}]}},
            "line 1: detections: 0: conf",
        ),
        ({"r.jsonl": {"image": "a.jpg", "detections": [BOX]}, "classes.txt": "ant"}, "has class 1"),
        ({"r.jsonl": {"image": "a.mp4", "frame": 0, "detections": []}}, "not a video's"),
        ({"r.jsonl": "[" * 1_000_000}, "nested too deeply"),
        ({"r.json": "[" * 5000 + "]" * 5000}, "result 1"),
        ({"r.json": "9" * 5000}, "a number is too long"),
        ({"r.json": [COCO_BOX | {"bbox": [0, 0, 1e308, 1]}]}, "result 1: bbox: 2"),
        ({"r.jsonl": ""}, "holds no results"),
        ({"r.json": {"images": []}}, "expected COCO results"),
        ({"r.json": [COCO_BOX | {"category_id": 10**9}]}, "result 1: category_id"),
        ({"r.json": [COCO_BOX | {"category_id": 7}], "classes.txt": "ant\nbee"}, "(7) do not fit 2 classes"),
    ],
)
def test_bad_files_are_refused(files, message):
    photos("a.jpg")
    write(files)
    assert message in refusal("detect", "--weights", next(iter(files)), "--source", "photos")


@needs_shared
def test_second_stage_behind_saved_results_equals_the_live_run():
    images = sorted(next(ROAD_SIGNS.glob("**/test/images"), ROAD_SIGNS / "images/test").iterdir())[:20]
    Path("list.txt").write_text("\n".join(map(str, images)))
    common = ["detect", "--source", "list.txt", "--nosave", "--precision", "fp32", "--threads", 1, "--name"]
    live, stage = ["--weights", REFERENCE / "merged.pt", "--img", 224], REFERENCE / "cfg/second_stage"
    succeed(*common, "first", *live)
    succeed(*common, "live", *live, "--second-stage", stage)
    succeed(*common, "saved", "--weights", "runs/detect/first/results.jsonl", "--second-stage", stage)
    expected, found = (
        [
            [box["class_name"] for box in line["detections"]]
            for line in read_jsonl(f"runs/detect/{name}/results.jsonl")
        ]
        for name in ("live", "saved")
    )
    assert found == expected
    assert sum(map(len, found)) >= 15
