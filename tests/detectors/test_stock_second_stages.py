"""Other people's classifiers behind another's detector, with no training."""

from pathlib import Path

import numpy as np
import pytest

from support import ROOT, SHARED, needs_shared
from twostep import Pipeline
from twostep.base.boxes import iou

DARKNET = SHARED / "models/darknet/yolo-fastest-1.1-xl.weights"
BIRDS = SHARED / "models/tflite"

pytestmark = needs_shared


def test_bird_classifier_names_the_parrot():
    labels = BIRDS / "inat_bird_labels.txt"
    Path("classes.yml").write_text("names: [Scarlet Macaw]")
    Path("models.yml").write_text(
        f"bird:\n  model: {next(BIRDS.glob('*.tflite'))}\n  labels: {labels}\n"
        "  class_mapping: {Ara macao (Scarlet Macaw): Scarlet Macaw}\n  threshold: 0.3\n"
    )
    found = Pipeline.load(DARKNET, ".", threads=1)(BIRDS / "parrot.jpg")
    assert found.class_name.tolist() == ["Scarlet Macaw"]
    assert iou(found.xyxy, np.array([[96, 83, 446, 893]])) > 0.9


@pytest.fixture(scope="module")
def imagenet():
    return Pipeline.load(DARKNET, ROOT / "cfg/imagenet", threads=1)


def test_imagenet_stage_names_birds_and_leaves_other_classes(imagenet):
    assert imagenet(BIRDS / "parrot.jpg").class_name.tolist() == ["macaw"]
    room = imagenet(SHARED / "data/coco_val128/images/val/000000000139.jpg")
    assert "chair" in room.class_name
    assert set(room.class_name) <= {*imagenet.names[:80], *imagenet.detector_names}
