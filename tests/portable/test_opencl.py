"""OpenCL, on PoCL."""

import json
import os
import re
import sysconfig
from pathlib import Path

import pytest
from binding import Archive, KbakeError, isolated
from installed import find
from opencl import OpenCl, need_opencl, springs_bits
from support import BUILD, ROOT, Project

SOURCE = """#include <kbake/kernel.h>
#include "offset.h"
__kernel KBAKE_BOUNDS(fill) void fill(__global long *out) {
    out[0] = KBAKE_CONST(table)[1] + OFFSET, out[1] = KBAKE_CONST(tpc.hits), out[2] = KBAKE_CONST(large);
    out[3] = KBAKE_PARAM(TILE) + KBAKE_DETERMINISTIC, out[4] = sizeof KBAKE_CONST(large);
}
__kernel void other(__global long *out) { *out = get_local_size(0); }
"""
MANIFEST = {
    "name": "test",
    "archs": ["opencl"],
    "bounds": {"default": {"fill": [16, 2], "other": 8, "parameters": {"TILE": 4}}},
    "profiles": {
        "default": {"table": [1, 2], "tpc": {"hits": 3}, "large": {"type": "int64", "value": 2**40}}
    },
    "modules": [{"name": "m", "sources": "m.cl", "include_dirs": "my headers", "std": "CL1.2"}],
}
# An ICD loader that refuses the first binary. The real one lies behind it, under another name.
REFUSING = """#define _GNU_SOURCE
#include <dlfcn.h>
void *clCreateProgramWithBinary(void *a, int b, void *c, void *d, void *e, void *f, int *error) {
    static int calls;
    __typeof__(clCreateProgramWithBinary) *real = dlsym(RTLD_NEXT, "clCreateProgramWithBinary");
    return calls++ ? real(a, b, c, d, e, f, error) : (*error = -42, (void *)0);
}
"""


def write(project):
    project.write("m.cl", SOURCE)
    project.write("my headers/offset.h", "#define OFFSET 10\n")
    project.write("kbake.json", MANIFEST)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    need_opencl()
    project = Project(tmp_path_factory.mktemp("opencl"))
    write(project)
    assert project.build(None, "--strict")["variants"] == 1
    return project


def fill(opencl, archive, **choice):
    kernel = archive.load("m", context=opencl.context, **choice).kernel("fill")
    return kernel.origin, *opencl.run(
        kernel.function, "5q", [0] * 5, threads=kernel.block, block=kernel.block
    )


@isolated
def test_a_hit_a_miss_and_the_cache(built, tmp_path):
    opencl, archive = OpenCl(), Archive(built, cache_dir=tmp_path)
    assert fill(opencl, archive) == ("archive", 12, 3, 2**40, 4, 8)
    for origin in ("source", "cache"):
        assert fill(opencl, archive, mode="deterministic", constants="tpc.hits=9") == (
            origin,
            12,
            9,
            2**40,
            5,
            8,
        )


@isolated
def test_bounds_are_work_group_sizes(built):
    opencl = OpenCl()
    module = Archive(built).load("m", context=opencl.context)
    required, free = module.kernel("fill"), module.kernel("other")
    assert (required.block, list(required.block_shape), required.min_blocks) == (16, [16, 1, 1], 2)
    assert opencl.run(free.function, "q", [0], threads=free.block, block=free.block) == (8,)


@isolated
def test_a_load_needs_the_context_and_one_of_its_devices(built):
    with pytest.raises(KbakeError, match="needs the application's `context`"):
        Archive(built).load("m")
    with pytest.raises(KbakeError, match="the context has no device 3"):
        Archive(built).load("m", context=OpenCl().context, device=3)


@isolated
def test_a_rejected_binary_is_built_anew(built, tmp_path):
    real = find("libOpenCL.so.1")
    built.write("libRealCL.so.1", real.read_bytes().replace(b"libOpenCL.so.1\0", b"libRealCL.so.1\0"))
    flags = (
        "-shared",
        "-fPIC",
        "-Wl,-soname,libOpenCL.so.1,--no-as-needed,-rpath,$ORIGIN",
        "-o",
        "refusing.so",
    )
    built.run(built.write("refusing.c", REFUSING), *flags, "libRealCL.so.1", program="cc")
    opencl = OpenCl(built.dir / "refusing.so")
    kernel = Archive(built, cache_dir=tmp_path, opencl=real).load("m", context=opencl.context).kernel("other")
    assert kernel.origin == "source" and b"error -42" in kernel.report[0].steps
    assert opencl.run(kernel.function, "q", [0], threads=8, block=8) == (8,)


