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
from twostep.training.loading import load_batches
from twostep.training.settings import ClassifierRecipe


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_model_fitted_on_a_gpu_runs_on_the_cpu(fit_command, shapes):
    assert "cuda:0" in succeed(*fit_command, "--out", "model", "--device", 0, "--threads", 4)
    succeed("test", "--two-step", "--weights", "model", "--data", shapes, "--task", "test")
    assert json.loads(Path("runs/test/exp/metrics.json").read_text())["map50"] > 0.9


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
