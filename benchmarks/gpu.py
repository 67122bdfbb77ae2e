"""Time twostep on a GPU beside the same two networks in eager torch, from JPEG file to final boxes.

    python benchmarks/gpu.py ROAD_SIGNS --work DIR

The photos are 640 px mosaics of four test photos. It also scores the test split in each precision.
"""

import argparse
import statistics
from pathlib import Path
from time import perf_counter

import cv2
import torch
from mosaics import write_mosaics
from torchvision.ops import box_convert, nms

from twostep import Pipeline
from twostep.base.crops import cut_crops
from twostep.base.dataset import Dataset
from twostep.base.letterbox import letterbox
from twostep.cli.terminal import show_table
from twostep.config.locations import BUNDLED, DETECTOR_FILE
from twostep.detectors.decode import class_scores
from twostep.detectors.torch_decode import by_anchor, decode_boxes
from twostep.evaluation.run import evaluate
from twostep.networks.classifier import read_classifier
from twostep.networks.store import read_network
from twostep.networks.torch_network import TorchNetwork

SIZE, ROUNDS = 640, 5


def eager(folder: Path, device: str):
    """A photo at a time in fp32, with batch norm folded, NMS on the device, and its crops as one batch."""
    network = read_network(folder / DETECTOR_FILE)
    detector = TorchNetwork.from_network(network).to(device).eval()
    classifier = read_classifier(folder / "classifier.safetensors").to(device)
    heads = network.card.heads
    anchors = [torch.tensor(head.anchors, device=device) for head in heads]
    sides = (torch.arange(SIZE // head.stride, device=device) for head in heads)
    cells = [torch.stack(torch.meshgrid(side, side, indexing="xy"), dim=2)[:, :, None] for side in sides]

    def upload(pixels):
        return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255

    @torch.inference_mode()
    def run(path):
        image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        pixels, placement = letterbox(image, (SIZE, SIZE))
        levels = list(map(by_anchor, detector(upload(pixels[None])), heads, strict=True))
        boxes = torch.cat(
            [one.flatten(0, 3) for one in map(decode_boxes, levels, cells, anchors, heads, strict=True)]
        )
        scores = class_scores(torch.cat([one.flatten(0, 3) for one in levels]).sigmoid(), heads[0]).amax(
            dim=1
        )
        [passing] = (scores > 0.25).nonzero(as_tuple=True)
        xyxy = box_convert(boxes[passing], "cxcywh", "xyxy")
        xyxy = placement.to_image(xyxy[nms(xyxy, scores[passing], 0.45)].cpu().numpy())
        if len(xyxy):
            classifier(upload(cut_crops(image, xyxy, classifier.card.input_size, classifier.card.crop))).cpu()

    return run


def main(dataset: Dataset, work: Path, weights: Path, device: str) -> None:
    photos = [sample.image for sample in write_mosaics(dataset, "test", 2, work, ".jpg").samples("val")] * 2
    both, alone = (Pipeline.load(weights, two, img_size=SIZE, device=device) for two in (True, False))
    plain = eager(weights, device)
    runs = {
        "Eager torch, a photo at a time": lambda: map(plain, photos),
        "twostep, a photo at a time": lambda: map(both, photos),
        "twostep, streamed": lambda: both.stream(photos),
        "twostep, its detector alone": lambda: alone.stream(photos),
    }

    def milliseconds(run) -> float:
        start = perf_counter()
        for _ in run():
            pass
        return 1000 * (perf_counter() - start) / len(photos)

    rounds = [list(map(milliseconds, runs.values())) for _ in range(ROUNDS)]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    rows = zip(runs, medians, rounds[0], strict=True)
    show_table(
        ["", "ms a photo", "Speed-up", "First round"],
        ((name, f"{ms:.2f}", f"{medians[0] / ms:.1f}", f"{first:.2f}") for name, ms, first in rows),
    )
    for where, precision in (("cpu", "fp32"), (device, "fp32"), (device, "fp16")):
        scores = evaluate(Pipeline.load(weights, device=where, precision=precision), dataset, "test").scores
        print(f"{where}, {precision}: mAP50 {scores.map50:.2%}, mAP50-95 {scores.map50_95:.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--weights", type=Path, default=BUNDLED, help="a folder written by fit")
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    main(Dataset.load(args.dataset), args.work, args.weights, args.device)
