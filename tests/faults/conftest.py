import pytest
from rig import Rig


@pytest.fixture
def rig(tmp_path):
    """A project with the source of the kernel `scale`."""
    return Rig(tmp_path)
