"""What each key of the two configuration files does, with answers that are known exactly."""

import numpy as np
import pytest

from toy_setup import CLASSES, VEHICLES, configure, in_a_row, left_to_right, load
from toys.toy_plugins import paint
from twostep import Pipeline
from twostep.evaluation.run import RANKING

pytestmark = pytest.mark.usefixtures("toys")

SCENE = in_a_row((0, 0.8, 0), (0, 0.6, 1), (0, 0.4, 2), (1, 1.0, 0))
FILTER = """
id:
  plugin: table
  options: {rows: [[0.1, 0.9], [0.8, 0.2], [0.4, 0.6]]}
  class_mapping: {0: -1, 1: id}
"""


def test_product_score_is_the_default():
    found = load()(SCENE)
    assert left_to_right(found) == [("Car", 0.72), ("Taxi", 0.42), ("Van", 0.16), ("Person", 1.0)]
    assert found.class_id.tolist() == [1, 0, 2, 3]
    assert found.detector_class.tolist() == ["Person", "CarTaxi", "CarTaxi", "CarTaxi"]
    np.testing.assert_allclose(found.detector_confidence, [1, 0.8, 0.6, 0.4])


def test_detector_score_and_conf_thres_use_the_detectors_confidence():
    found = load(score="detector", conf_thres=0.5)(SCENE)
    assert left_to_right(found) == [("Car", 0.8), ("Taxi", 0.6), ("Person", 1.0)]


def test_a_filter_drops_or_keeps_and_its_probability_counts():
    assert left_to_right(load(FILTER + VEHICLES)(SCENE)) == [("Car", 0.648), ("Van", 0.096), ("Person", 0.9)]


@pytest.mark.parametrize(
    ("extra", "third"),
    [
        ("threshold: 0.5", []),
        ("threshold: 0.5\n  unsure: keep", [("CarTaxi", 0.4)]),
        ("threshold: 0.4", [("Van", 0.16)]),
    ],
)
def test_threshold_and_unsure(extra, third):
    found = load(f"{VEHICLES}  {extra}")(SCENE)
    assert left_to_right(found) == [("Car", 0.72), ("Taxi", 0.42), *third, ("Person", 1.0)]


def test_an_unclassified_box_never_takes_the_stand_in_class():
    found = load(FILTER)(SCENE)
    assert left_to_right(found) == [("CarTaxi", 0.72), ("CarTaxi", 0.24), ("Person", 0.9)]
    assert found.class_id.tolist() == [1, 4, 4]


def test_a_group_named_like_its_stand_in_still_gets_its_own_id():
    pipeline = load(VEHICLES + "  min_size: 21", CLASSES.replace("CarTaxi", "Car"), ["Car", "Person"])
    assert pipeline(SCENE).class_id.tolist() == [1, 4, 4, 4]
    assert pipeline.names[4] == "Car (group)"


def test_min_size_and_skip_above_spare_the_classifier(toys):
    assert [name for name, _ in left_to_right(load(VEHICLES + "  min_size: 21")(SCENE))][:3] == [
        "CarTaxi"
    ] * 3
    assert toys.batches == []
    found = load(FILTER + "  skip_above: 0.5")(SCENE)
    assert left_to_right(found) == [("CarTaxi", 0.8), ("CarTaxi", 0.6), ("CarTaxi", 0.24), ("Person", 1.0)]


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ("{0: 0, 1: 2, 2: 2}", [("Car", 0.72), ("Taxi", 0.48), ("Taxi", 0.28)]),
        ("{Taxi: Taxi, Van: Van}", [("Taxi", 0.048), ("Taxi", 0.42), ("Van", 0.16)]),
        ("{'*': -1, Car: Car}", [("Car", 0.72)]),
        ("{0: id, '*': Van}", [("Car", 0.72), ("Van", 0.48), ("Van", 0.28)]),
    ],
    ids=["summed", "not renormalised", "wildcard", "id beside classes"],
)
def test_class_mapping(mapping, expected):
    assert left_to_right(load(f"{VEHICLES}  class_mapping: {mapping}")(SCENE))[:-1] == expected


@pytest.mark.parametrize("key", ["Car", "CarTaxi", "Car/Taxi", "'0'"])
def test_keys_may_be_names(key):
    assert left_to_right(load(VEHICLES.replace("0:", f"{key}:", 1))(SCENE))[1] == ("Taxi", 0.42)


def test_the_key_is_the_class_after_mapping():
    classes = CLASSES.replace("CarTaxi: 0", "CarTaxi: 2")
    assert left_to_right(load(VEHICLES.replace("0:", "2:", 1), classes)(SCENE))[0] == ("Car", 0.72)


def test_a_later_entry_refines_an_earlier_ones_class():
    refine = "Taxi:\n  plugin: table\n  options: {rows: [[0.5]]}\n  class_mapping: {1: Van}"
    assert left_to_right(load(VEHICLES + refine)(SCENE))[:2] == [("Car", 0.72), ("Van", 0.21)]


