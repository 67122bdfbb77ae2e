from pathlib import Path

import pytest

from made_datasets import BOX, make_dataset, photo, put
from support import refusal, succeed
from twostep.base.dataset import Dataset
from twostep.base.errors import TwostepError


def pair(image, label):
    photo(image)
    put(label, f"1 {BOX}\n")


def found(data, split):
    return [(sample.name, labels.class_id.tolist()) for sample, labels in Dataset.load(data).labelled(split)]


@pytest.mark.parametrize(
    ("lines", "images"),
    [
        ("val: images/val", "set/images/val"),
        ("valid: ./valid/images/", "set/valid/images"),
        ("val: ../valid/images\nroboflow: {version: 2}", "set/valid/images"),
        ("path: ../far\nvalidation: images/v\ntest:\ndownload: x", "far/images/v"),
        ("path: /on/another/machine\nval: images\\val", "set/images/val"),
        ("val: [images/images/val]", "set/images/images/val"),
        ("", "set/images/validation"),
    ],
)
def test_a_split_is_found_from_the_yaml_files_folder(lines, images):
    pair(f"{images}/a b[1].JPG", "labels".join(images.rsplit("images", 1)) + "/a b[1].txt")
    put("set/data.yaml", f"{lines}\nnames: [a, b]")
    assert Dataset.load("set").splits == ("val",)
    assert found("set/data.yaml", "val") == found("set", "validation") == [("a b[1].JPG", [1])]


def test_list_files_and_several_folders_keep_equal_names_apart():
    for folder in "x", "y":
        pair(f"set/images/{folder}/1.jpg", f"set/labels/{folder}/1.txt")
    put("set/lists/val.txt", f"\ufeff./images/y/1.jpg\r\n\r\n{Path('set/images/x/1.jpg').absolute()}")
    put("set/data.yaml", "train: [images/x, images/y]\nval: lists/val.txt\nnames: [a, b]")
    assert found("set", "train") == found("set", "val") == [("x/1.jpg", [1]), ("y/1.jpg", [1])]


@pytest.mark.parametrize(
    ("image", "label", "split"),
    [
        ("images/valid/a.png", "labels/valid/a.txt", "val"),
        ("test/images/a.png", "test/labels/a.txt", "test"),
        ("images/a.png", "labels/a.txt", "train"),
        ("a.png", "a.txt", "train"),
    ],
)
def test_a_folder_with_classes_txt(image, label, split):
    pair(f"set/{image}", f"set/{label}")
    put("set/classes.txt", "\ufeffTraffic sign\r\n표지판\r\n\r\n")
    put(Path("set", image).with_name("._a.png"), "junk")
    assert Dataset.load("set").names == ("Traffic sign", "표지판")
    assert found("set", split) == [("a.png", [1])]


def test_a_folder_named_images_above_the_dataset_is_not_taken_for_its_own():
    pair("images/set/a.png", "images/set/a.txt")
    put("images/set/classes.txt", "a\nb\n")
    assert found("images/set", "train") == [("a.png", [1])]


def test_labels_without_images():
    put("set/classes.txt", "a\nb\n")
    put("set/labels/validation/x.txt", f"0 {BOX}")
    put("set/labels/validation/classes.txt", "a\nb\n")
    assert [(sample.name, sample.image) for sample in Dataset.load("set").samples("val")] == [("x.txt", None)]


