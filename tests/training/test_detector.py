import csv
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import timm
import torch
from torchvision.ops import box_convert, box_iou, generalized_box_iou

from support import REFERENCE, ROOT, SHARED, kill_while_writing, needs_shared, refusal, succeed
from twostep import Pipeline
from twostep.base.boxes import iou, to_corners
from twostep.base.dataset import Dataset
from twostep.base.images import read_image
from twostep.base.transforms import gradient_magnitude
from twostep.detectors.decode import decode_grids
from twostep.detectors.torch_decode import by_anchor
from twostep.networks.cards import DetectorCard, Head
from twostep.networks.store import read_network
from twostep.networks.torch_network import TorchNetwork
from twostep.training.detector.anchors import fit_anchors
from twostep.training.detector.assignment import Targets, assign, find_candidates
from twostep.training.detector.data import Batches
from twostep.training.detector.examples import read_examples
from twostep.training.detector.loss import detection_losses
from twostep.training.detector.model import build_module, locate_start, read_start
from twostep.training.detector.overlap import paired_overlap
from twostep.training.detector.train import train_detector
from twostep.training.optimiser import Muon
from twostep.training.settings import DetectorRecipe, Display, Resources

QUICK = {"weights": "yolo-minimal", "img_size": 64, "batch_size": 2}
ONE_STEP = "--minutes", 1e-6, "--img-size", 64, "--batch-size", 2
ANCHORS = (12.0, 16.0), (30.0, 24.0)


def targets_of(boxes, classes):
    return Targets(torch.zeros(len(boxes), dtype=int), torch.tensor(classes), torch.tensor(boxes))


def test_overlaps_agree_with_torchvision():
    first, second = torch.rand(2, 50, 4, generator=torch.manual_seed(0)) * 40 + 1
    corners = [box_convert(boxes, "cxcywh", "xyxy") for boxes in (first, second)]
    for ours, oracle in zip(paired_overlap(first, second), (box_iou, generalized_box_iou), strict=True):
        torch.testing.assert_close(ours, oracle(*corners).diagonal())


