import numpy as np
import pytest

import twostep_datasets
from made_datasets import put, yaml_in
from support import REFERENCE, ROAD_SIGNS, needs_shared, refusal, succeed
from twostep.base.dataset import Dataset
from twostep.base.detections import Detections
from twostep.base.errors import TwostepError
from twostep.evaluation.coco import Truth
from twostep_datasets.suggesting import confused_groups
from twostep_datasets.trial import Trial

RED_RING = ["do_not_stop", "do_not_turn_l", "do_not_turn_r", "do_not_u_turn", "no_parking"]
YELLOW_DIAMOND = ["ped_zebra_cross", "railway_crossing", "t_intersection_l", "traffic_light", "warning"]
BLUE_PLATE = ["bus_stop", "parking", "ped_crossing", "u_turn"]
SOLID_RED = ["do_not_enter", "stop"]


@needs_shared
def test_a_flat_detectors_confusion_gives_the_signs_families():
    weights = "--weights", REFERENCE / "flat.pt", "--img-size", 224
    assert "mAP50 gain" in succeed("data", "suggest-groups", ROAD_SIGNS, *weights, "--out", "groups.yml")
    groups = list(yaml_in("groups.yml")["groups"].values())
    assert RED_RING in groups
    assert YELLOW_DIAMOND in groups
    families = RED_RING, YELLOW_DIAMOND, BLUE_PLATE, SOLID_RED
    assert all(any(set(group) <= set(family) for family in families) for group in groups)
    assert list(twostep_datasets.read_groups("groups.yml").values()) == groups


@needs_shared
def test_a_merged_detector_is_refused():
    message = refusal("data", "suggest-groups", ROAD_SIGNS, "--weights", REFERENCE / "merged.pt")
    assert "merged.pt: does not know bus_stop" in message


@needs_shared
def test_imagenet_features_pair_the_signs_that_look_alike():
    dataset = Dataset.load(ROAD_SIGNS)
    pairs = [["do_not_turn_l", "do_not_turn_r"], ["t_intersection_l", "warning"]]
    wanted = {dataset.names.index(name) for pair in pairs for name in pair}
    images = [sample.image for sample, labels in dataset.labelled("val") if set(labels.class_id) <= wanted]
    put("some/val.txt", "\n".join(map(str, images)))
    put("some/data.yaml", f"val: val.txt\nnames: {list(dataset.names)}")
    try:
        suggestions = twostep_datasets.suggest_groups("some")
    except TwostepError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(str(error))
    assert list(suggestions.groups.values()) == pairs


def test_one_stray_mistake_does_not_chain_groups_and_distinct_classes_give_none():
    confusion = np.diag([6.0, 6, 0, 6, 10, 0])
    confusion[0, 1] = confusion[1, 0] = confusion[2, 3] = 4
    confusion[1, 3] = 2
    assert [group for group, _ in confused_groups(confusion, 0.1)] == [[0, 1], [2, 3]]
    assert confused_groups(np.eye(3), 0.1) == confused_groups(np.ones((1, 1)), 0.1) == []


def test_a_perfect_classifier_mends_names_within_its_group_only():
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10]], np.float32)
    found = Detections.from_detector(boxes, np.full(4, 0.9), np.array([1, 0, 3, 2]), "abcd")
    trial = Trial(4, [Truth(boxes, np.arange(4))], [found])
    assert [trial.map50(groups) for groups in ([], [[0, 2]], [[0, 1]], [[0, 1], [2, 3]])] == [0, 0, 0.5, 1]
