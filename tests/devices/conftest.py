import pytest
import torch

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda:0", marks=needs_cuda)])
def device(request):
    """The code for GPUs also runs on torch's CPU device."""
    return request.param
