"""How many classifier calls and label changes does --track save?

python benchmarks/tracking.py VIDEO... --weights W --second-stage DIR [--img-size PX]
"""

import argparse
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from twostep import Detections, Pipeline
from twostep.pipeline.classifier import Classifier


def run(pipeline: Pipeline, video: Path, track: bool) -> tuple[list[Detections], int]:
    """Each frame's detections, and how many crops were classified."""
    with patch.object(Classifier, "predict", autospec=True, side_effect=Classifier.predict) as predict:
        frames = [result.detections for result in pipeline.stream(video, track=track)]
    return frames, sum(len(call.args[1]) for call in predict.call_args_list)


def changes_per_track(tracked: list[Detections], labelled: list[Detections]) -> tuple[float, int]:
    """Follow the tracks of one run, reading each box's label from another."""
    histories = defaultdict(list)
    for tracks, labels in zip(tracked, labelled, strict=True):
        label_at = dict(zip(map(bytes, labels.xyxy), labels.class_id, strict=True))
        for box, track in zip(map(bytes, tracks.xyxy), tracks.track_id, strict=True):
            if box in label_at:
                histories[track].append(label_at[box])
    changes = sum(before != after for history in histories.values() for before, after in pairwise(history))
    return changes / max(len(histories), 1), len(histories)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--weights")
    parser.add_argument("--second-stage", default=True)
    parser.add_argument("--img-size", type=int)
    args = parser.parse_args()
    pipeline = Pipeline.load(args.weights, args.second_stage, img_size=args.img_size)
    for video in args.videos:
        (plain, plain_crops), (tracked, tracked_crops) = (
            run(pipeline, video, track) for track in (False, True)
        )
        (before, _), (after, tracks) = (changes_per_track(tracked, labels) for labels in (plain, tracked))
        print(f"{video.name}: {len(plain)} frames, {tracks} tracks")
        print(f"  crops classified: {plain_crops} without --track, {tracked_crops} with")
        print(f"  label changes a track: {before:.2f} without, {after:.2f} with")


if __name__ == "__main__":
    main()
