import pytest
from hip_runtimes import runtime_of


@pytest.fixture(scope="module", params=[5, 6], ids=["HIP 5.2", "HIP 6.3"])
def runtime(request):
    return runtime_of(request.param)
