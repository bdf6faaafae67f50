"""Sources build as their authors left them."""

import json

import pytest
from code_objects import CodeObject
from one_module import (
    HIPCC,
    HIPRTC,
    NVCC,
    NVRTC,
    build,
    build_error,
    code,
    every_tool,
    manifest_for,
    run_build,
    threads,
    with_tools,
)
from support import Project

PLAIN = 'extern "C" __global__ void k(float *x) { x[threadIdx.x] += 1; }\n'
BOUND = {"default": {"k": 96}}

PROGRAM = """#include <assert.h>
#include <stdio.h>
#include <vector>
__global__ void k(float *x, int n) { assert(n > 0); if (threadIdx.x < n) x[threadIdx.x] += 1; }
int main() {
    std::vector<float> host(96);
    float *x;
    cudaError_t status = cudaMalloc((void **)&x, 96 * sizeof *x);
    if (status != cudaSuccess) printf("%s\\n", cudaGetErrorString(status));
    k<<<1, 96>>>(x, 96);
    return cudaMemcpy(host.data(), x, 96 * sizeof *x, cudaMemcpyDeviceToHost);
}
"""


@with_tools(NVCC, HIPCC)
def test_auto_gives_a_cuda_program_with_host_code_to_the_toolchain(project, tool):
    project.write("main.cc", PROGRAM)
    result = build(project, tool, ["k"], {"sources": ["main.cc"], "compiler": "auto"}, bounds=BOUND)
    assert result["modules"][0]["compiler"] == "toolchain"
    assert threads(project, tool) == {"k": 96}


@with_tools(NVRTC, HIPRTC)
def test_auto_prefers_rtc_for_device_code_with_cuda_headers(project, tool):
    project.write("m.cu", "#include <cuda_runtime.h>\n" + PLAIN)
    assert (
        build(project, tool, ["k"], {"compiler": "auto", "options": ["-O3"]})["modules"][0]["compiler"]
        == "rtc"
    )


@with_tools(HIPRTC, HIPRTC._replace(name="hiprtc6", arch="gfx942"), HIPCC)
def test_cudas_half_precision_header_serves_on_hip(project, tool):
    project.write(
        "m.cu", '#include <cuda_fp16.h>\nextern "C" __global__ void k(__half *x) { *x = __hadd(*x, *x); }'
    )
    build(project, tool, ["k"], bounds=BOUND)
    assert threads(project, tool) == {"k": 96}


def test_auto_says_why_it_took_the_toolchain(project):
    project.write("m.cu", "#include <stdio.h>\n" + PLAIN)
    build(project, NVCC, ["k"], {"compiler": "auto"})
    said = project.run("build", "kbake.json", "-o", "b.kba").stdout
    assert "takes the toolchain" in said
    assert "stdio.h" in said


def test_hip_sources_may_define_cuda_names_themselves(project):
    own = "#include <hip/hip_runtime.h>\ninline int cudaDeviceSynchronize() { return 0; }\n"
    project.write("m.cu", own + PLAIN)
    build(project, HIPCC, ["k"])
    assert "k" in code(project, HIPCC).kernels


@every_tool
def test_odd_paths_links_and_extensions_stay_names(tmp_path, tool):
    project = Project(tmp_path / "pro ject $(touch x) é")
    scratch = tmp_path / "t mp;touch y é"
    scratch.mkdir()
    project.write("réal $dir/once.h", "#pragma once\nstruct Once { float value; };\n")
    project.write("réal $dir/beside.inc", "#define BESIDE 2\n")
    project.write("in clude;$(touch z)/-deep.hpp", '#include "../réal $dir/once.h"\n#define DEEP 3\n')
    source = '#include "once.h"\n#include "beside.inc"\n#include <-deep.hpp>\n'
    project.write("réal $dir/k `a`'s.txt", source + PLAIN.replace("1", "BESIDE + DEEP + sizeof(Once)"))
    (project.dir / "link").symlink_to("réal $dir")
    module = {"sources": ["link/k `a`'s.txt"], "include_dirs": ["in clude;$(touch z)"]}
    build(project, tool, ["k"], module, bounds=BOUND, env={"TMPDIR": str(scratch)})
    assert threads(project, tool) == {"k": 96}
    assert not [path for name in "xyz" for path in tmp_path.rglob(name)]


