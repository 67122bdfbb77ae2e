"""Nothing that a checkpoint names is ever imported or called."""

import os
import pickle
import random
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from support import refusal
from twostep import TwostepError
from twostep.networks.checkpoint import read_checkpoint
from twostep.networks.pickles import read_torch_file


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    "call",
    [Calls(os.mkdir, "called"), Calls(exec, "open('called', 'w')"), Calls(torch.save, 1, "called")],
    ids=["os", "builtins", "torch"],
)
def test_a_named_callable_is_not_called(call, zipped):
    torch.save({"model": call, "ema": None}, "model.pt", _use_new_zipfile_serialization=zipped)
    Path("a.png").touch()
    assert "model.pt: not a YOLO checkpoint" in refusal(
        "detect", "--weights", "model.pt", "--source", "a.png"
    )
    assert not Path("called").exists()


def test_a_named_module_is_not_imported(monkeypatch):
    Path("planted.py").write_text("open('called', 'w')")
    monkeypatch.syspath_prepend(Path.cwd())
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", b"cplanted\nthing\n)R.")
    assert read_torch_file(Path("model.pt")).kind == "thing"
    assert "planted" not in sys.modules and not Path("called").exists()


@pytest.mark.parametrize("zipped", [True, False])
def test_tensors_equal_what_torch_saved(zipped):
    base = torch.randn(6, 8, generator=torch.Generator().manual_seed(0))
    saved = {
        "view": base[1:5, ::2].T,
        "half": base.half(),
        "bf16": base.bfloat16(),
        "scalar": torch.tensor(7),
    }
    saved["parameter"] = torch.nn.Parameter(base)
    torch.save(saved, "a.pt", _use_new_zipfile_serialization=zipped)
    for name, array in read_torch_file(Path("a.pt")).items():
        np.testing.assert_array_equal(array, saved[name].detach().float())


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", b"PK\x03\x04 cut short", pickle.dumps({"a": 1})],
    ids=["empty", "page", "cut", "plain pickle"],
)
def test_other_files_are_refused_by_name(content):
    Path("model.pt").write_bytes(content)
    Path("a.png").touch()
    assert "model.pt: " in refusal("detect", "--weights", "model.pt", "--source", "a.png")


@pytest.mark.parametrize("model", [SimpleNamespace(_modules=SimpleNamespace()), torch.ones(2)])
def test_a_model_of_another_shape_is_refused_by_name(model):
    torch.save({"ema": model}, "model.pt")
    with pytest.raises(TwostepError, match=r"^model\.pt: "):
        read_checkpoint(Path("model.pt"))


def doubled(wrap):
    """One object at the bottom of 60 levels, each of which holds the next twice."""
    content = wrap(1, 2)
    for _ in range(60):
        content = wrap(content, content)
    return content


def in_itself():
    content = []
    content += content, content
    return content


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"})" + b"2\x86" * 60 + b"Ns.", "expands to more"),
        (b"})" + b"q\x00h\x00\x86" * 60 + b"Ns.", "expands to more"),
        (b"})" + b"\x85" * 500_000 + b"Ns.", "expands to more"),
        (pickle.dumps(doubled(lambda *both: [*both])), "expands to more"),
        (pickle.dumps(doubled(lambda one, two: SimpleNamespace(one=one, two=two))), "expands to more"),
        (pickle.dumps(["x" * 100_000] * 10_000), "expands to more"),
        (pickle.dumps(in_itself()), "RecursionError"),
        (b"ca\nb\n0" * 20_000 + b"N.", "limit of 10,000 classes"),
        (b"Nr\xff\xff\xff\x7f.", "reference is out of range"),
    ],
    ids=["key", "key by memo", "deep key", "lists", "objects", "text", "cycle", "classes", "memo"],
)
def test_a_small_pickle_cannot_stand_for_endless_values(content, cause):
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", content)
    with pytest.raises(TwostepError, match=cause):
        read_torch_file(Path("model.pt"))


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_an_expanded_tensor_is_read_up_to_a_limit(protocol):
    torch.save(torch.ones(1).expand(3, 160, 160, 2), "a.pt", pickle_protocol=protocol)
    assert read_torch_file(Path("a.pt")).sum() == 3 * 160 * 160 * 2
    torch.save(torch.ones(1).expand(10**6, 10**6), "a.pt", pickle_protocol=protocol)
    with pytest.raises(TwostepError, match="far larger than its data"):
        read_torch_file(Path("a.pt"))


def test_random_damage_never_escapes_as_another_error():
    torch.save({"model": torch.nn.Conv2d(2, 2, 1)}, "a.pt", _use_new_zipfile_serialization=False)
    whole, rng, refused = Path("a.pt").read_bytes(), random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        Path("a.pt").write_bytes(damaged)
        try:
            read_torch_file(Path("a.pt"))
        except TwostepError:
            refused += 1
    assert refused > 30