@pytest.mark.parametrize("names", ["[no, on, 1, 007, Car/Taxi]", "{4: Car/Taxi, 0: no, 1: on, 2: 1, 3: 007}"])
def test_names_stay_text(names):
    put("set/data.yaml", f"names: {names}")
    assert Dataset.load("set").names == ("no", "on", "1", "007", "Car/Taxi")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("trian: images/train\nnames: [a]", "unknown key 'trian'; did you mean 'train'"),
        ("train: images/train\nname: [a]", "did you mean 'names'"),
        ("train: images/train\nnames: [a]\nnames: [b]", "'names' is repeated"),
        ("train: images/train\nnc: 2\nnames: [a]", "nc is 2, but there are 1"),
        ("train: images/train\nnames: [a, a]", "2 classes are named 'a'"),
        ("train: images/train\nnames: {0: a, 2: b}", "1 is missing"),
        ("val: images/train\nvalid: images/train\nnames: [a]", "a second time"),
        ("train: images/train\nkpt_shape: [17, 2]\nnames: [a]", "pose"),
        ('train: images/train\nnames: ["a\\nb"]', r"'a\\nb' is not plain text"),
        pytest.param(f"path: {'x' * 300}\ntrain: {'y' * 300}\nnames: [a]", "not found", id="long names"),
        ("train: ../lost\nnames: [a]", "tried .*/lost, .*/data/lost"),
    ],
)
def test_a_faulty_yaml_file_is_refused(lines, cause):
    put(make_dataset({"train/a.jpg": ""}) / "data.yaml", lines)
    with pytest.raises(TwostepError, match=f"data.yaml.*{cause}"):
        Dataset.load("data")


def test_an_absent_split_fails_only_when_it_is_used():
    put(make_dataset({"val/a.jpg": f"0 {BOX}"}) / "data.yaml", "train: gone\nval: images/val\nnames: [a]")
    assert found("data", "val") == [("a.jpg", [0])]
    for split, cause in ("train", "tried .*gone"), ("test", "no 'test' split, only val"):
        with pytest.raises(TwostepError, match=cause):
            found("data", split)


@pytest.mark.parametrize("tool", ["merge --all", "crop", "split", "convert"])
@pytest.mark.parametrize("filled", [("train",), ("train", "valid")])
def test_splits_that_an_export_names_but_never_filled_are_passed_over(tool, filled):
    for split in filled:
        for number in range(4):
            pair(f"set/{split}/images/{number}.jpg", f"set/{split}/labels/{number}.txt")
    put("set/data.yaml", "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [a, b]")
    succeed("data", *tool.split(), "--out", "out", "set")
    assert len([*Path("out").rglob("*.jpg"), *Path("out").rglob("*.png")]) == 4 * len(filled)
    assert not Dataset.load("set").missing
    with pytest.raises(TwostepError, match=r"test: not found; tried .*set/test/images"):
        found("set", "test")


@pytest.mark.parametrize("line", ["test: images/tset", "test: /unmounted/test/images", "val: valid/images"])
def test_a_split_that_may_only_be_misnamed_is_not_passed_over(line):
    make_dataset({"train/a.jpg": f"0 {BOX}", "val/b.jpg": f"0 {BOX}"})
    put("data/data.yaml", f"train: images/train\n{line}\nnames: [a]")
    assert "not found" in refusal("data", "merge", "data", "--all", "--out", "out")


def test_a_list_file_may_hold_paths_with_two_slashes_but_no_folders():
    pair("set/images/1.jpg", "set/labels/1.txt")
    put("set/data.yaml", "val: val.txt\nnames: [a, b]")
    put("set/val.txt", f"/{Path('set/images/1.jpg').absolute()}")
    assert found("set", "val") == [("1.jpg", [1])]
    put("set/val.txt", "images")
    with pytest.raises(TwostepError, match=r"val\.txt: 'images' is a folder"):
        found("set", "val")


def test_edited_labels_are_used_and_a_split_without_any_is_an_error():
    dataset = Dataset.load(make_dataset({"val/a.jpg": f"0 {BOX}", "val/b.jpg": ""}))
    Path("data/labels/val/b.txt").unlink()
    assert found(dataset, "val") == [("a.jpg", [0]), ("b.jpg", [])]
    put("data/labels/val/a.txt", "")
    with pytest.raises(TwostepError, match=r"no labels.*labels/val/a\.txt"):
        dataset.labelled("val")
