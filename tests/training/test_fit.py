import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import read_jsonl, refusal, succeed, twostep
from twostep import Pipeline
from twostep.base.dataset import Dataset
from twostep.base.yamlfile import read_yaml, write_yaml
from twostep.config.merging import read_merging
from twostep.config.routing import DROP, read_route
from twostep.config.schema import read_entries
from twostep.fit.budget import affordable
from twostep.fit.thresholds import Rule, write_models
from twostep_datasets.groups import Grouping


def map50(folder):
    return json.loads((Path(folder) / "metrics.json").read_text())["map50"]


def test_the_model_learns_to_tell_left_from_right(fitted, shapes):
    succeed("test", "--two-step", "--weights", fitted, "--data", shapes, "--task", "test")
    assert map50("runs/test/exp") > 0.9
    assert map50(fitted) == pytest.approx(map50("runs/test/exp"), abs=0.01)
    assert Pipeline.load(fitted).detector_names == ("arrow", "disc")
    assert "arrow left" in (fitted / "report.html").read_text()


def test_the_folder_runs_without_torch_or_its_work_folder_and_agrees_with_torch(fitted, shapes):
    shutil.copytree(fitted, "moved", ignore=shutil.ignore_patterns("work"))
    command = [
        "detect",
        "--two-step",
        "--weights",
        "moved",
        "--source",
        str(shapes / "images/test"),
        "--nosave",
    ]
    script = "import sys; sys.modules['torch'] = None; from twostep.cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", script, *command, "--precision", "fp32"], check=True)
    in_torch = Pipeline.load("moved", engine="torch")
    for record in read_jsonl("runs/detect/exp/results.jsonl"):
        expected = in_torch(shapes / "images/test" / record["image"])
        assert sorted(box["class_name"] for box in record["detections"]) == sorted(expected.class_name)


def test_int8_is_not_trusted_on_few_validation_images(fitted):
    assert not (fitted / "detector.int8.onnx").exists()


def test_model_files_name_no_folder(fitted, shapes):
    for file in filter(Path.is_file, fitted.iterdir()):
        assert str(shapes.parent).encode() not in file.read_bytes(), file


def test_a_rerun_repeats_no_training_and_other_settings_are_refused(fitted, fit_command):
    assert "Training" not in succeed(*fit_command)
    assert "seed is 0, not 1" in refusal(*fit_command, "--seed", 1)


@pytest.mark.parametrize("command", ["fit", "train-detector"])
def test_a_run_is_not_resumed_on_edited_labels(shapes, command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("twostep.training.detector.train.run_training", interrupt)
    shutil.copytree(shapes, "data")
    start = ["--groups", "all", "--detector"] if command == "fit" else ["--weights"]
    line = [command, "data", "--out", "out", *start, "yolo-minimal"]
    assert twostep(*line).status == twostep(*line).status == 130
    Path("data/labels/train/0.txt").write_text("2 0.5 0.5 0.2 0.2")
    assert "label checksum" in refusal(*line)


def test_an_interrupted_run_goes_on_and_adds_a_stage_to_a_flat_detector(shapes, fitted, monkeypatch):
    succeed("train-detector", shapes, "--out", "flat", "--weights", "yolo-minimal", "--epochs", 3)
    flat = Path("flat/detector.safetensors")
    Path("groups.txt").write_text("arrow left,arrow right")
    command = [
        "fit",
        shapes,
        "--out",
        "added",
        "--weights",
        flat,
        "--groups",
        "groups.txt",
        "--crop-size",
        48,
    ]
    command += ["--classifier", fitted / "classifier.safetensors", "--classifier-epochs", 1, "--threads", 1]

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("twostep.fit.steps.train_classifier", interrupt)
        assert twostep(*command).status == 130
    assert "Group" not in succeed(*command)
    assert map50("added") > 0.9
    assert read_yaml(Path("added/classes.yml"))["groups"] == {
        "arrow left/arrow right": ["arrow left", "arrow right"]
    }
    image = shapes / "images/test/0.png"
    assert Pipeline.load("added", False)(image).to_records() == Pipeline.load(flat)(image).to_records()


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        [f"{number:02}" for number in range(1, 13)],
        ["+", "-", "*", "/", "<<", "=", "~", "1e3"],
        ["passport", "id", "ID", "-1", "1", "0", "No", "null", "٣", "٢"],
    ],
)
def test_the_written_files_send_each_label_to_its_own_class(names, flat):
    grouping = Grouping.of(names, [names[start : start + 2] for start in range(0, len(names), 2)])
    write_yaml(Path("classes.yml"), grouping.as_classes_file())
    merging = read_merging(Path(), names if flat else grouping.merged_names, "the detector")
    write_models(Path(), merging, Rule(drops_background=True))
    for key, entry in read_entries(Path()).items():
        route = read_route(int(key), entry, [*names, "background"], names, "", "")
        outputs, columns = route.summing.nonzero()
        assert outputs.tolist() == [int(key), int(key) + 1, len(names)]
        assert route.targets[columns].tolist() == [int(key), int(key) + 1, DROP]


def test_a_short_budget_thins_a_split_evenly(shapes):
    whole = Dataset.load(shapes)
    portion = affordable(whole, {"train": 4.0}, seconds_an_image=0.1)
    assert portion.samples("train") == whole.samples("train")[::2]
    assert portion.samples("val") == whole.samples("val")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--classifier", "efficentnet_b0"], "did you mean 'efficientnet_b0'"),
        (["--classifier", "absent.safetensors"], "absent.safetensors: "),
        (["--detector", "yolo-huge"], "yolo-mobile"),
        (["--groups", "absent.yml"], "absent.yml"),
        (["--minutes", 0], "minutes"),
    ],
)
def test_mistakes_are_refused_before_any_work(shapes, options, message):
    assert message in refusal("fit", shapes, "--out", "out", "--detector", "yolo-minimal", *options)
    assert not Path("out").exists()


def test_a_dataset_without_val_is_sent_to_the_split_tool(shapes):
    shutil.copytree(shapes, "data", ignore=shutil.ignore_patterns("val"))
    assert "twostep data split" in refusal("fit", "data", "--out", "out")


def test_a_test_split_without_labels_leaves_the_report_to_val(shapes, fit_command):
    """After one epoch the detector finds nothing, so `val` gives no crops either."""
    shutil.copytree(shapes, "data")
    shutil.rmtree("data/labels/test")
    brief = ["--out", "out", "--detector-epochs", 1, "--classifier-epochs", 1]
    said = succeed("fit", "data", *fit_command[2:], *brief)
    assert "no label files" in said
    assert "\nval: mAP50" in said


@pytest.mark.parametrize("command", ["fit", "train-detector", "train-classifier", "export"])
def test_help_needs_no_torch(command):
    script = "import sys; sys.modules['torch'] = None; from twostep.cli import main; main()"
    shown = subprocess.run([sys.executable, "-c", script, command, "--help"], capture_output=True, check=True)
    assert f"twostep {command}".encode() in shown.stdout
