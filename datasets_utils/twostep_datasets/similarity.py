"""Which classes look alike to a network that has seen only ImageNet."""

import numpy as np
import timm
import torch

from twostep.base.boxes import Floats
from twostep.base.crops import CropStyle, cut_crops
from twostep.base.dataset import Dataset, Sample
from twostep.base.errors import blaming
from twostep.base.images import Pixels, read_image
from twostep.base.labels import Labels
from twostep.base.parallel import ordered_map
from twostep.base.progress import Progress
from twostep_datasets.inputs import image_of

NETWORK = "efficientnet_b0.ra_in1k"
CROPS_PER_CLASS = 40
_SIZE = 128, 128
_BATCH = 32


def neighbour_confusion(dataset: Dataset, split: str, progress: Progress) -> Floats:
    """Counts of (a crop's class, a near neighbour's class), among as many neighbours as it has classmates."""
    chosen = _even_sample(dataset.labelled(split), len(dataset.names))
    crops = np.concatenate(list(progress(ordered_map(_crops, chosen), f"Cropping {split}", len(chosen))))
    class_id = np.concatenate([labels.class_id for _, labels in chosen])
    photo = np.repeat(np.arange(len(chosen)), [len(labels) for _, labels in chosen])
    features = _features(crops, progress)
    features -= features.mean(axis=0)
    features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    counts = np.zeros((len(dataset.names),) * 2)
    for own in np.unique(class_id):
        rows = class_id == own
        # Crops of one photo share its light and background, which says nothing of their classes.
        similarity = np.where(photo[rows, None] == photo, -np.inf, features[rows] @ features.T)
        nearest = np.argsort(-similarity, axis=1)[:, : rows.sum() - 1]
        counts[own] = np.bincount(class_id[nearest].ravel(), minlength=len(counts))
    return counts


def _even_sample(pairs: list[tuple[Sample, Labels]], class_count: int) -> list[tuple[Sample, Labels]]:
    """At most `CROPS_PER_CLASS` objects of each class, each from another photo."""
    room = np.full(class_count, CROPS_PER_CLASS)
    chosen = []
    for place in np.random.default_rng(0).permutation(len(pairs)):
        sample, labels = pairs[place]
        present, first = np.unique(labels.class_id, return_index=True)
        if len(rows := first[room[present] > 0]):
            room[present] -= 1
            chosen.append((sample, Labels(labels.class_id[rows], labels.xyxy[rows])))
    return chosen


def _crops(pair: tuple[Sample, Labels]) -> Pixels:
    sample, labels = pair
    pixels = read_image(image_of(sample))
    return cut_crops(pixels, labels.in_pixels(pixels.shape[1], pixels.shape[0]), _SIZE, CropStyle())


@torch.inference_mode()
def _features(crops: Pixels, progress: Progress) -> Floats:
    with blaming(NETWORK, "cannot download these ImageNet weights; give a detector instead"):
        network = timm.create_model(NETWORK, pretrained=True, num_classes=0)
    network.eval().to(memory_format=torch.channels_last)
    mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    batches = torch.from_numpy(crops).split(_BATCH)
    shown = progress(batches, "Comparing crops", len(batches))
    return torch.cat([network(((batch / 255 - mean) / std).permute(0, 3, 1, 2)) for batch in shown]).numpy()
