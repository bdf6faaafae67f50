"""Floating-point modes, and modules that are compiled in parts."""

import pytest
from one_module import HIPCC, HIPRTC, NVCC, NVRTC, build, code, every_tool, with_tools

MATH = "(float *x) { x[0] = x[1] * x[2] + x[3] / sqrtf(x[4]); }\n"
FAST = {
    "cuda": {"options": ["--use_fast_math", "--fmad true", "-Xptxas", "--fmad=true"]},
    "hip": {"options": ["-ffast-math", "-ffp-contract=fast", "-fgpu-flush-denormals-to-zero"]},
}


def kernel(name, rest=MATH):
    return f'extern "C" __global__ void {name}{rest}'


@pytest.mark.parametrize(
    ("tool", "link"),
    [(tool, "whole") for tool in (NVRTC, NVCC, HIPRTC, HIPCC)]
    + [(NVRTC, "lto"), (NVCC, "lto"), (HIPCC, "lto")],
    ids=lambda value: getattr(value, "name", value),
)
def test_deterministic_mode_removes_the_modules_fast_math(project, tool, link):
    project.write("m.cu", kernel("k"))
    module = {"link": link, "fallback": []}
    build(project, tool, ["k"], {**module, **FAST}, modes=["standard", "deterministic"])
    loose, tightened = (code(project, tool, "--mode", m).content("k") for m in ("standard", "deterministic"))
    build(project, tool, ["k"], module, modes=["deterministic"])
    assert code(project, tool).content("k") == tightened != loose


@pytest.mark.parametrize("link", ["whole", "lto"])
def test_each_mode_gives_its_own_instructions(project, link):
    project.write("m.cu", kernel("k"))
    build(project, NVRTC, ["k"], {"link": link, "fallback": ["ptx"]}, modes=["fast", "deterministic"])
    fast, exact = (
        project.image("m", "sm_120", "--mode", mode).decode() for mode in ("fast", "deterministic")
    )
    assert "approx" in fast
    assert "fma." in fast
    assert "div.rn.f32" in exact
    assert "mul.rn.f32" in exact
    assert not [word for word in ("approx", "fma.", ".ftz") if word in exact]


def test_a_mode_of_ones_own_passes_its_flags(project):
    project.write("m.cu", kernel("k"))
    build(project, NVRTC, ["k"], {"fallback": ["ptx"]}, modes=[{"name": "ftz", "cuda": ["--ftz=true"]}])
    assert b"div.rn.ftz.f32" in project.image("m", "sm_120")


@with_tools(NVRTC, HIPRTC)
def test_a_kernel_can_be_deterministic_in_every_mode(project, tool):
    project.write("m.cu", kernel("loose") + kernel("exact"))
    kernels = ["loose", {"name": "exact", "deterministic": True}]
    assert build(project, tool, kernels, modes=["fast", "deterministic"])["compiled"] == 3
    made = {
        (name, mode): code(project, tool, "--kernel", name, "--mode", mode).content(name)
        for name in ("loose", "exact")
        for mode in ("fast", "deterministic")
    }
    assert made["exact", "fast"] == made["loose", "deterministic"] != made["loose", "fast"]


SPLIT = """#include <kbake/kernel.h>
__device__ float shared_helper(float x) { return x + 1; }
extern "C" __global__ void a(float *x) { *x = shared_helper(*x); }
extern "C" __global__ void KBAKE_BOUNDS(b) b(float *x) { *x = shared_helper(KBAKE_CONST(gain)); }
static __global__ void c(float *x) { *x = 3; }
template <class T> __global__ void d(T *x) { *x = 4; }
#if !defined(__CUDACC_RTC__) && !defined(__HIPCC_RTC__)
void launch(float *x) { a<<<1, 1>>>(x); b<<<1, 1>>>(x); c<<<1, 1>>>(x); d<<<1, 1>>>(x); }
#endif
"""


@every_tool
def test_a_split_module_has_one_kernel_in_each_image(project, tool):
    project.write("m.cu", SPLIT)
    kernels = ["a", "b", "c", "d<float>"]
    build(project, tool, kernels, {"split": True}, profiles={"default": {"gain": 2}})
    for name in kernels:
        symbol = project.resolve("m", tool.arch, "--kernel", name)["kernels"][0]["symbol"]
        present = set(code(project, tool, "--kernel", name).kernels)
        assert symbol in present
        assert present - {symbol} <= {"_Z1cPf", "_ZL1cPf"}  # a static kernel stays, with no body


def test_a_part_depends_on_its_own_bound_and_constants_alone(project):
    project.write("m.cu", SPLIT)
    build(project, NVRTC, ["a", "b"], {"split": True}, profiles={"default": {"gain": 2}})
    project.write("a.h", "#define KBAKE_LB_a 64\n")

    def origins(*words):
        return [k["origin"] for k in project.resolve("m", "sm_90", "--no-cache", *words)["kernels"]]

    assert origins("--bounds-file", "a.h") == ["source", "archive"]
    assert origins("--set", "gain=3") == ["archive", "source"]


@every_tool
def test_forced_inlining_leaves_no_function_but_those_marked_noinline(project, tool):
    steps = "".join(f"x = x * x + p[{i}] * __sinf(x);" for i in range(150))
    source = """
__device__ float large(float x, const float *p);
__device__ __attribute__((noinline)) float kept(float x) { return x * x; }
struct Step { __device__ float operator()(float x) const { return x + 1; } };
template <class T> static inline __host__ __device__ T twice(T x) { return x + x; }
extern "C" __global__ void k(float *x) {
    *x = large(kept(x[1]), x) + large(twice(x[2]), x + 1) + Step()(*x);
}
"""
    project.write("m.cu", source)
    project.write("large.cu", f"__device__ float large(float x, const float *p) {{ {steps} return x; }}\n")
    build(project, tool, ["k"], {"sources": ["m.cu", "large.cu"], "force_inline": True})
    functions = " ".join(code(project, tool).functions())
    assert "kept" in functions
    assert "large" not in functions