@with_tools(NVRTC, HIPRTC)
def test_a_linked_file_finds_its_includes_beside_the_link(project, tool):
    project.write("common/m.cu", '#include "size.h"\nstatic_assert(SIZE == 2, "");\n' + PLAIN)
    project.write("common/size.h", "#define SIZE 1\n")
    project.write("process/size.h", "#define SIZE 2\n")
    (project.dir / "process/m.cu").symlink_to("../common/m.cu")
    assert build(project, tool, ["k"], {"sources": ["process/m.cu"]})["compiled"] == 1


@every_tool
def test_a_source_from_windows_builds(project, tool):
    project.write("a.h", b"\xef\xbb\xbf#define ONE \\\r\n 1\r\n")
    text = b'\xef\xbb\xbf#include "a.h"\r\n// caf\xe9\r\n' + PLAIN.replace("1", "ONE").encode().strip()
    project.write("m.cu", text)
    build(project, tool, ["k"], bounds=BOUND)
    assert threads(project, tool) == {"k": 96}


def test_includes_by_macro_and_from_above_are_stored(tmp_path):
    project = Project(tmp_path / "deep/project")
    above = project.write("../../above.h", "#define A 1\n")
    project.write("chosen.h", "#define C 1\n")
    includes = '#include "../../above.h"\n#include CHOSEN\n'
    project.write("m.cu", includes + PLAIN.replace("1", "A + C"))
    build(project, NVRTC, ["k"], {"defines": {"CHOSEN": '"chosen.h"'}})
    above.unlink()
    assert project.resolve("m", "sm_80")["origin"] == "source"


def test_each_vendor_gets_its_own_settings(project):
    for vendor, value in (("cuda", 1), ("hip", 2)):
        project.write(f"{vendor}/vendor.h", f"#define HEADER {value}\n")
    project.write("hip/more.cu", 'extern "C" __global__ void more() {}\n')
    checks = 'static_assert(HEADER == VENDOR && BOTH == 7 && __cplusplus / 100 == YEAR, "");\n'
    project.write("m.cu", "#include <vendor.h>\n" + checks + PLAIN)
    module = {
        "defines": {"BOTH": 7, "VENDOR": 1, "YEAR": 2020},
        "std": "c++20",
        "cuda": {"include_dirs": ["cuda"], "options": ["--maxrregcount=32"]},
        "hip": {
            "include_dirs": ["hip"],
            "sources": ["hip/more.cu"],
            "std": "c++14",
            "defines": {"VENDOR": 2, "YEAR": 2014},
            "options": ["-fno-unroll-loops"],
        },
    }
    build(project, NVRTC, ["k"], module, archs=["sm_90", "gfx90a"])
    assert set(code(project, NVRTC).kernels) == {"k"}
    assert set(code(project, HIPRTC).kernels) == {"k", "more"}


@every_tool
def test_a_compile_error_names_the_variant_and_the_sources_own_line(project, tool):
    source = "// one\n#include <kbake/kernel.h>\n__global__ void __launch_bounds__(\n64)\nk() { oops; }\n"
    project.write("src/m.cu", source)
    error = build_error(project, tool, ["k"], {"sources": ["src/m.cu"]}, bounds=BOUND, modes=["fast"])
    assert "src/m.cu(5)" in error or "src/m.cu:5:" in error
    assert "oops" in error
    assert any(tool.arch in line and "fast" in line for line in error.splitlines())
    assert not (project.dir / "a.kba").exists()


def test_keep_going_reports_every_failed_variant(project):
    project.write("m.cu", "#if __CUDA_ARCH__ != 860\n#error not here\n#endif\n" + PLAIN)
    manifest = manifest_for(NVRTC, ["k"], archs=["sm_80", "sm_86", "sm_90"])
    assert run_build(project, manifest, status=1).stderr.count("#error directive") == 1
    error = run_build(project, manifest, "--keep-going", status=1).stderr
    assert "2 of 3 variants failed" in error
    assert "sm_80" in error
    assert "sm_90" in error


@pytest.mark.parametrize(
    ("tool", "variable"), [(NVCC, "NVCC_APPEND_FLAGS"), (HIPCC, "HIPCC_COMPILE_FLAGS_APPEND")]
)
def test_flags_in_the_environment_do_not_reach_the_compiler(project, tool, variable):
    leaks = "#if defined(LEAK) || __has_include(<leak.h>)\n#error leaked\n#endif\n"
    project.write("m.cu", leaks + PLAIN)
    env = {variable: "-DLEAK", "CPATH": str(project.write("path/leak.h", "").parent)}
    assert build(project, tool, ["k"], env=env)["compiled"] == 1


