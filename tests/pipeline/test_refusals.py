"""A configuration that cannot work is refused in one line, before the first image."""

from pathlib import Path

import pytest

from support import refusal
from toy_setup import CLASSES, FLAGS, VEHICLES, configure, in_a_row, save


@pytest.fixture(autouse=True)
def photo(toys):
    save("a.png", in_a_row((0, 0.8, 0)))
    yield
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("models", "words"),
    [
        (VEHICLES + "  treshold: 0.3", ["models.yml", "'treshold'", "did you mean 'threshold'"]),
        (VEHICLES + "  crop: {margn: 0.3}", ["'margn'", "did you mean 'margin'"]),
        (VEHICLES + "  threshold: 85", ["threshold", "85"]),
        (VEHICLES + "  threshold: 0,3", ["threshold", "0,3"]),
        (VEHICLES + VEHICLES, ["models.yml, line 6", "'0' is repeated"]),
        (VEHICLES + "  input_size: [48, 32]", ["[48, 32]", "[16, 16]", "plugin 'table'"]),
        (VEHICLES + "  class_mapping: {3: 0}", ["3 outputs", "no output 3"]),
        (VEHICLES + "  class_mapping: {0: 4}", ["no class 4", "0 to 3"]),
        (VEHICLES + "  class_mapping: {0: -2}", ["no class -2"]),
        (VEHICLES + "  class_mapping: {0: Taxy}", ["'Taxy'", "did you mean 'Taxi'"]),
        (VEHICLES + "  class_mapping: {0: Car, Car: Van}", ["two targets"]),
        (VEHICLES + "  class_mapping: {0: [1, 2]}", ["expected one class"]),
        (VEHICLES.replace("0:", "3:", 1), ["no box has this class", "0 (CarTaxi)"]),
        (VEHICLES.replace("0:", "Bus:", 1), ["no class 'Bus'"]),
        (VEHICLES.replace("Car, Taxi, Van", "a, b, c"), ["needs a class_mapping", "a, b, c"]),
        (VEHICLES.replace(", Van]", "]"), ["3 probabilities", "2 labels"]),
        (VEHICLES.replace("table", "tabel"), ["'tabel'", "did you mean 'table'"]),
        (VEHICLES.replace("labels", "lables"), ["no option 'lables'", "did you mean 'labels'"]),
        ("0: {plugin: table}", ["needs the option rows"]),
        ("0: {plugin: tflite}", ["needs a model"]),
        ("0: {plugin: table, options: {rows: [[-3, 5]]}}", ["plugin 'table'", "logits: true"]),
        ("0: {plugin: table, options: {rows: [[nan, 1]]}}", ["plugin 'table'", "NaN"]),
        ("0: {plugin: table, options: {rows: [[[0, 1]]]}}", ["plugin 'table'", "(1, 1, 2)"]),
        ("0: {model: gone.tflite}", ["gone.tflite not found", "models/imgclassifiers"]),
        ("0: {model: a.png}", ["no classifier plugin named 'png'"]),
        ("0: {model: a.png, plugin: tflite}", ["plugin 'tflite'", "a.png"]),
        ("0:", ["needs a model or a plugin"]),
        ("0: car.tflite", ["models.yml: 0", "key: value"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_models_file(models, words):
    configure(models)
    message = refusal("detect", *FLAGS, "--source", "a.png")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        (CLASSES.replace("nc: 4", "nc: 5"), ["classes.yml", "nc is 5", "lists 4"]),
        (
            CLASSES.replace("[CarTaxi, Person]", "[Person, CarTaxi]"),
            ["(Person, CarTaxi)", "(Car/Taxi, Person)"],
        ),
        (CLASSES.replace("[CarTaxi, Person]", "[CarTaxi]"), ["toy.blobs has 2"]),
        (CLASSES.replace("{CarTaxi", "{Cars"), ["mapping", "'Cars'"]),
        (CLASSES.replace("merged_names", "merged_name"), ["did you mean 'merged_names'"]),
        (CLASSES + "groups: {CarTaxi: [Car, Taxi], Person: [Person, Taxi]}", ["'Taxi' is in more than one"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_classes_file(classes, words):
    configure(classes=classes)
    message = refusal("detect", *FLAGS, "--source", "a.png")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--source", "nowhere"], "nowhere: no such file"),
        (["--source", ""], "the source is empty"),
        (["--source", "*.jpg"], "no images or videos found"),
        (["--weights", "gone.pt"], "gone.pt: no such file"),
        (["--weights", "classes.yml"], "classes.yml: no detector plugin"),
        (["--weights", "huge.pt"], "huge.pt: larger than the limit"),
        (["--conf", "25"], "conf_thres must be from 0 to 1"),
        (["--img", "0"], "img_size must be"),
        (["--device", "gpu"], "unknown device 'gpu'"),
        (["--device", "99"], "not available"),
        (["--classes", "Taxy"], "did you mean 'Taxi'"),
        (["--second-stage", "models.yml"], "expected the folder"),
        (["--project", ".", "--name", ".", "--exist-ok"], "holds the input"),
    ],
)
def test_flags(flags, words):
    with Path("huge.pt").open("wb") as sparse:
        sparse.truncate(5 * 10**9)
    configure()
    assert words in refusal("detect", *FLAGS, "--source", "a.png", *flags)
