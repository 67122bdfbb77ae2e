"""A layer list that cannot be built is refused with its row, whether typed or inside a checkpoint."""

from pathlib import Path

import pytest
import torch
import yaml
from torch import nn

from twostep import TwostepError
from twostep.networks.layer_list import read_description
from twostep.networks.store import read_network


def described(row):
    backbone = [[-1, 1, "Conv", [8, 3, 2]], row]
    return {"anchors": [[8, 8]], "backbone": backbone, "head": [[[-1], 1, "Detect", []]]}


def save_checkpoint(description):
    """The modules that it names are missing, but for the head and the first convolution."""
    model, head = nn.Module(), nn.Module()
    model.yaml, model.model = description, nn.Sequential(nn.Sequential(), head)
    model.model[0].conv = nn.Conv2d(3, 4, 3)
    head.na, head.nc, head.anchors = 1, 2, torch.ones(1, 1, 2)
    torch.save({"model": model}, "model.pt")
    return Path("model.pt")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([-1, 1, "Ghost", [8]], "layer 1, a Ghost: the supported blocks are"),
        ([7, 1, "Conv", [8]], "layer 1, a Conv: [7] names no earlier layer"),
        ([-1, 1, "Conv"], "backbone: 1: 3: Field required"),
        ([-1, 1, "Conv", ["wide"]], "valid integer"),
        ([-1, 1, "Conv", [[8], 10**9]], "valid integer"),
        ([-1, 1, "Conv", [-8]], "its channels must be from 1"),
        ([-1, 1, "Conv", [8, 999]], "its kernel must be from 1 to 63"),
        ([-1, 1, "Conv", [8, 3, 0]], "its stride must be from 1"),
        ([-1, 1, "Conv", [8, 3, 1, 0]], "does not keep the grid's size"),
        ([-1, 1, "Conv", [8, 3, 1, None, 3]], "do not divide into 3 groups"),
        ([-1, 10**9, "Conv", [8]], "limit of 5,000 operations"),
        ([-1, 1, "nn.Upsample", [None, 4]], "stride 2 cannot be enlarged 4 times"),
    ],
)
def test_a_bad_row_is_named(row, cause):
    Path("model.yaml").write_text(yaml.safe_dump(described(row)))
    with pytest.raises(TwostepError, match=r"^model\.yaml: ") as typed:
        read_description(Path("model.yaml"), 2)
    with pytest.raises(TwostepError, match=r"^model\.pt: ") as stored:
        read_network(save_checkpoint(described(row)))
    assert cause in str(typed.value) and cause in str(stored.value)


@pytest.mark.parametrize(
    ("channels", "cause"),
    [
        (8, r"shape \(8, 3, 3, 3\), but the file holds \(4, 3, 3, 3\)"),
        (900_000, "more weights than the file"),
    ],
)
def test_weights_must_fit_the_layer_list(channels, cause):
    with pytest.raises(TwostepError, match=cause):
        read_network(save_checkpoint(described([-1, 1, "Conv", [channels]])))
