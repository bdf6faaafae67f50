import pytest
from gpus import Program, gpu_of


@pytest.fixture(scope="module", params=["soft", "fake", "nvidia"])
def gpu(request):
    """The real HIP runtime on the soft GPU, a fake CUDA runtime, and the real one on a GPU."""
    return gpu_of(request.param, request)


@pytest.fixture
def program(tmp_path, gpu):
    return Program(tmp_path, gpu)