def test_the_host_compiler_can_be_chosen(project):
    wrapper = project.write("my tools/g++", f'#!/bin/sh\ntouch "{project.dir}/ran"\nexec g++ "$@"\n')
    wrapper.chmod(0o755)
    project.write("m.cu", PLAIN)
    build(project, NVCC, ["k"], compilers=[{"host_compiler": "my tools/g++"}])
    assert (project.dir / "ran").exists()


def test_a_path_that_nvccs_own_shell_would_expand_is_refused(project):
    scratch = project.write("$(touch x)/g++", "").parent
    project.write("m.cu", PLAIN)
    manifest = manifest_for(NVCC, ["k"])
    assert "choose a TMPDIR" in run_build(project, manifest, status=1, env={"TMPDIR": str(scratch)}).stderr
    manifest["compilers"] = [{"host_compiler": str(scratch / "g++")}]
    assert "choose a host compiler" in run_build(project, manifest, status=1).stderr


@pytest.mark.parametrize(
    ("archs", "releases"), [(["sm_70", "sm_110"], ["12", "13"]), (["gfx90a", "gfx942"], ["5", "6"])]
)
def test_one_archive_mixes_two_releases_of_a_compiler(project, archs, releases):
    project.write("m.cu", PLAIN)
    build(project, NVRTC, ["k"], archs=archs, bounds=BOUND)
    made = [v["compiler"].split()[1].split(".")[0] for v in project.json("list", "a.kba")["variants"]]
    for arch in archs:
        found = CodeObject(project.image("m", arch, "--no-compile"))
        assert (found.target, found.kernels) == (arch, {"k": 96})
    if made[0] == made[1]:
        pytest.skip(f"release {made[0]} is found first, and reaches both")
    assert made[0] == releases[0]
    assert int(made[1]) >= int(releases[1])


def test_a_rule_chooses_the_compiler_for_its_targets_alone(project):
    project.write("m.cu", PLAIN)
    rules = [{"archs": ["sm_80"], "nvrtc": "none"}]
    build(project, NVRTC, ["k"], {"compiler": "auto"}, archs=["sm_80", "sm_90"], compilers=rules)
    made = {v["arch"]: v["compiler"].split()[0] for v in project.json("list", "a.kba")["variants"]}
    assert made == {"sm_80": "nvcc", "sm_90": "nvrtc"}


def test_an_unreachable_target_says_what_to_install(project):
    project.write("m.cu", PLAIN)
    project.write("kbake.json", manifest_for(NVRTC, ["k"], {"compiler": "auto"}, archs=["gfx942"]))
    error = project.run(
        "build", "kbake.json", "-o", "a.kba", "--hiprtc=none", "--hipcc=none", status=1
    ).stderr
    assert "gfx942" in error
    assert "install ROCm" in error


STATICS = """#include "shared.h"
static __constant__ float table[4];
namespace { __device__ int calls; __global__ void k(float *x) { *x = table[calls++] + sizeof(__FILE__); } }

"""


@pytest.mark.parametrize(
    ("tool", "link"),
    [(NVRTC, "whole"), (NVCC, "whole"), (HIPRTC, "whole"), (HIPCC, "whole")]
    + [(NVRTC, "rdc"), (NVCC, "rdc"), (NVRTC, "lto"), (NVCC, "lto"), (HIPCC, "rdc")],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_compile_at_run_time_elsewhere_gives_the_builders_bytes(tmp_path, tool, link):
    here, there = Project(tmp_path / "here"), Project(tmp_path / "some/where else")
    here.write("shared.h", "#pragma once\n")
    here.write("m.cu", STATICS)
    module = {"link": link, "fallback": ["source"]}
    build(here, tool, ["k"], module, bounds={"default": {"k": 64}, "wide": {"k": [128, 2]}})
    built = here.image("m", tool.arch, "--bounds", "wide", "--no-compile")
    build(here, tool, ["k"], module, bounds={"default": {"k": 64}})
    for name in ("a.kba", "key.pub"):
        there.write(name, (here.dir / name).read_bytes())
    there.write("wide.h", "#define GPUCA_LB_k 128, 2\n")
    assert there.resolve("m", tool.arch, "--bounds-file", "wide.h", "-o", "out")["origin"] == "source"
    assert (there.dir / "out").read_bytes() == built


def test_a_define_is_text_with_no_shell_in_between(project):
    text = "$(touch x) `touch y` ; a,b"
    project.write("m.cu", f'static_assert(sizeof TEXT == {len(text) + 1} && TWICE(2) == 4, "");\n' + PLAIN)
    defines = {"TEXT": json.dumps(text), "TWICE(x)": "(2 * (x))"}
    assert build(project, NVCC, ["k"], {"defines": defines})["compiled"] == 1
