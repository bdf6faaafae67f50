"""Launch bounds reach kernels that know nothing of kbake."""

import json
import shutil
import subprocess

import pytest
from code_objects import CodeObject
from one_module import (
    HIPCC,
    HIPRTC,
    NVCC,
    NVRTC,
    Tool,
    build,
    build_error,
    code,
    every_tool,
    manifest_for,
    run_build,
    threads,
    with_tools,
)
from support import ROOT

# It wants more registers than a high occupancy leaves, so its code shows both arguments of a bound.
HUNGRY = """(float *x) {
    float v[48];
    _Pragma("unroll") for (int i = 0; i < 48; i++) v[i] = x[i * 64 + threadIdx.x];
    for (int n = 0; n < x[0]; n++)
        _Pragma("unroll") for (int i = 0; i < 48; i++) v[i] += v[(i + 7) % 48] * v[(i + 19) % 48];
    _Pragma("unroll") for (int i = 0; i < 48; i++) x[i * 64 + threadIdx.x] = v[i];
}
"""
SMALL = "(float *x) { x[threadIdx.x] += 1; }\n"


def kernel(name, bounds="", rest=SMALL):
    return f'extern "C" __global__ void {bounds} {name}{rest}'


@every_tool
def test_a_bound_from_the_set_gives_the_code_of_one_in_the_source(project, tool):
    second = 4 if tool.cuda else 8  # 512 threads x 4 blocks, over 4 execution units of 64 lanes
    rest = HUNGRY if tool.cuda else HUNGRY.replace("48", "72")
    project.write(
        "m.cu",
        kernel("by_set", "", rest)
        + kernel("replaced", "__launch_bounds__(64, 1)", rest)
        + kernel("written", f"__launch_bounds__(512, {second})", rest)
        + kernel("looser", f"__launch_bounds__(512, {second // 2})", rest),
    )
    build(
        project, tool, ["by_set", "replaced"], bounds={"default": {"by_set": [512, 4], "replaced": [512, 4]}}
    )
    found = code(project, tool)
    assert found.content("by_set") == found.content("replaced") == found.content("written")
    assert found.content("looser") != found.content("written")


OWN = f"""
#define LIMIT(n) __launch_bounds__(n, 2)
#define BOUNDED_KERNEL extern "C" __global__ __launch_bounds__(64) void
#define WRITE(name) extern "C" __global__ void __launch_bounds__(64) name{SMALL}
{kernel("direct", "__launch_bounds__(64)")}
{kernel("by_macro", "LIMIT(64)")}
extern "C" __launch_bounds__(64) __global__ void first{SMALL}
extern "C" __global__ void __launch_bounds__(64) declared(float *x);
{kernel("declared")}
extern "C" __global__ void
#if defined(__CUDACC__) || defined(__HIP__)
__launch_bounds__(64)
#else
__launch_bounds__(32)
#endif
branched{SMALL}
BOUNDED_KERNEL marked{SMALL}
WRITE(hidden)
"""


@pytest.mark.parametrize("name", ["marked", "hidden"])
@with_tools(NVRTC, HIPRTC)
def test_a_bound_that_cannot_be_replaced_is_an_error_never_a_wrong_bound(project, tool, name):
    project.write("m.cu", OWN)
    manifest = manifest_for(tool, [name], bounds={"default": {name: 128}})
    result = run_build(project, manifest, status=None)
    if result.returncode:
        assert "should be bounded to 128 threads, but the compiled code says 64" in result.stderr
    else:
        assert threads(project, tool) == {name: 128}


@every_tool
def test_the_set_wins_over_a_kernels_own_bounds_which_otherwise_stay(project, tool):
    project.write("m.cu", OWN)
    names = ["direct", "by_macro", "first", "declared", "branched"]
    build(project, tool, names, bounds={"own": {}, "set": dict.fromkeys(names, 128)})
    assert threads(project, tool, "--bounds=set") == dict.fromkeys(names, 128)
    assert threads(project, tool, "--bounds=own") == dict.fromkeys(names, 64)
    assert {k["max_threads"] for k in project.resolve("m", tool.arch, "--bounds=own")["kernels"]} == {64}


@pytest.mark.parametrize(
    ("arch", "bound", "waves"), [("gfx90a", [256, 3], 3), ("gfx90a", [64, 5], 2), ("gfx1030", [256, 3], 6)]
)
def test_hip_gets_waves_per_execution_unit(project, arch, bound, waves):
    project.write("m.cu", kernel("k"))
    env = {"KBAKE_KEEP_TEMP": "kept"}
    build(project, Tool("hiprtc", arch, "rtc"), ["k"], bounds={"default": {"k": bound}}, env=env)
    [text] = project.dir.glob("kept/compile-*/kbake-main-0.cu")
    assert f"amdgpu_waves_per_eu({waves})" in text.read_text()


