import csv
import json
import os
import shutil
import subprocess
import sys
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from support import read_jsonl, refusal, succeed, twostep
from toy_setup import CLASSES, FLAGS, VEHICLES, configure, in_a_row, load, save, spawn
from twostep import Pipeline

RUN = Path("runs/detect/exp")
TAXI = in_a_row((0, 0.8, 1))


@pytest.fixture(autouse=True)
def setup(toys):
    configure()


def images_in(run=RUN):
    return [record["image"] for record in read_jsonl(run / "results.jsonl")]


def files_under(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_flawed_exif_is_passed_over_in_silence():
    Image.fromarray(TAXI).save("a.jpg", exif=b"Exif\0\0MM\0*\0\0\0\x08\0\x09\x01")
    process = spawn("detect", *FLAGS, "--source", "a.jpg")
    assert not process.communicate(timeout=60)[1]
    assert process.returncode == 0


def test_every_output_of_one_image():
    save("a.png", TAXI)
    printed = succeed("detect", *FLAGS, "--source", "a.png", "--save-txt", "--save-conf", "--save-crops")
    box = {"xyxy": [5, 20, 25, 40], "class_id": 2, "class_name": "Taxi", "confidence": 0.56}
    box |= {"detector_class": "CarTaxi", "detector_confidence": 0.8}
    assert read_jsonl(RUN / "results.jsonl") == [
        {"image": "a.png", "width": 60, "height": 60, "error": None, "detections": [box]}
    ]
    assert (RUN / "labels/a.txt").read_text() == "2 0.250000 0.500000 0.333333 0.333333 0.560000\n"
    assert Image.open(RUN / "crops/Taxi/a_0.jpg").size == (20, 20)
    drawn = np.asarray(Image.open(RUN / "a.png"))
    assert (drawn[39, 5:25] != TAXI[39, 5:25]).any(axis=1).all() and (drawn[45:] == 0).all()
    assert "Taxi" in printed and "1 box in 1 image" in printed and "classify" in printed


def test_the_output_mirrors_the_tree_and_nothing_collides():
    names = ["1.jpg", "1.jpg.png", "1.png", "a/1.png", "b/1.png", "사진 [1]/x y.PNG"]
    for name in names:
        save(f"in/{name}", TAXI)
    for litter in (".DS_Store", "._1.jpg", "Thumbs.db", ".hidden/a.jpg"):
        Path("in", litter).parent.mkdir(exist_ok=True)
        Path("in", litter).write_text("x")
    succeed("detect", *FLAGS, "--source", "in", "--save-txt")
    assert images_in() == names
    assert all((RUN / name).is_file() for name in names)
    assert len(files_under(RUN / "labels")) == len(names)


def test_a_name_that_is_not_utf8():
    save(name := os.fsdecode(b"in/caf\xe9.png"), TAXI)
    succeed("detect", *FLAGS, "--source", "in", "--save-csv", "--save-json")
    assert Path("in", *images_in()) == Path(name)


def test_reruns_go_to_new_folders_and_never_read_earlier_output():
    save("a.png", TAXI)
    for _ in range(2):
        succeed("detect", *FLAGS, "--source", ".")
    succeed("detect", *FLAGS, "--source", "**/*.png")
    assert [images_in(RUN.with_name(name)) for name in ("exp", "exp2", "exp3")] == [["a.png"]] * 3


def test_a_rerun_into_the_same_folder_leaves_nothing_twice():
    for picture in (TAXI, in_a_row((0, 0.8, 0))):
        save("a.png", picture)
        succeed("detect", *FLAGS, "--source", "a.png", "--save-txt", "--save-crops", "--exist-ok")
    assert images_in() == ["a.png"]
    assert files_under(RUN / "crops") == ["Car/a_0.jpg"]
    assert len((RUN / "labels/a.txt").read_text().splitlines()) == 1


def test_globs_and_list_files():
    for name in ("p [1]/a.png", "p [1]/sub/b.png", "other/c.png"):
        save(name, TAXI)
    Path("p [1]/list.txt").write_bytes("\ufeffsub\\b.png\r\n\r\n./a.png \r\na.png".encode())
    Path("other/list.txt").write_text("c.png\n../p [1]/a.png\nmissing.png")
    pipeline = load()
    assert [result.image for result in pipeline.stream("p [1]/**/*.png")] == ["a.png", "sub/b.png"]
    assert [result.image for result in pipeline.stream("p [1]/list.txt")] == ["sub/b.png", "a.png"]
    assert [(result.image, bool(result.error)) for result in pipeline.stream("other/list.txt")] == [
        ("other/c.png", False),
        ("p [1]/a.png", False),
        ("other/missing.png", True),
    ]


def test_a_buffer_that_the_caller_reuses_is_not_overwritten_in_the_queue():
    def frames():
        buffer = TAXI.copy()
        for row in [0, 1, 2] * 10:
            buffer[:] = in_a_row((0, 0.8, row))
            yield buffer

    assert [result.detections.class_name[0] for result in load().stream(frames())] == [
        "Car",
        "Taxi",
        "Van",
    ] * 10


def test_damaged_files_get_a_record_and_the_run_goes_on():
    save("in/good.png", TAXI)
    save("in/cut.jpg", np.random.default_rng(0).integers(0, 256, (99, 99, 3), np.uint8))
    os.truncate("in/cut.jpg", 3000)
    Path("in/empty.jpg").touch()
    Path("in/page.jpg").write_text("<html>")
    Path("in/link.jpg").symlink_to("gone.jpg")
    outcome = twostep("detect", *FLAGS, "--source", "in")
    assert outcome.status == 1 and "4 inputs failed" in outcome.err
    for record in read_jsonl(RUN / "results.jsonl"):
        is_good = record["image"] == "good.png"
        assert len(record["detections"]) == is_good
        assert record["error"] is None if is_good else record["image"] in record["error"]


def test_a_plugin_that_raises_fails_only_the_images_that_it_raises_on():
    configure(VEHICLES.replace("labels:", "fails_on: [2], labels:"))
    for number in range(40):
        save(f"in/{number:02}.png", in_a_row((0, 0.8, 1), (0, 0.8, 2 if number % 3 == 0 else 0)))
    assert twostep("detect", *FLAGS, "--source", "in").status == 1
    records = read_jsonl(RUN / "results.jsonl")
    assert [len(record["detections"]) for record in records] == [0, 2, 2] * 13 + [0]
    assert "plugin 'table'" in records[0]["error"] and "out of cheese" in records[0]["error"]


def test_a_plugin_that_always_raises_stops_the_job_early(toys):
    configure(VEHICLES.replace("labels:", "fails_on: [1], labels:"))
    for number in range(200):
        save(f"in/{number}.png", TAXI)
    outcome = twostep("detect", *FLAGS, "--source", "in")
    assert outcome.status == 2 and "out of cheese" in outcome.err and "in a row" in outcome.err
    assert len(toys.batches) < 20 and not (RUN / "summary.json").exists()


def test_coco_and_csv_hold_the_same_boxes_and_text_stays_text():
    hostile = "=SUM(1)/../[red]"
    configure(VEHICLES.replace("Taxi", f"'{hostile}'"), CLASSES.replace(" Taxi,", f" '{hostile}',"))
    save("in/=1+1.png", TAXI)
    save("in/none.png", TAXI * 0)
    assert hostile in succeed("detect", *FLAGS, "--source", "in", "--save-csv", "--save-json", "--save-crops")
    with (RUN / "results.csv").open(newline="") as file:
        rows = [(row["image"], row["class_name"], row["x2"]) for row in csv.DictReader(file)]
    assert rows == [("'=1+1.png", f"'{hostile}", "25.0"), ("none.png", "", "")]
    coco = COCO(RUN / "results.coco.json")
    [box] = coco.anns.values()
    assert (box["bbox"], coco.cats[box["category_id"]]["name"]) == ([5, 20, 20, 20], hostile)
    assert coco.imgs[box["image_id"]]["file_name"] == "=1+1.png"
    assert [name.count("/") for name in files_under(RUN / "crops")] == [1]
    assert json.loads((RUN / "summary.json").read_text())["classes"] == {hostile: 1}


@pytest.mark.skipif(not shutil.which("xvfb-run") or not find_spec("_tkinter"), reason="needs xvfb-run and Tk")
def test_view_img_puts_the_annotated_image_on_the_screen():
    save("a.png", TAXI)
    script = """
import sys
from PIL import ImageGrab
from twostep.cli import main
from twostep.sinks.window import Window

show = Window.show
def show_and_photograph(window, pixels, title):
    for _ in range(5):
        show(window, pixels, title)
    ImageGrab.grab((0, 0, 60, 60)).save("screen.png")
Window.show = show_and_photograph
sys.exit(main())
"""
    command = [sys.executable, "-c", script, "detect", *FLAGS, "--source", "a.png", "--view-img"]
    subprocess.run(["xvfb-run", "--auto-servernum", *command], check=True)
    np.testing.assert_array_equal(Image.open("screen.png"), Image.open(RUN / "a.png"))


def test_view_img_without_a_screen_is_refused(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    save("a.png", TAXI)
    assert "cannot open a window" in refusal("detect", *FLAGS, "--source", "a.png", "--view-img")


def test_a_terminal_that_cannot_show_a_name(monkeypatch):
    configure(VEHICLES.replace("Taxi", "택시"), CLASSES.replace(" Taxi,", " 택시,"))
    save("a.png", TAXI)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    process = spawn("detect", *FLAGS, "--source", "a.png")
    assert process.communicate()[1] == "" and process.returncode == 0
    assert read_jsonl(RUN / "results.jsonl")[0]["detections"][0]["class_name"] == "택시"


@pytest.mark.parametrize("linked", [False, True])
def test_output_never_replaces_input(linked):
    save("p/a.png", TAXI)
    save("elsewhere.png", TAXI)
    Path("p/out").mkdir()
    (Path("p/out/a.png").symlink_to if linked else Path("p/out/a.png").hardlink_to)(
        Path("elsewhere.png").absolute()
    )
    assert "holds the input" in refusal(
        "detect", *FLAGS, "--source", "p", "--project", "p", "--name", "out", "--exist-ok"
    )
    for _ in range(2):
        succeed("detect", *FLAGS, "--source", "p", "--project", "p")
    assert images_in(Path("p/exp2")) == ["a.png", "out/a.png"]


def test_what_cannot_be_read_or_written_fails_alone():
    for name in ("a.gif", "b.jfif", "가" * 83 + "ab.png"):
        save(f"in/{name}", TAXI)
    Path("in/c.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    assert twostep("detect", *FLAGS, "--source", "in", "--save-crops").status == 1
    gif, jfif, heic, long = (record["error"] for record in read_jsonl(RUN / "results.jsonl"))
    assert gif is jfif is None and "convert them to JPEG" in heic and "too long" in long


def test_a_plugin_that_has_worked_gets_past_a_stretch_of_bad_images():
    configure(VEHICLES.replace("labels:", "fails_on: [2], labels:"))
    pictures = [in_a_row((0, 0.8, row)) for row in [1, *[2] * 20, 1]]
    results = Pipeline.load("toy.blobs").stream(pictures)
    assert [len(result.detections) for result in results] == [1, *[0] * 20, 1]


def test_addresses_that_are_not_live_streams_are_refused():
    Path("streams.txt").write_text("rtsp://bob:hunter2@127.0.0.1/gate")
    assert "hunter2" not in refusal("detect", *FLAGS, "--source", "streams.txt")
    save("a.jpg", TAXI)
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        outcome = twostep("detect", *FLAGS, "--source", f"http://127.0.0.1:{server.server_port}/a.jpg")
        server.shutdown()
    assert outcome.status == 2 and "download it first" in outcome.err
