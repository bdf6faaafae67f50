"""kbake's own wheel, and the example's, as pip builds and installs them."""

import os
import shutil
import sys
import zipfile

import pytest
from hip_runtimes import runtime_of
from installed import need
from support import ROOT, Project

SAXPY = """
import ctypes as c, vectors
hip, x, host = c.CDLL(None), c.c_void_p(), (c.c_float * 300)(*range(300))
assert hip.hipMalloc(c.byref(x), c.c_size_t(1200)) == hip.hipMemcpyHtoD(x, host, c.c_size_t(1200)) == 0
vectors.saxpy(x, 2, x, x, 300)
assert hip.hipDeviceSynchronize() == hip.hipMemcpyDtoH(host, x, c.c_size_t(1200)) == 0
print(host[299], vectors.kernel(0).origin)
"""


def pip(project, command, *words):
    project.run("-m", "pip", command, "--quiet", "--no-deps", "--no-index", *words, program=sys.executable)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Has the wheel installed. It is not optimised, which would take three times as long."""
    project = Project(tmp_path_factory.mktemp("wheels"))
    project.env |= {"PYTHONPATH": str(project.dir / "site"), "SKBUILD_CMAKE_BUILD_TYPE": "Debug"}
    project.env["CMAKE_BUILD_PARALLEL_LEVEL"] = "2"
    pip(project, "wheel", "--no-build-isolation", ROOT / "packaging/python")
    (project.wheel,) = project.dir.glob("kbake-*.whl")
    pip(project, "install", "--target", "site", project.wheel)
    return project


def test_one_wheel_has_the_program_and_the_typed_module(site):
    assert "-cp39-abi3-" in site.wheel.name
    names = set(zipfile.ZipFile(site.wheel).namelist())
    assert {"kbake/py.typed", "kbake/_native.pyi", "kbake/lib/libkbake-wrap.so.0"} <= names
    assert site.run("--version", program=site.dir / "site/bin/kbake").stdout == site.run("--version").stdout


def test_mypy_takes_right_calls_alone(site):
    call = 'import kbake\nkbake.open("a", no_cache=True).load("m", mode="fast")["k"](1, (2, 3), (1.5,))\n'
    site.write("right.py", call)
    site.write("wrong.py", call.replace("mode", "mood"))
    said = site.run("-m", "mypy", "--strict", "right.py", "wrong.py", program=sys.executable, status=1).stdout
    assert "mood" in said and "right.py" not in said and "Found 1 error" in said


def test_the_example_is_served_from_source_until_its_familys_wheel_is_installed(site):
    need("sm_75", "sm_90")
    runtime = runtime_of(6)
    site.env["KBAKE_HIPRTC"] = str(runtime.compiler)
    shutil.copytree(ROOT / "packaging/python/examples/wheels", site.dir / "example")
    site.run("keygen", "-o", "example/release")
    pip(site, "wheel", "--no-build-isolation", "./example", "./example/families/cdna")
    base, family = sorted(site.dir.glob("vectors*.whl"))
    assert family.stat().st_size < 20_000
    for wheel, origin in ((base, "source"), (family, "archive")):
        zipfile.ZipFile(wheel).extractall(site.dir / "site")
        env = runtime.env() | {"KBAKE_NO_CACHE": "1", "PATH": os.defpath}
        assert site.run("-c", SAXPY, program=sys.executable, env=env).stdout == f"897.0 {origin}\n"
