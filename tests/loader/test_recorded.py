"""Recording through kbake_launch, and baking with each compiler."""

import ctypes as c
import json
import struct

import pytest
from binding import isolated, library
from fake_gpu import Gpu
from installed import need

HEAD = """#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
"""
TYPES = """
template <class T, int N> struct Row { T at[N]; T scale; };
namespace a { struct P { char c; double d; }; namespace b { using Q = P; enum E : short { one }; } }
struct Empty {};
struct alignas(16) Wide { short s; };
typedef struct { int i, *p, j; } Several;
struct Members : Empty {
    static const int count = 2;
    __device__ int get() const { return first; }
    int first = 1;
    union { int u; float f; };
    float skipped[count + 1];
  private:
    unsigned long long last;
};
struct Bits { int low : 3; int rest; };
"""
# A parameter's type, its size, and the offset and format of each member that is recorded.
LAYOUTS = [
    ("Row<short, 3>", 8, {"scale": (6, "h")}),
    ("a::b::Q", 16, {"c": (0, "b"), "d": (8, "d")}),
    ("a::b::E", 2, {"": (0, "h")}),
    ("Row<Wide, 1>", 32, {"scale.s": (16, "h")}),
    ("Several", 24, {"i": (0, "i"), "j": (16, "i")}),
    ("Members", 32, {"first": (0, "i"), "last": (24, "Q")}),
    ("float3", 12, {"x": (0, "f"), "y": (4, "f"), "z": (8, "f")}),
    ("Bits", 8, {}),
]
COMPILERS = [(arch, compiler) for arch in ("sm_90", "gfx90a") for compiler in ("rtc", "toolchain")]


def build(project, source=None, arch="sm_90", compiler="rtc", **fields):
    need(arch, compiler=compiler)
    if source:
        project.write("m.cu", HEAD + source)
    module = {"name": "m", "sources": "m.cu", "compiler": compiler}
    return project.build({"name": "test", "archs": [arch], "modules": [module], **fields})


def record(project, *arguments, arch="sm_90"):
    gpu = Gpu(project, project.dir, arch, {"record_file": "run.json"})
    gpu.load("m").kernel("k").launch_with(*arguments, block=(32, 1, 1), grid=(1, 1, 1))
    library().kbake_write_timings()
    (entry,) = json.loads((project.dir / "run.json").read_text())["kernels"]
    return entry["cases"][0]["values"]


def kernel(project):
    return project.json("list", "a.kba")["variants"][0]["kernels"][0]


@pytest.mark.parametrize(("arch", "compiler"), COMPILERS)
@isolated
def test_members_are_found_in_types_as_people_write_them(project, arch, compiler):
    parameters = ", ".join(f"{name} p{i}" for i, (name, _, _) in enumerate(LAYOUTS))
    build(project, TYPES + f"__global__ void k(int *out, {parameters}) {{ *out /= p4.j; }}", arch, compiler)
    arguments, wanted = [c.c_void_p()], {}
    for i, (_, size, members) in enumerate(LAYOUTS):
        arguments.append(c.create_string_buffer(b"\x55" * size, size))
        for name, (offset, form) in members.items():
            value = wanted.setdefault(f"p{i}.{name}".rstrip("."), len(wanted) + 1)
            struct.pack_into(form, arguments[-1], offset, value)
    values = record(project, *arguments, arch=arch)
    assert {name: value for name, value in values.items() if name.startswith("p")} == wanted
    assert build(project, None, arch, compiler, recordings="run.json")["warnings"] == []
    (body,) = kernel(project)["specialised"]
    assert "p4.j=7 " in body
    report = Gpu(project, project.dir, arch).load("m").kernel("k").report[0]
    assert report.specialised.decode() == f"k: {body}\n"


@isolated
def test_deterministic_mode_leaves_a_kernel_with_inexact_functions_alone(project):
    build(project, "__global__ void k(float *x, int n) { *x = sinf(n); }")
    record(project, c.c_void_p(), c.c_int(3))
    build(project, recordings="run.json", modes=["deterministic"])
    assert kernel(project)["specialised"] == [] and "sinf" in kernel(project)["left_alone"]


@isolated
def test_a_body_that_needs_more_registers_does_not_shrink_the_largest_block(project):
    source = """__global__ void k(float *x, int n) {
        float kept[100];
    #pragma unroll
        for (int i = 0; i < n; i++) kept[i] = ((volatile float *)x)[i];
    #pragma unroll
        for (int i = 0; i < n; i++) ((volatile float *)x)[i] = kept[n - 1 - i];
    }"""
    build(project, source)
    assert kernel(project)["registers"] <= 64
    record(project, c.c_void_p(), c.c_int(100))
    build(project, recordings="run.json")
    after = kernel(project)
    assert (after["specialised"], after["max_threads"]) == (["n=100"], 0) and 32 < after["registers"] <= 64


@isolated
def test_a_body_that_the_compiler_refuses_is_left_alone_with_its_words(project):
    build(project, '__global__ void k(int *x, int n) { asm volatile("once:"); *x /= n; }')
    record(project, c.c_void_p(), c.c_int(3))
    build(project, recordings="run.json")
    assert "does not take a second body" in kernel(project)["left_alone"]