@pytest.mark.parametrize(
    ("centre_scale", "coding"), [(2, "squared"), (1, "exponential"), (1.2, "exponential")]
)
def test_grids_that_minimise_the_loss_decode_to_the_labels(centre_scale, coding):
    heads = [Head(stride=s, anchors=ANCHORS, centre_scale=centre_scale, size_coding=coding) for s in (8, 16)]
    targets = targets_of([[13.0, 21, 14, 20], [77, 43, 36, 26]], [1, 0])
    grids = [torch.zeros(1, 14, 64 // head.stride, 96 // head.stride, requires_grad=True) for head in heads]
    optimiser = torch.optim.Adam(grids, 0.1)
    for _ in range(120):
        optimiser.zero_grad()
        sum(detection_losses(grids, heads, targets).values()).backward()
        optimiser.step()
    xyxy, scores = decode_grids([grid[0].detach().numpy() for grid in grids], heads, 0.5)
    overlaps = iou(xyxy, to_corners(targets.boxes.numpy()))
    assert overlaps.max(axis=0).min() > 0.9
    assert overlaps.max(axis=1).min() > 0.8
    assert (scores.argmax(axis=1) == targets.class_id.numpy()[overlaps.argmax(axis=1)]).all()


def test_crowded_objects_share_no_prediction_and_an_outsized_one_still_has_one():
    head = Head(stride=8, anchors=ANCHORS)
    targets = targets_of([[20.0, 20, 12, 16], [22, 21, 28, 24], [50, 50, 400, 2]], [0, 0, 0])
    candidates = find_candidates([by_anchor(torch.zeros(1, 12, 8, 8), head)], [head], targets)
    matched = assign(candidates, targets)
    assert matched.any(dim=1).all()
    assert len(candidates.slot[matched].unique()) == matched.sum()


def test_a_batch_without_objects_trains_objectness_alone():
    nothing = Targets(torch.zeros(0, dtype=int), torch.zeros(0, dtype=int), torch.zeros(0, 4))
    losses = detection_losses([torch.zeros(1, 14, 2, 2)], [Head(stride=8, anchors=ANCHORS)], nothing)
    assert losses == {"box": 0, "class": 0, "object": pytest.approx(8 * np.log(2))}


def test_anchors_find_the_sizes_and_the_small_ones_go_to_the_fine_grid():
    true = np.array([[10, 20], [30, 12], [80, 90], [200, 120]])
    sizes = np.repeat(true, 100, axis=0) * np.random.default_rng(0).uniform(0.9, 1.1, (400, 2))
    coarse, fine = fit_anchors([Head(stride=stride, anchors=ANCHORS) for stride in (32, 16)], sizes)
    np.testing.assert_allclose([*fine.anchors, *coarse.anchors], true, rtol=0.03)


def test_muon_steps_follow_the_singular_value_decomposition():
    torch.manual_seed(0)
    shapes = [(48, 16, 1, 1), (131, 32, 3, 3), (16, 8, 3, 3)]
    kernels = [torch.randn(shape).to(memory_format=torch.channels_last) for shape in shapes]
    before = [kernel.clone() for kernel in kernels]
    for kernel in kernels:
        kernel.grad = torch.randn_like(kernel).mul_(torch.linspace(0.2, 2, len(kernel)).view(-1, 1, 1, 1))
    gradients = [kernel.grad.flatten(1).clone() for kernel in kernels]
    Muon([{"params": kernels, "lr": 0.01}]).step()
    for kernel, old, gradient, blocks in zip(kernels, before, gradients, [1, 2, 1], strict=True):
        torch.testing.assert_close(kernel.norm(), old.norm())
        for step, block in zip((old - kernel).chunk(blocks), gradient.chunk(blocks), strict=True):
            left, _, right = torch.linalg.svd(block, full_matrices=False)
            assert torch.cosine_similarity(step.flatten(), (left @ right).flatten(), dim=0) > 0.97


@pytest.mark.parametrize("resize", ["letterbox", "stretch"])
def test_augmented_boxes_stay_on_their_objects(shapes, resize):
    examples = read_examples(Dataset.load(shapes), "train")
    heads = (Head(stride=16, anchors=ANCHORS),)
    card = DetectorCard(names=("a", "b", "disc"), heads=heads, input_size=(128, 128), resize=resize)
    shares = []
    for step in range(10):
        batch = Batches(examples, card, 4, seed=0)(step, progress=0)
        is_red = batch.pixels[..., 0] > 1.7 * batch.pixels[..., 1:].max(axis=3)
        discs = batch.class_id == 2
        for image, (x1, y1, x2, y2) in zip(
            batch.image[discs], to_corners(batch.boxes[discs]).round().astype(int), strict=True
        ):
            shares.append(is_red[image, y1:y2, x1:x2].mean())
    assert np.median(shares) == pytest.approx(np.pi / 4, abs=0.05)
    assert np.percentile(shares, 10) > 0.55


def test_the_mobile_backbone_starts_as_timm_has_it():
    start = read_start(locate_start("yolo-mobile"), ("thing",))
    module, seen = build_module(start).eval(), []
    module.layers[start.backbone[-1] + 1].register_forward_hook(lambda _, __, output: seen.append(output))
    oracle = timm.create_model("mobilenetv4_conv_small.e2400_r224_in1k", pretrained=True).eval()
    mean, std = (torch.tensor(oracle.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    images = torch.rand(1, 3, 96, 96, generator=torch.manual_seed(0))
    # Padding is black for us and the mean colour for timm, so timm is given a black border.
    oracle.conv_stem.padding = 0, 0
    with torch.no_grad():
        module(images)
        stem = oracle.bn1(oracle.conv_stem((torch.nn.functional.pad(images, [1] * 4) - mean) / std))
        torch.testing.assert_close(seen[0], oracle.blocks[:4](stem), atol=2e-3, rtol=1e-3)


def test_a_resumed_run_ends_with_the_very_same_weights(shapes):
    def interrupt(line):
        if line.startswith("epoch"):
            raise KeyboardInterrupt

    dataset, settings = Dataset.load(shapes), (DetectorRecipe(epochs=2, **QUICK), Resources())
    train_detector(dataset, Path("whole"), *settings)
    with pytest.raises(KeyboardInterrupt):
        train_detector(dataset, Path("parts"), *settings, Display(say=interrupt))
    kill_while_writing("parts/resume.pt")
    assert train_detector(dataset, Path("parts"), *settings).number == 2
    assert {path.name for path in Path("parts").iterdir()} == {path.name for path in Path("whole").iterdir()}
    whole, parts = (read_network(Path(run, "detector.safetensors")) for run in ("whole", "parts"))
    np.testing.assert_equal(whole.weights, parts.weights)
    assert not whole.card.mirrored
    with Path("parts/history.csv").open() as file:
        assert [row["epoch"] for row in csv.DictReader(file)] == ["1", "2"]
    assert len(ElementTree.parse("parts/curves.svg").findall(".//{*}polyline")) == 5


def test_a_run_that_stops_gaining_ends_early_with_its_best_model(shapes, monkeypatch):
    scores = iter([0.3, 0.5, 0.4, 0.2, 0.9])
    monkeypatch.setattr(
        "twostep.training.detector.train.score_detector", lambda *_: {"map50": next(scores), "map50_95": 0}
    )
    saved = []
    display = Display(
        say=lambda _: saved.extend(path.read_bytes() for path in Path("out").glob("*.safetensors"))
    )
    recipe = DetectorRecipe(patience=2, **QUICK)
    assert train_detector(Dataset.load(shapes), Path("out"), recipe, Resources(), display).number == 2
    assert saved[0] != saved[1] == saved[2] == saved[3]
    assert len(saved) == 4


def test_a_model_trained_on_gradients_is_given_them(shapes):
    options = "--weights", "yolo-minimal", "--transform", "gradient", "--epochs", 2, "--batch-size", 6
    succeed("train-detector", shapes, "--out", "out", *options)
    network, image = read_network(Path("out/detector.safetensors")), read_image(shapes / "images/test/0.png")
    edges = torch.tensor(gradient_magnitude(image)).permute(2, 0, 1)[None] / 255
    [grid] = TorchNetwork.from_network(network).eval()(edges)
    _, scores = decode_grids([grid[0].detach().numpy()], network.card.heads, 0.01)
    found = Pipeline.load("out", conf_thres=0.01, precision="fp32")(image)
    assert grid.shape == (1, 8, 8, 8)
    assert found.confidence[0] == pytest.approx(scores.max(), abs=1e-3)


@pytest.mark.parametrize(
    "start",
    [
        *sorted((ROOT / "cfg/detectors").glob("*.yaml")),
        pytest.param(SHARED / "models/darknet/yolo-fastest-1.1-xl.cfg", marks=needs_shared),
    ],
    ids=lambda path: path.name,
)
def test_every_description_trains(shapes, start):
    succeed("train-detector", shapes, "--out", "out", "--cfg", start, *ONE_STEP)
    assert read_network(Path("out/detector.safetensors")).card.names == Dataset.load(shapes).names


@needs_shared
@pytest.mark.parametrize(
    "start",
    [REFERENCE / "merged.pt", SHARED / "models/darknet/yolo-fastest-1.1-xl.weights"],
    ids=["pt", "darknet"],
)
def test_a_frozen_backbone_stays_as_it_was(shapes, start):
    succeed("train-detector", shapes, "--out", "out", "--weights", start, "--freeze-backbone", *ONE_STEP)
    before, after = read_network(start), read_network(Path("out/detector.safetensors"))
    means = [name for name in after.weights if name.endswith("running_mean")]
    np.testing.assert_array_equal(after.weights[means[0]], before.weights[means[0]])
    np.testing.assert_array_equal(after.weights["1.conv.weight"], np.float16(before.weights["1.conv.weight"]))
    assert (after.weights[means[-1]] != before.weights[means[-1]]).any()
    assert after.card.resize == before.card.resize


def test_frozen_batch_norm_keeps_its_statistics_while_the_kernels_learn(shapes, fitted):
    start = fitted / "detector.safetensors"
    succeed("train-detector", shapes, "--out", "out", "--weights", start, "--freeze-norm", *ONE_STEP)
    before, after = read_network(start).weights, read_network(Path("out/detector.safetensors")).weights
    for name in filter(lambda name: "running" in name, before):
        np.testing.assert_array_equal(after[name], before[name])
    assert (after["1.conv.weight"] != before["1.conv.weight"]).any()
    assert "only a trained model" in refusal("train-detector", shapes, "--out", "new", "--freeze-norm")


def test_classes_whose_names_stay_keep_their_outputs(fitted):
    path = fitted / "detector.safetensors"
    old, new = read_network(path), read_start(locate_start(str(fitted)), ("disc", "new", "other"))
    kernel = f"{old.graph.outputs[0]}.conv.weight"
    np.testing.assert_array_equal(new.weights[kernel][:6], old.weights[kernel][[0, 1, 2, 3, 4, 6]])
    assert not new.weights[kernel][6:].any()


def test_bad_input_is_refused_and_nothing_is_overwritten(shapes):
    command = "train-detector", "data", "--weights", "yolo-minimal", "--out"
    shutil.copytree(shapes, "data")
    assert "no trained backbone" in refusal(*command, "out", "--freeze-backbone")
    assert "not empty" in refusal(*command, shapes)
    Path("data/images/train/3.png").write_text("not a picture")
    assert "3.png" in refusal(*command, "out")
    assert not Path("out").exists()
