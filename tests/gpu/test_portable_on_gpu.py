"""One source has the same bits on the CPU, on an NVIDIA GPU, and through NVIDIA's OpenCL."""

import json
import os
import re

import pytest
from binding import Archive, isolated
from installed import find
from opencl import OpenCl, springs_bits
from support import BUILD, ROOT


def build(project, target):
    """Gives the CPU's bits."""
    manifest = json.loads((ROOT / "manifests/portable.json").read_text())
    manifest["modules"][0]["sources"] = os.path.relpath(ROOT / "kernels/portable/springs.c", project.dir)
    project.build(manifest | {"archs": ["x86-64", target]})
    return bits(project, "cpu")


def bits(project, where):
    said = project.run("a.kba", "key.pub", where, program=BUILD / "bin/kbake-portable").stdout
    return re.search(r"archive +exact, bits (\w+)", said)[1]


def test_cuda_gives_the_cpus_bits(project, gpu_target):
    assert build(project, gpu_target) == bits(project, "gpu")


@isolated
def check_opencl(project):
    # ICD loaders differ in which of these they heed. With both, NVIDIA's is the only driver.
    os.environ["OCL_ICD_FILENAMES"] = "libabsent.so:libnvidia-opencl.so.1"
    os.environ["OCL_ICD_VENDORS"] = str(project.write("vendors/nvidia.icd", "libnvidia-opencl.so.1\n").parent)
    wanted, opencl, archive = build(project, "opencl"), OpenCl(), Archive(project, no_cache=1)
    for origin, constants in (("archive", None), ("source", "friction=0.25")):
        module = archive.load("springs", context=opencl.context, mode="deterministic", constants=constants)
        kernel = module.kernel("swing")
        assert (kernel.origin, springs_bits(opencl, kernel) == wanted) == (origin, not constants)


def test_opencl_gives_the_cpus_bits(project, gpu_target):
    if not find("libOpenCL.so.1").exists():
        pytest.skip("it needs an ICD loader")
    check_opencl(project)
