"""Fuzz one of twostep's parsers: python fuzz/run.py TARGET CORPUS [libFuzzer's flags]"""

import io
import math
import os
import pickle
import pickletools
import random
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

import atheris
import numpy as np
import onnx
from PIL import Image

with atheris.instrument_imports(include=["twostep", "twostep_datasets", "twostep_plugins"]):
    from twostep.base.dataset import Dataset
    from twostep.base.errors import TwostepError
    from twostep.detectors import Frame
    from twostep.networks.darknet_cfg import read_cfg
    from twostep.networks.onnx_writer import to_onnx
    from twostep.networks.store import read_network
    from twostep_datasets.converting import convert
    from twostep_plugins.detectors.saved import SavedDetections

import seeds

LIMITS = ["-timeout=10", "-rss_limit_mb=2048", "-max_len=16384", "-print_final_stats=1"]
PIXELS = np.zeros((48, 64, 3), np.uint8)
NUMBERS = [0, 1, -1, 2, 3, 63, 0.5, 10**6, 2**31, 10**30, 1e308, 1e-320, math.inf, math.nan]
ODD_OPCODES = [pickle.dumps(value, 2)[2:-1] for value in (*NUMBERS, None, "", [], {}, ())] + [b"2\x86" * 40]
ODD_WORDS = [str(number).encode() for number in NUMBERS] + [
    *rb'null NaN [] {} "" . .. / \n \u0000 \ud800 \UFFFFFFFF &#10; *b'.split(),
    *(text.encode() for text in ("", "\0", "²", "٣", "\u2028", "a" * 300, "9" * 5000, "[" * 3000)),
]


def checkpoint(data: bytes) -> None:
    """A bare pickle is put into a sound zip file, since a changed one would only fail its checksum."""
    if data.startswith(b"\x80\x02}"):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("model/data.pkl", data)
            archive.writestr("model/data/0", seeds.STORAGE.numpy().tobytes())
        data = packed.getvalue()
    (path := Path("model.pt")).write_bytes(data)
    _convert_to_onnx(path)


def darknet(data: bytes) -> None:
    """The weights are given the length that the cfg needs."""
    Path("model.cfg").write_bytes(data)
    count = read_cfg(Path("model.cfg")).graph.weight_count()
    Path("model.weights").write_bytes(bytes(16 + 4 * min(count, 100_000)))
    _convert_to_onnx(Path("model.weights"))


def _convert_to_onnx(path: Path) -> None:
    """Whatever a reader accepts must be a sound network."""
    with np.errstate(all="ignore"):
        onnx.checker.check_model(to_onnx(read_network(path)), full_check=True)


def labels(data: bytes) -> None:
    with _one_replaced(seeds.DATASET, data):
        dataset = Dataset.load("data.yaml")
        for split, places in dataset.sources.items():
            if _inside(places) and _inside(sample.label for sample in dataset.samples(split)):
                for _, found in dataset.labelled(split):
                    assert ((found.xyxy >= 0) & (found.xyxy <= 1)).all()
        "".join(dataset.names).encode()


def _inside(paths: Iterable[Path]) -> bool:
    """A mutated path may name any folder on this machine."""
    return all(path.is_relative_to(Path.cwd()) for path in paths)


def annotations(data: bytes) -> None:
    """What is converted, by each writer in turn, must be readable again."""
    with _one_replaced(seeds.ANNOTATIONS, data) as path:
        if (folder := path.parts[0]) == "saved":
            SavedDetections(path).detect(Frame("a.png", PIXELS), 0)
            return
        shutil.rmtree("out", ignore_errors=True)
        shutil.rmtree("again", ignore_errors=True)
        first = convert(folder, "out", images="images", to=("yolo", "coco", "voc", "csv")[len(data) % 4])
        try:
            assert convert("out", "again").boxes.total() <= first.boxes.total()
        except TwostepError as error:
            raise AssertionError("twostep cannot read what it wrote") from error


@contextmanager
def _one_replaced(files: dict[str, str], data: bytes) -> Iterator[Path]:
    """The first byte chooses one of the valid files, and the rest takes its place."""
    name = list(files)[sum(data[:1]) % len(files)]
    Path(name).write_bytes(data[1:])
    try:
        yield Path(name)
    finally:
        Path(name).write_text(files[name], "utf-8")


def _laid_out(files: dict[str, str]) -> Iterator[bytes]:
    Path("images").mkdir()
    Image.fromarray(PIXELS).save("images/a.png")
    for number, (name, text) in enumerate(files.items()):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")
        yield bytes([number]) + text.encode()


TARGETS: dict[str, tuple[Callable[[bytes], None], Callable[[], Iterable[bytes]]]] = {
    "checkpoint": (checkpoint, seeds.checkpoints),
    "darknet": (darknet, lambda: [seeds.CFG.encode()]),
    "labels": (labels, lambda: _laid_out(seeds.DATASET)),
    "annotations": (annotations, lambda: _laid_out(seeds.ANNOTATIONS)),
}


def mutate(valid: list[bytes], data: bytes, max_size: int, seed: int) -> bytes:
    """Mostly swap one whole opcode or word, which keeps the syntax and so reaches the code behind it."""
    chance = random.Random(seed)
    if chance.random() < 0.2:  # the corpus drifts towards scraps that are refused at once
        data = chance.choice(valid)
    parts, odd = re.findall(rb"[\w.-]+|.", data, re.DOTALL), ODD_WORDS
    if data.startswith(b"\x80"):
        with suppress(ValueError):
            starts = [start for _, _, start in pickletools.genops(data)]
            parts, odd = [data[start:end] for start, end in pairwise([*starts, None])], ODD_OPCODES
    if not parts or chance.random() < 0.3:
        return atheris.Mutate(data[:max_size], max_size)
    parts[chance.randrange(len(parts))] = chance.choice(chance.choice([odd, parts]))
    return b"".join(parts)[:max_size]


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nThe targets are {', '.join(TARGETS)}.")
    (parse, make_seeds), corpus = TARGETS[sys.argv[1]], Path(sys.argv[2]).absolute()

    def try_one(data: bytes) -> None:
        try:
            parse(data)
        except TwostepError as error:
            assert len(str(error).splitlines()) == 1 and "pydantic" not in str(error), "an unclear message"
            assert not isinstance(error.__cause__, MemoryError), "a runaway allocation"

    corpus.mkdir(parents=True, exist_ok=True)
    os.chdir(tempfile.mkdtemp(prefix="work-", dir=corpus.parent))
    for number, seed in enumerate(valid := list(make_seeds())):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = [*LIMITS, f"-artifact_prefix={corpus}-", *sys.argv[3:]]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], try_one, custom_mutator=partial(mutate, valid))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
