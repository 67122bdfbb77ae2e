import errno
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import twostep_datasets
from made_datasets import BOX, files_in, make_dataset, put, rows_in, yaml_in
from support import SHARED, needs_shared, refusal, succeed
from twostep.base.dataset import Dataset

LABELS = {"train/a.jpg": f"0 {BOX}\n1 {BOX}\n2 {BOX}\n", "train/sub/a.jpg": "", "val/a.png": f"2 {BOX}\n"}


@needs_shared
def test_merging_open_images_gives_the_published_files():
    with tarfile.open(SHARED / "data/open_images_labels/labels.tar.gz") as archive:
        archive.extractall(filter="data")
    twostep_datasets.merge("all_classes", "out", ["Car,Taxi", "Backpack,Handbag", "Sunglasses,Glasses"])
    published = files_in("merged_classes", "*.txt")
    assert len(published) == 5738 + 1
    assert files_in("out", "*.txt") == published
    for folder in "all_classes", "merged_classes", "out":
        shutil.rmtree(folder)


def test_a_group_takes_its_first_members_place_and_the_input_is_only_linked():
    before = files_in(make_dataset(LABELS))
    succeed("data", "merge", "data", "--group", "Van, Car", "--out", "out")
    assert yaml_in("out/classes.yml") == {
        "nc": 3,
        "names": ["Car", "Taxi", "Van"],
        "merged_names": ["Taxi", "Van/Car"],
        "mapping": {"Taxi": 1, "Van/Car": 2},
        "groups": {"Van/Car": ["Van", "Car"]},
    }
    assert yaml_in("out/models.yml")[2]["class_mapping"] == {"Van": "Van", "Car": "Car"}
    assert [row[0] for row in rows_in("out")["train/a.txt"]] == [1, 0, 1]
    assert [sample.name for sample in Dataset.load("out").samples("train")] == ["a.jpg", "sub/a.jpg"]
    assert Path("out/images/val/a.png").samefile("data/images/val/a.png")
    assert files_in("data") == before


def test_only_the_class_field_changes():
    rest = [" 0.1 0.1 0.9 0.10 0.5 0.9", " 0.5 0.5 1.0004 0.123456789012 0.75"]
    make_dataset({"train/a.jpg": f"\ufeff2.0{rest[0]}\r\n1{rest[1]}"})
    succeed("data", "merge", "data", "--all", "--out", "out")
    assert Path("out/labels/train/a.txt").read_text() == f"0{rest[0]}\n0{rest[1]}\n"
    assert Dataset.load("out").names == ("object",)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.yml", "on: [no, '0']"),
        ("g.yaml", "\ufeffgroups:\r\n  on:\r\n    - no\r\n    - 0\r\n"),
        ("g.yml", "on: no, 0"),
        ("g.json", '{"on": ["no", "0"]}'),
        ("g.txt", "# similar\non = no, 0\n"),
    ],
)
def test_groups_from_a_file_keep_names_as_text(name, text):
    make_dataset(LABELS, ["no", "a: b", "0"])
    succeed("data", "merge", "data", "--groups", put(name, text), "--out", "out")
    assert yaml_in("out/classes.yml")["groups"] == {"on": ["no", "0"]}
    assert twostep_datasets.read_groups("out/classes.yml") == {"on": ["no", "0"]}


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (["Car,Taxy"], "unknown class 'Taxy'; did you mean 'Taxi'"),
        (["Car,Taxi", "Van,Car"], "'Car' is listed twice"),
        (["Van=Car,Taxi"], "2 classes are named 'Van'"),
        (["Car"], "has one class"),
    ],
)
def test_bad_groups_are_refused(groups, cause):
    make_dataset(LABELS)
    assert cause in refusal(
        "data", "merge", "data", *(f"--group={group}" for group in groups), "--out", "out"
    )
    assert not Path("out").exists()


@pytest.mark.parametrize("text", ["", "A:", "A: [[Car]]", "groups: Car", "A: [Car, Bus]", "- [Car, Taxi]"])
def test_a_bad_groups_file_is_named(text):
    make_dataset(LABELS)
    assert "g.yml" in refusal("data", "merge", "data", "--groups", put("g.yml", text), "--out", "out")


@pytest.mark.parametrize(
    "tool", ["merge --all", "crop", "split", "dedupe", "downsample", "augment", "convert"]
)
def test_no_tool_writes_over_anything_or_leaves_half_an_output(tool):
    make_dataset(LABELS | {"val/z.jpg": "0 1 2"})
    put("full/keep.txt", "mine")
    before = files_in(".")
    for out, cause in (
        ("data", "outside"),
        ("data/images/x", "outside"),
        ("full", "not empty"),
        ("new", "z.txt"),
    ):
        assert cause in refusal("data", *tool.split(), "--out", out, "data/data.yaml")
    assert files_in(".") == before
    assert not Path("new").exists()


def test_a_full_disk_is_one_message(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    make_dataset(LABELS)
    monkeypatch.setattr("twostep_datasets.output._store", fail)
    assert "out: cannot write it: No space" in refusal("data", "merge", "data", "--all", "--out", "out")
    assert not Path("out").exists()


def test_a_named_split_that_is_not_there_is_not_silently_lost():
    put(make_dataset(LABELS) / "data.yaml", "train: images/trian\nval: images/val\nnames: [a, b, c]")
    assert "images/trian" in refusal("data", "merge", "data", "--all", "--out", "out")


def test_a_yaml_file_at_the_top_of_a_project_allows_output_beside_it():
    make_dataset(LABELS)
    put("data.yaml", "train: data/images/train\nnames: [a, b, c]")
    succeed("data", "merge", "data.yaml", "--all", "--out", "out")
    assert len(rows_in("out")) == 2


def test_the_tools_do_not_import_torch():
    tools = "import sys, twostep_datasets as d; [getattr(d, name) for name in d.__all__]"
    code = f"{tools}; print({{'torch', 'tensorflow', 'openvino'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
