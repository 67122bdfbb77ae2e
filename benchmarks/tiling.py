"""How much of the photos' own mAP50 does --tile recover on large mosaics of them?

python benchmarks/tiling.py DATA --task test --tile 640 [--weights W --img-size PX]

--img-size is the size for one photo; tiles are run at the same scale. The photos must be of one size.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from mosaics import write_mosaics

from twostep import Pipeline
from twostep.base.dataset import Dataset
from twostep.base.images import read_image_size
from twostep.evaluation.run import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--weights")
    parser.add_argument("--second-stage", default=True)
    parser.add_argument("--task", default="val")
    parser.add_argument("--img-size", type=int, default=320)
    parser.add_argument("--tile", type=int, default=640)
    parser.add_argument("--side", type=int, default=4000)
    args = parser.parse_args()
    dataset = Dataset.load(args.data)
    photo_side = max(read_image_size(dataset.samples(args.task)[0].image))
    across, tile_input = -(-args.side // photo_side), args.img_size * args.tile // photo_side

    def map50(data: Dataset, split: str, **settings: int) -> float:
        return (
            100
            * evaluate(Pipeline.load(args.weights, args.second_stage, **settings), data, split).scores.map50
        )

    with TemporaryDirectory() as scratch:
        mosaics = write_mosaics(dataset, args.task, across, Path(scratch))
        alone = map50(dataset, args.task, img_size=args.img_size)
        whole = map50(mosaics, "val", img_size=tile_input)
        tiled = map50(mosaics, "val", img_size=tile_input, tile=args.tile)
    print(f"mAP50 one by one {alone:.1f}; on {across * photo_side} px mosaics {whole:.1f}")
    print(f"with --tile {args.tile} --img-size {tile_input}: {tiled:.1f}, or {tiled / alone:.1%}")


if __name__ == "__main__":
    main()
