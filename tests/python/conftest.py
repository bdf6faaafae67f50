import importlib

import pytest
from support import BUILD


@pytest.fixture
def kbake(monkeypatch):
    """The package, as the build folder has it."""
    if not (BUILD / "python/kbake/_native.abi3.so").exists():
        pytest.skip("the build needs -DKBAKE_PYTHON=ON")
    monkeypatch.syspath_prepend(BUILD / "python")
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    return importlib.import_module("kbake")