@isolated
def test_with_no_device_the_archive_has_the_sources(project):
    need_opencl()
    write(project)
    (project.dir / "none").mkdir()
    report = project.build(env={"OCL_ICD_VENDORS": str(project.dir / "none")})
    assert report["variants"] == 0 and "no OpenCL device is present" in report["warnings"][0]
    project.run("verify", "a.kba", "--trust", "key.pub")
    assert fill(OpenCl(), Archive(project, no_cache=1))[:2] == ("source", 12)


@pytest.fixture
def listed_drivers(project):
    """Khronos' ICD loader, with PoCL second in a list that the loader cuts short as it reads it."""
    need_opencl()
    folder = Path(sysconfig.get_path("purelib"), "nvidia/cu13/lib")
    if not (folder / "libOpenCL.so.1").exists():
        pytest.skip("nvidia-cuda-opencl is not installed")
    (project.dir / "none").mkdir()
    return {
        "LD_LIBRARY_PATH": str(folder),
        "OCL_ICD_VENDORS": f"{project.dir}/none/",
        "OCL_ICD_FILENAMES": "libabsent.so:libpocl.so.2",
    }


def test_a_build_reaches_every_listed_driver(project, listed_drivers):
    write(project)
    assert project.build(env=listed_drivers)["variants"] == 1


def test_a_tuned_command_gets_the_whole_list_of_drivers(project, listed_drivers):
    write(project)
    project.write("space.json", {"parameters": {"TILE": [4, 8]}})
    words = ("--space", "space.json", "--budget", "2", "-o", "best.h", "-j0", "--cost", "printed")
    command = ("sh", "-c", "printenv OCL_ICD_FILENAMES >seen; echo 1")
    project.run("tune", "kbake.json", *words, "--", *command, env=listed_drivers)
    assert (project.dir / "seen").read_text().strip() == listed_drivers["OCL_ICD_FILENAMES"]


@isolated
def test_a_miss_reaches_a_listed_driver_that_the_application_has_started(built, listed_drivers, tmp_path):
    os.environ.update(listed_drivers)
    opencl = OpenCl(Path(listed_drivers["LD_LIBRARY_PATH"], "libOpenCL.so.1"))
    assert fill(opencl, Archive(built, cache_dir=tmp_path), constants="tpc.hits=9")[:3] == ("source", 12, 9)


def test_cover_counts_the_binaries(built):
    assert built.json("cover", "a.kba", "--trust", "key.pub")["checked"] == 1


def test_another_device_has_another_target(built):
    listed = built.json("list", "a.kba")["variants"][0]["arch"]
    assert built.resolve("m", "opencl")["arch"] == listed
    other = built.resolve("m", "opencl", env={"POCL_DEVICES": "basic"})
    assert (
        other["origin"] == "source"
        and re.fullmatch(r"opencl:\w{16}", other["arch"])
        and other["arch"] != listed
    )


def test_an_error_names_its_file_and_line(project):
    need_opencl()
    write(project)
    project.write("m.cl", SOURCE + "int wrong(void) { return nothing; }\n")
    assert "m.cl:8" in project.run("build", "kbake.json", "-o", "a.kba", status=1).stderr


@isolated
def test_the_example_has_the_cpus_bits(project):
    need_opencl()
    manifest = json.loads((ROOT / "manifests/portable.json").read_text())
    manifest["modules"][0]["sources"] = os.path.relpath(ROOT / "kernels/portable/springs.c", project.dir)
    project.build(manifest | {"archs": ["x86-64", "opencl"]})
    archive, opencl = Archive(project), OpenCl()
    with pytest.raises(KbakeError, match="for cpu and opencl: name one"):
        archive.load("springs")
    kernel = archive.load("springs", context=opencl.context, mode="deterministic").kernel("swing")
    said = project.run("a.kba", "key.pub", "cpu", program=BUILD / "bin/kbake-portable").stdout
    assert f"bits {springs_bits(opencl, kernel)}" in said