def test_one_model_in_several_entries_is_loaded_once_and_sees_each_box_once(toys):
    models = """
id: &shared
  plugin: table
  options: {rows: [[0.1, 0.8, 0.1], [0.6, 0.2, 0.2], [0, 0.3, 0.7]], labels: [background, Car, Taxi]}
  class_mapping: {background: -1, "*": id}
CarTaxi:
  <<: *shared
  class_mapping: {Car: Car, Taxi: Taxi}
"""
    assert [name for name, _ in left_to_right(load(models)(SCENE))] == ["Car", "Taxi", "Person"]
    assert (len(toys.loads), sum(map(len, toys.batches))) == (1, 4)


def test_crops_are_batched_across_images_up_to_batch_size(toys):
    empty = np.zeros((20, 20, 3), np.uint8)
    results = list(load(VEHICLES + "  batch_size: 4").stream([SCENE, empty, SCENE, SCENE]))
    assert [len(batch) for batch in toys.batches] == [4, 4, 1]
    assert [len(result.detections) for result in results] == [4, 0, 4, 4]
    assert left_to_right(results[3].detections) == left_to_right(results[0].detections)


def test_crop_setting_reaches_the_plugin(toys):
    load(VEHICLES + "  crop: {margin: 0.5}")(in_a_row((1, 1, 0), (0, 0.8, 0))[:, 28:])
    assert toys.batches[0][0, :, 8, 0].tolist() == [0] * 4 + [40] * 8 + [0] * 4


def test_boxes_at_the_border_and_of_one_pixel_stay_aligned():
    scene = paint(
        [((0, 0, 9, 9), 0, 0.8, 1), ((50, 50, 51, 51), 0, 0.8, 2), ((150, 110, 160, 120), 0, 0.8, 0)]
    )
    assert left_to_right(load()(scene)) == [("Taxi", 0.56), ("Van", 0.32), ("Car", 0.72)]


def test_groups_fold_a_flat_detector():
    classes = "names: [Car, Person, Taxi, Van]\ngroups: {Vehicle: [Car, Taxi, Van]}"
    found = load(classes=classes, detector=["Car", "Person", "Taxi", "Van"])(
        in_a_row((3, 0.8, 0), (2, 0.6, 1), (1, 1, 0))
    )
    assert left_to_right(found) == [("Car", 0.72), ("Taxi", 0.42), ("Person", 1.0)]
    assert found.detector_class.tolist() == ["Person", "Vehicle", "Vehicle"]


def test_folded_scores_may_pass_the_threshold_together():
    def detect(frame, threshold):
        scores = np.array([[0.1, 0, 0.1, 0.1]])
        return ([[5, 20, 25, 40]], scores) if scores.max() > threshold else ([], [])

    pipeline = load(
        classes="names: [Car, Person, Taxi, Van]\ngroups: {V: [0, 2, 3]}",
        detector=["Car", "Person", "Taxi", "Van"],
    )
    pipeline.first_stage._detect = detect
    assert left_to_right(pipeline(SCENE)) == [("Car", 0.27)]


def test_a_single_sigmoid_is_two_classes_and_logits_are_mended_by_the_option():
    sigmoid = "0:\n  plugin: table\n  options: {rows: [[0.25], [0.9]]}\n  class_mapping: {0: Car, 1: Taxi}"
    assert left_to_right(load(sigmoid)(SCENE))[:2] == [("Car", 0.6), ("Taxi", 0.54)]
    logits = "0:\n  plugin: table\n  logits: true\n  options: {rows: [[-3, -1.9014]], labels: [Car, Taxi]}"
    assert left_to_right(load(logits)(SCENE))[0] == ("Taxi", 0.6)


def test_ranking_lists_a_box_under_each_class_that_it_may_be(toys):
    [result] = load().stream([in_a_row((0, 0.8, 1))], RANKING)
    assert left_to_right(result.ranked) == [("Taxi", 0.56), ("Car", 0.16), ("Van", 0.08)]
    assert left_to_right(result.detections) == [("Taxi", 0.56)]
    assert sum(map(len, toys.batches)) == 1


def test_classes_filter_applies_to_the_final_classes():
    configure()
    assert Pipeline.load("toy.blobs", classes=["Taxi", 1])(SCENE).class_name.tolist() == ["Person", "Taxi"]
    assert Pipeline.load("toy.blobs", classes="Van")(SCENE).class_name.tolist() == ["Van"]


def test_names_that_yaml_would_turn_into_other_things():
    classes = "names: [no, on, 1, 007]\nmerged_names: [CarTaxi, on]\nmapping: {CarTaxi: no}"
    found = load(VEHICLES + "  class_mapping: {0: no, 1: '1', 2: '007'}", classes, ["CarTaxi", "on"])(SCENE)
    assert [name for name, _ in left_to_right(found)] == ["no", "1", "007", "on"]
