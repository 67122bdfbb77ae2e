"""What runs on a torch device, against OpenCV, NumPy and OpenVINO."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from twostep import Pipeline
from twostep.base.boxes import iou
from twostep.base.crops import CropStyle, cut_crops
from twostep.base.images import read_image
from twostep.base.letterbox import Placement
from twostep.base.yamlfile import write_yaml
from twostep.config.locations import BUNDLED
from twostep.engines.device_images import DeviceImages
from twostep.engines.runtime import Runtime
from twostep.engines.torch import TorchEngine
from twostep.evaluation.run import RANKING
from twostep.networks.graph import Network
from twostep.networks.store import save_network
from twostep.training.detector.model import build_module, locate_start, read_start

SAMPLES = [read_image(path) for path in sorted((BUNDLED / "samples").iterdir())]
PHOTOS = [
    cv2.resize(sample, None, fx=across, fy=down)
    for across, down in [(1, 1), (0.7, 1.1)]
    for sample in SAMPLES
]


def noise(rng, count):
    return [rng.integers(0, 256, (*rng.integers(1, 200, 2), 3), np.uint8) for _ in range(count)]


def test_letterboxed_pixels_are_opencvs(device):
    images = [*noise(np.random.default_rng(0), 30), PHOTOS[0][:128, :192], PHOTOS[0][:64, :96, ::-1].copy()]
    for place in (Placement.letterboxed, Placement.stretched):
        placements = [place(image, (96, 64)) for image in images]
        batch = DeviceImages(images, device).placed(np.arange(len(images)), placements)
        np.testing.assert_array_equal(batch.cpu(), list(map(Placement.draw, placements, images, strict=True)))


@pytest.mark.parametrize("mode", ["square", "stretch", "pad"])
def test_crops_are_the_crop_functions(device, mode):
    rng, style = np.random.default_rng(1), CropStyle(mode=mode, margin=0.1)
    images, owners = noise(rng, 5), rng.integers(5, size=200)
    xyxy = np.sort(rng.uniform(-20, 200, (200, 2, 2)), axis=1).reshape(-1, 4)
    expected = [
        cut_crops(images[n], box[None], (40, 24), style)[0] for n, box in zip(owners, xyxy, strict=True)
    ]
    np.testing.assert_array_equal(
        DeviceImages(images, device).crops(owners, xyxy, (40, 24), style).cpu(), expected
    )


def agreement(found, expected):
    """The share of boxes that the other side has too, in the same class and about as sure."""
    matched = 0
    for one, other in zip(found, expected, strict=True):
        same = (iou(one.xyxy, other.xyxy) > 0.95) & (one.class_id[:, None] == other.class_id)
        same &= np.abs(one.confidence[:, None] - other.confidence) < 0.02
        matched += same.any(axis=0).sum() + same.any(axis=1).sum()
    return matched / sum(map(len, [*found, *expected]))


def test_both_stages_give_the_cpus_answers(device):
    expected = list(map(Pipeline.load(precision="fp32"), PHOTOS))
    pipeline = Pipeline.load(device=device, engine="torch")
    Path("empty.jpg").touch()
    for _ in range(1 if device == "cpu" else 3):  # on CUDA: plain, recorded, replayed
        failed, *streamed = pipeline.stream(["empty.jpg", *PHOTOS])
        assert "empty" in failed.error
        assert agreement([result.detections for result in streamed], expected) > 0.95
        with ThreadPoolExecutor(4) as pool:
            assert agreement(list(pool.map(pipeline, PHOTOS)), expected) > 0.95
    assert len(pipeline(np.zeros((50, 70), np.uint8))) == 0


def test_a_network_that_cannot_be_recorded_still_runs(device):
    class Brightest(torch.nn.Module):
        def forward(self, images):
            return images.flatten(1) * images.max().item()

    engine = TorchEngine(Brightest(), Runtime.choose(device, "fp32", engine="torch"))
    for level in (51, 102, 153, 204):
        np.testing.assert_allclose(
            engine(np.full((1, 2, 2, 3), level, np.uint8))[0], (level / 255) ** 2, 1e-5
        )
    assert torch.rand(2, device=device).isfinite().all()  # a failed capture can leave the generator unusable


@pytest.fixture(scope="module")
def busy_detector(tmp_path_factory):
    """Random weights that find overlapping boxes of three classes everywhere, and groups to fold them by."""
    folder, start = tmp_path_factory.mktemp("busy"), read_start(locate_start("yolov7-tiny"), ("a", "b", "c"))
    torch.manual_seed(0)
    module = build_module(start)
    for layer in module.modules():
        layer.momentum = 1
    module(torch.rand(2, 3, 128, 128))  # sets batch norm's statistics
    weights = module.weights()
    for output in start.graph.outputs:
        weights[f"{output}.conv.bias"][:] = 0
    save_network(Network(start.graph, weights, start.card), folder / "detector.safetensors")
    write_yaml(folder / "folded/classes.yml", {"names": ["a", "b", "c"], "groups": {"ab": ["a", "b"]}})
    write_yaml(
        folder / "folded/models.yml",
        {"id": {"model": str(BUNDLED / "classifier.onnx"), "min_size": 9999, "class_mapping": {"*": "id"}}},
    )
    return folder


@pytest.mark.parametrize(
    "options",
    [{}, {"agnostic_nms": True, "classes": ["b", "c"]}, {"max_det": 7}, {"second_stage": "folded"}],
    ids=str,
)
def test_selection_is_the_cpus(device, busy_detector, options, monkeypatch):
    monkeypatch.chdir(busy_detector)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # near ties would fall the other way
    rng = np.random.default_rng(2)  # plain surfaces would tie exactly
    images = [rng.integers(0, 256, (side, 160, 3), np.uint8) for side in [160, 100] * 4]
    found, expected = (
        list(Pipeline.load(".", img_size=160, precision="fp32", **options, **where).stream(images, RANKING))
        for where in ({"device": device, "engine": "torch"}, {})
    )
    for column in ("detections", "ranked"):
        assert agreement(*([getattr(one, column) for one in each] for each in (found, expected))) > 0.99