@every_tool
def test_a_bound_drives_defines(project, tool):
    project.write(
        "m.cu",
        "__device__ int sizes[] = {BLOCK, BLOCKS, TILE};\n" + kernel("k", "", "(int *x) { *x = sizes[*x]; }"),
    )
    defines = {"BLOCK": {"threads": "k"}, "BLOCKS": {"blocks": "k"}, "TILE": {"parameter": "TILE"}}
    sets = {"default": {"k": 64, "parameters": {"TILE": 5}}, "wide": {"k": [128, 3]}}
    build(project, tool, ["k"], {"defines": defines}, bounds=sets)
    for name, values in (("default", [64, 1, 5]), ("wide", [128, 3, 5])):
        found = code(project, tool, "--bounds", name)
        assert list(found.content("sizes")[::4]) == values
        assert found.kernels["k"] == values[0]


def test_the_narrowest_column_wins_and_sets_inherit_from_default(project):
    project.write("m.cu", kernel("a") + kernel("b") + kernel("c"))
    sets = {
        "default": {"a": {"default": 32, "AMPERE": 64, "sm_86": 96}, "b": 128, "c": 160},
        "tuned": {"b": [256, 2, 40], "c": None},
    }
    build(project, NVRTC, ["a", "b", "c"], archs=["sm_80", "sm_86", "sm_90"], bounds=sets)
    for arch, a in (("sm_80", 64), ("sm_86", 96), ("sm_90", 32)):
        assert threads(project, Tool("nvrtc", arch, "rtc"), "--bounds=tuned") == {"a": a, "b": 256, "c": 0}
    b = project.resolve("m", "sm_90", "--bounds=tuned")["kernels"][1]
    assert (b["min_blocks"], b["grid"]) == (2, 40)


def test_sets_that_differ_only_in_the_grid_share_their_code(project):
    project.write("m.cu", kernel("k"))
    result = build(project, NVRTC, ["k"], bounds={"a": {"k": [64, 2]}, "b": {"k": [64, 2, 100]}})
    assert (result["variants"], result["compiled"]) == (2, 1)


def test_too_many_threads_is_an_error_with_its_place(project):
    project.write("m.cu", kernel("k"))
    error = build_error(project, NVRTC, ["k"], bounds={"default": {"k": 2048}})
    assert "bounds.default.k: 2048 threads" in error


@with_tools(NVRTC, HIPRTC)
def test_an_unreachable_occupancy_is_a_warning_and_under_strict_an_error(project, tool):
    project.write("m.cu", kernel("k"))
    manifest = manifest_for(tool, ["k"], bounds={"default": {"k": [1024, 4]}})
    [warning] = json.loads(run_build(project, manifest).stdout)["warnings"]
    assert tool.arch in warning
    assert threads(project, tool) == {"k": 1024}
    assert warning in run_build(project, manifest, "--strict", status=1).stderr


def test_a_misspelt_kernel_in_a_set_is_a_warning(project):
    project.write("m.cu", kernel("track"))
    [warning] = build(project, NVRTC, ["track"], bounds={"default": {"trak": 64}})["warnings"]
    assert "did you mean 'track'" in warning


@with_tools(NVCC, HIPCC)
def test_the_kernel_header_serves_an_ordinary_build(project, tool):
    program = shutil.which(tool.name)
    if not program:
        pytest.skip(f"no {tool.name} on PATH")
    source = "#include <kbake/kernel.h>\n" + kernel("free_size", "KBAKE_BOUNDS(free_size)")
    body = (
        "(float *x) { __shared__ float t[KBAKE_MAX_THREADS(k)]; t[*(int *)x] = KBAKE_CONST(n); *x = *t; }\n"
    )
    checks = 'static_assert(KBAKE_MIN_BLOCKS(k) == 3 && !KBAKE_DETERMINISTIC && KBAKE_PARAM(T) == 2, "");\n'
    project.write("m.cu", source + kernel("k", "KBAKE_BOUNDS(k)", body) + checks)
    project.write("bounds.h", "#define GPUCA_LB_k 192, 3, 100\n#define KBAKE_PARAM_T 2\n")
    only_device = ["--offload-arch=gfx90a", "--cuda-device-only", "--no-gpu-bundle-output", "-c", "-x", "hip"]
    flags = ["-cubin", "-arch=sm_90"] if tool.cuda else only_device
    common = [f"-I{ROOT}/kernels/include", "-include", "bounds.h", "-DKBAKE_CONST_n=4", "-o", "out", "m.cu"]
    subprocess.run([program, *flags, *common], cwd=project.dir, check=True)
    assert CodeObject((project.dir / "out").read_bytes()).kernels == {"k": 192, "free_size": 256}
