"""The same inputs give the same archive, byte for byte, whatever else differs."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from installed import need
from release_support import KEY, read
from support import KBAKE, scale_manifest

# Compilers put paths and random numbers into the names of static and anonymous symbols.
SOURCE = """#include <kbake/kernel.h>
#include "offset.h"
static __constant__ float table[4] = {1, 2, 3, 4};
static __device__ int calls;
namespace { __device__ float last; }
static __device__ __attribute__((noinline)) float twice(float x) { return 2 * x; }
__device__ const char *place = __FILE__;
extern "C" __global__ void KBAKE_BOUNDS(scale) scale(float *x) {
    last = x[threadIdx.x] = twice(table[calls++ & 3]) * KBAKE_CONST(factor) + offset(last) + place[calls];
}
"""
OFFSET = """static __device__ float bias;
__device__ float offset(float x) { return x + bias++; }
"""
NOBODY = 65534


def write_project(project, arch, compiler, link, options=""):
    need(arch, compiler=compiler)
    project.write("src/scale.cu", SOURCE)
    project.write("src/offset.cu", OFFSET)
    project.write("include/offset.h", "__device__ float offset(float x);\n")
    module = {
        "name": "scale",
        "sources": ["src/scale.cu", "src/offset.cu"],
        "include_dirs": ["include"],
        "kernels": ["scale"],
        "compiler": compiler,
        "link": link,
        "options": options.split(),
        "fallback": ["lto"] if link == "lto" else ["ptx"] if compiler == "rtc" else [],
    }
    # With rtc, enough siblings for one job to use a precompiled header where several do not.
    sizes = (64, 128, 256) if compiler == "rtc" and arch == "sm_80" else (64,)
    bounds = {f"b{size}": {"scale": size} for size in sizes}
    project.write("kbake.json", scale_manifest(archs=[arch], bounds=bounds, modules=[module]))


@pytest.mark.parametrize(
    ("arch", "compiler", "link", "options"),
    [
        *(
            ("sm_80", compiler, link, "")
            for compiler in ("rtc", "toolchain")
            for link in ("whole", "rdc", "lto")
        ),
        ("gfx90a", "rtc", "whole", ""),
        ("gfx942", "rtc", "whole", ""),
        ("gfx90a", "toolchain", "whole", ""),
        ("gfx90a", "toolchain", "rdc", ""),
        ("sm_80", "rtc", "whole", "-lineinfo"),
        ("sm_80", "toolchain", "whole", "-lineinfo"),
        ("sm_80", "rtc", "whole", "-G"),
        ("sm_80", "toolchain", "whole", "-G"),
        ("gfx90a", "toolchain", "whole", "-g"),
    ],
)
def test_place_time_umask_locale_jobs_and_cache_change_no_byte(
    project, tmp_path_factory, arch, compiler, link, options
):
    write_project(project, arch, compiler, link, options)
    project.build(None, "-j1")
    moved = tmp_path_factory.mktemp("other") / "a much longer päth" / "of it"
    shutil.copytree(project.dir, moved)
    for path in moved.rglob("*"):
        os.utime(path, (1e9, 1e9))
    scratch = tmp_path_factory.mktemp("scratch")
    env = {
        **os.environ,
        "TZ": "Asia/Tokyo",
        "LC_ALL": "C.UTF-8",
        "TMPDIR": str(scratch),
        "HOME": str(scratch),
    }
    words = ["build", moved / "kbake.json", "--key", moved / "key.key", "-j3", "--cache-dir", "cache"]
    for output in ("cold.kba", "warm.kba"):
        subprocess.run([KBAKE, *words, "-o", output], cwd=scratch, env=env, umask=0o077, check=True)
        assert (scratch / output).read_bytes() == read(project, "a.kba")


@pytest.mark.parametrize("compiler", ["rtc", "toolchain"])
def test_another_user_builds_the_same_bytes(project, compiler):
    if os.geteuid() != 0:
        pytest.skip("only root can build as another user")
    if not Path("/usr/local/cuda/bin/nvcc").exists():
        pytest.skip("CUDA is not installed for every user")
    write_project(project, "sm_80", compiler, "whole")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(project.dir, folder, dirs_exist_ok=True)
        shutil.copy(KBAKE, folder)
        for path in (Path(folder), *Path(folder).rglob("*")):
            os.chown(path, NOBODY, NOBODY)
        words = ["./kbake", "build", "kbake.json", "-o", "a.kba", *KEY]
        result = subprocess.run(
            words,
            cwd=folder,
            user=NOBODY,
            group=NOBODY,
            extra_groups=[],
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        project.build()
        assert Path(folder, "a.kba").read_bytes() == read(project, "a.kba")


def test_a_partly_filled_cache_changes_no_byte(project):
    write_project(project, "sm_80", "rtc", "whole")
    project.build()
    project.build(None, "--shard", "2/2", "--cache-dir", "cache", output="part.kba")
    result = project.build(None, "--cache-dir", "cache", output="b.kba")
    assert 0 < result["compiled"] < result["variants"]
    assert read(project, "b.kba") == read(project, "a.kba")
