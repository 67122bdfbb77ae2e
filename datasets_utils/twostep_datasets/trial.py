"""A flat detector's answers on one split: what it confuses, and what perfect classifiers would mend."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from twostep.base.boxes import Floats, iou, nms
from twostep.base.dataset import Dataset
from twostep.base.detections import Detections
from twostep.base.errors import ImageError, TwostepError, listing
from twostep.base.progress import Progress
from twostep.evaluation.coco import Truth, mean_ap
from twostep.evaluation.operating_point import MATCH_IOU
from twostep.evaluation.run import RANKING
from twostep.pipeline import Pipeline
from twostep_datasets.inputs import Location, image_of


@dataclass(frozen=True)
class Trial:
    """Each image's objects, and its detections, best first, under the dataset's class ids."""

    class_count: int
    truths: list[Truth]
    found: list[Detections]

    @classmethod
    def run(
        cls, weights: Location, img_size: int | None, dataset: Dataset, split: str, progress: Progress
    ) -> Self:
        pairs = dataset.labelled(split)
        paths = [image_of(sample) for sample, _ in pairs]
        pipeline = Pipeline.load(weights, False, img_size=img_size)
        if unknown := [name for name in dataset.names if name not in pipeline.names]:
            raise TwostepError(
                f"{weights}: does not know {listing(unknown, 5)}; give a detector trained on the "
                "dataset's own classes, or none"
            )
        ours = np.array(
            [dataset.names.index(name) if name in dataset.names else -1 for name in pipeline.names]
        )
        trial = cls(len(dataset.names), [], [])
        results = progress(pipeline.stream(paths, RANKING), f"Detecting in {split}", len(paths))
        for result, (_, labels) in zip(results, pairs, strict=True):
            if result.error:
                raise ImageError(result.error)
            found = replace(result.ranked, class_id=ours[result.ranked.class_id], names=dataset.names)
            trial.found.append(found[found.class_id >= 0])
            trial.truths.append(Truth(labels.in_pixels(result.width, result.height), labels.class_id))
        return trial

    def confusion(self) -> Floats:
        """Counts of (true class, class of the most confident box on the object)."""
        counts = np.zeros((self.class_count, self.class_count))
        for truth, found in zip(self.truths, self.found, strict=True):
            for class_id, on_object in zip(
                truth.class_id, iou(truth.xyxy, found.xyxy) >= MATCH_IOU, strict=True
            ):
                counts[class_id, found.class_id[on_object][:1]] += 1
        return counts

    def map50(self, perfect: Iterable[Sequence[int]] = ()) -> float:
        """The detector's score if each group of class ids had a classifier that is never wrong."""
        found = self.found
        for group in perfect:
            found = [_named_rightly(*image, group) for image in zip(found, self.truths, strict=True)]
        return mean_ap(self.truths, found, self.class_count).map50


def _named_rightly(found: Detections, truth: Truth, group: Sequence[int]) -> Detections:
    """The group's boxes folded into one class, then each given the class of the member that it lies on."""
    folded = np.where(np.isin(found.class_id, group), -1, found.class_id)
    kept = nms(found.xyxy, found.confidence, RANKING.iou_thres, folded)
    found, members = found[kept], np.isin(truth.class_id, group)
    if not members.any():
        return found
    overlaps = iou(found.xyxy, truth.xyxy[members])
    on_member = (folded[kept] < 0) & (overlaps.max(axis=1) >= MATCH_IOU)
    true_class = truth.class_id[members][overlaps.argmax(axis=1)]
    return replace(found, class_id=np.where(on_member, true_class, found.class_id))
