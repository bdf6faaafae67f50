"""The Python module with the frameworks themselves, and the manual's pages, on an NVIDIA GPU."""

import shutil
import sys

import pytest
from manual import follow, page, python_blocks
from support import BUILD, ROOT

START = """
import kbake, threading
archive = kbake.open("app.kba", trusted_key_file="release.pub")
"""
CUPY = """
import cupy as cp
x = cp.ones(1000, cp.float32)
scale = archive.load("scale")["scale"]
with cp.cuda.Stream(non_blocking=True) as stream:
    stream.begin_capture()
    scale(4, 256, (x, 2, x.size))
    graph = stream.end_capture()
    assert x.sum() == 1000
    graph.launch(), graph.launch()
    assert x.sum() == 4000
thread = threading.Thread(target=scale, args=(2, 256, (x[500:], 0.5, 500)))
thread.start(), thread.join()
assert x.sum() == 3000
"""
TORCH = """
import torch
scale = archive.load("scale")["scale"]
x = torch.ones(1000, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    scale(4, 256, (x, 2, 1000))
    scale(4, 256, (x.data_ptr(), 3, 1000))
assert x.sum() == 1000
graph.replay(), graph.replay()
assert x.sum() == 36000
try:
    scale(4, 256, (x.cpu(), 2, 1000))
    raise SystemExit("a tensor on the host was taken")
except kbake.ArgumentError as error:
    assert "host memory" in str(error)
import os
if not os.fork():
    try:
        archive.load("scale", device=0)
    except kbake.Error as error:
        os._exit("spawn" not in str(error))
    os._exit(1)
assert os.wait()[1] == 0
"""
JAX = """
import jax.numpy as jnp
x = jnp.arange(1000, dtype=jnp.float32) + 1
archive.load("scale")["scale"](4, 256, (x, 2, 1000))
assert x.sum() == 1001000
"""
NUMBA = """
import numpy as np
from numba import cuda
stream = cuda.stream()
x = cuda.to_device(np.ones(1000, np.float32), stream=stream)
scale = archive.load("scale")["scale"]
scale(4, 256, (x, 2, 1000))
scale(4, 256, (x, 3, 1000), stream=stream)
assert x.copy_to_host().sum() == 6000
"""
OPERATOR = """
import torch, vectors.operators
x, y = (torch.randn(30, 40, device="cuda", requires_grad=True) for _ in range(2))
torch.library.opcheck(torch.ops.vectors.saxpy, (2.0, x, y))
result = torch.compile(lambda: torch.ops.vectors.saxpy(2.0, x.T, y.T), backend="aot_eager", fullgraph=True)()
torch.testing.assert_close(result, (2 * x + y).T)
result.sum().backward()
assert (x.grad == 2).all() and vectors.kernel(0).origin == "archive"
"""


@pytest.fixture
def python(project, gpu_target):
    follow(project, page("python.md", sm_90=gpu_target))

    def run(program, *modules):
        for module in modules:
            if project.run(
                "-c", f"import importlib.util as u; u.find_spec('{module}').name", **how, status=None
            ).returncode:
                pytest.skip(f"{module} is not installed")
        project.run("-c", program, **how)

    paths = [str(BUILD / "python"), *filter(None, sys.path)]
    env = {"PYTHONPATH": ":".join(paths), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    how = {"program": sys.executable, "env": env}
    return run


def test_the_python_page_runs(python):
    python("".join(python_blocks(page("python.md"))), "cupy")


def test_the_cxx_page_runs(project, gpu_target):
    follow(project, page("cxx.md", sm_90=gpu_target))


@pytest.mark.parametrize("framework", ["cupy", "torch", "jax", "numba"])
def test_a_frameworks_arrays_streams_and_graphs(python, framework):
    python(START + globals()[framework.upper()], framework)


def test_the_examples_operator(project, python, gpu_target):
    shutil.copytree(ROOT / "packaging/python/examples/wheels", project.dir, dirs_exist_ok=True)
    (project.dir / "vectors/kernels").mkdir()
    shutil.copy(project.dir / "key.pub", project.dir / "vectors/release.pub")
    project.write("kbake.json", (project.dir / "kbake.json").read_text().replace("sm_90", gpu_target))
    project.build(None, "--skip-unreachable", output="vectors/kernels/all.kba")
    python(OPERATOR, "torch")
