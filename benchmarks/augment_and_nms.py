"""What `--augment` and `--nms diou` do to a detector's mAP and time.

    python benchmarks/augment_and_nms.py WEIGHTS DATA [--task val] [--img-size PX]

mAP is that of `twostep test`. Time is CPU time from file to boxes, on one thread, at the thresholds
of `twostep detect`; the settings take turns on each photo, so that they meet the same load.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from twostep import Pipeline
from twostep.base.dataset import Dataset
from twostep.cli.terminal import show_table
from twostep.evaluation.run import RANKING, evaluate

SETTINGS = {"default": {}, "--augment": {"augment": True}, "--nms diou": {"nms": "diou"}}
TIMED_PHOTOS = 100

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("weights", type=Path)
parser.add_argument("data", type=Dataset.load)
parser.add_argument("--task", default="val")
parser.add_argument("--img-size", type=int)
args = parser.parse_args()

pipelines = {
    name: Pipeline.load(args.weights, False, img_size=args.img_size, threads=1, **settings)
    for name, settings in SETTINGS.items()
}
warm_up, *samples = args.data.samples(args.task)[: TIMED_PHOTOS + 1]
for pipeline in pipelines.values():
    pipeline(warm_up.image)
seconds = Counter()
for sample in samples:
    for name, pipeline in pipelines.items():
        start = time.process_time()
        pipeline(sample.image)
        seconds[name] += time.process_time() - start

rows = []
for name, pipeline in pipelines.items():
    ranking = replace(RANKING, nms=pipeline.selection.nms)
    scores = evaluate(pipeline, args.data, args.task, ranking=ranking).scores
    figures = 100 * scores.map50, 100 * scores.map50_95, 1000 * seconds[name] / len(samples)
    rows.append([name, *(f"{figure:.1f}" for figure in figures)])
show_table(["", "mAP50", "mAP50-95", "CPU ms a photo"], rows)
