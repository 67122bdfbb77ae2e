import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from support import succeed
from twostep.base.errors import TwostepError
from twostep.training.classifier.data import Batches
from twostep.training.classifier.folder import Crop
from twostep.training.hardware import Hardware
from twostep.training.loading import load_batches
from twostep.training.loop import Task, run_training
from twostep.training.settings import SILENT, ClassifierRecipe, DetectorRecipe, Resources


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_model_fitted_on_a_gpu_runs_on_the_cpu(fit_command, shapes):
    assert "cuda:0" in succeed(*fit_command, "--out", "model", "--device", 0, "--threads", 4)
    succeed("test", "--two-step", "--weights", "model", "--data", shapes, "--task", "test")
    assert json.loads(Path("runs/test/exp/metrics.json").read_text())["map50"] > 0.9


def descend(epochs, dtype):
    """Two weights with an optimiser each. Scaled up, the first one's gradient overflows float16 to NaN."""
    weights = torch.nn.ParameterList([torch.ones(()), torch.ones(())])

    def losses(_):
        square = weights[0].half().square()
        return {"first": (2 * square - square).float(), "second": weights[1].square()}

    task = Task(
        weights,
        [torch.optim.SGD([{"params": [weight], "peak": 0.1}]) for weight in weights],
        steps_per_epoch=20,
        batch=lambda *_: None,
        losses=losses,
        validate=lambda model: {"distance": max(abs(weight.item()) for weight in model)},
        fitness=lambda scores: -scores["distance"],
        save=lambda _: None,
    )
    hardware = Hardware(Resources())
    hardware.dtype = dtype
    return run_training(task, DetectorRecipe(epochs=epochs), None, hardware, Path(), SILENT)


def test_an_overflow_in_float16_costs_only_its_step():
    assert descend(2, torch.float16).scores["distance"] < 0.05


def test_a_run_resumes_on_a_card_that_needs_float16():
    descend(1, torch.bfloat16)
    assert descend(2, torch.float16).number == 2


@pytest.mark.filterwarnings("ignore:.*(pin_memory|fork)")
def test_loader_processes_draw_the_same_batches_and_pass_on_a_plain_error(shapes):
    def drawing(path):
        return Batches([Crop(path, 0)], (32, 32), 4, ClassifierRecipe())

    gpu, jobs = SimpleNamespace(is_gpu=True, loaders=2), [(step, 0.0) for step in range(5)]
    draw = drawing(shapes / "images/train/0.png")
    for job, batch in zip(jobs, load_batches(draw, jobs, gpu), strict=True):
        np.testing.assert_array_equal(batch.pixels, draw(*job).pixels)
    Path("empty.png").touch()
    with pytest.raises(TwostepError, match=r"^empty.png: the file is empty$"):
        next(load_batches(drawing(Path("empty.png")), jobs, gpu))
