"""Names, variables, constants and contexts, on the real driver."""

import ctypes as c
import struct

import pytest
from binding import Archive, isolated, loaded_libraries

NAMES = """#include <kbake/kernel.h>
__device__ int helper(int);
namespace ns {
static __constant__ int table[2];
namespace { __device__ int offset; }
template <typename T, int N = 2> __global__ void scaled(T *out) { *out = N * table[1] + offset + blockDim.x; }
}
static __global__ void hidden(int *out) { *out = helper(ns::table[0]); }
"""
HELPER = "#include <kbake/kernel.h>\n__device__ int helper(int x) { return x * KBAKE_CONST(factor); }\n"

CONSTANTS = """#include <kbake/kernel.h>
struct Out { double tiny; long long least; float values[4]; int on; };
extern "C" __global__ void copy(Out *out) {
    out->tiny = KBAKE_CONST(tiny), out->least = KBAKE_CONST(least), out->on = KBAKE_CONST(on);
    out->values[threadIdx.x % 4] = KBAKE_CONST(values)[threadIdx.x % 4];
}
"""

NESTED = """__global__ void child(int *out) { *out = 42; }
extern "C" __global__ void parent(int *out) { if (!threadIdx.x) child<<<1, 1>>>(out); }
"""


def result_of(kernel, size=4):
    driver, pointer, data = c.CDLL("libcuda.so.1"), c.c_void_p(), c.create_string_buffer(size)
    assert driver.cuMemAlloc_v2(c.byref(pointer), c.c_size_t(size)) == 0
    kernel.launch(pointer, grid=1)
    assert driver.cuMemcpyDtoH_v2(data, pointer, c.c_size_t(size)) == 0
    return data.raw


def number(kernel):
    return struct.unpack("i", result_of(kernel))[0]


@pytest.mark.parametrize("compiler", ["rtc", "toolchain"])
@pytest.mark.parametrize("link", ["whole", "rdc", "lto"])
@isolated
def test_kernels_and_static_variables_go_by_readable_name(project, gpu_target, compiler, link):
    project.write("names.cu", NAMES)
    project.write("helper.cu", HELPER)
    kernels = [
        "hidden",
        {"name": "two", "expression": "ns::scaled<int>"},
        {"name": "five", "expression": "ns::scaled<int, 5>"},
    ]
    module = {"sources": ["names.cu", "helper.cu"], "kernels": kernels, "compiler": compiler, "link": link}
    manifest = {"name": "names", "bounds": {"a": {"two": 32, "five": 64}}, "profiles": {"a": {"factor": 3}}}
    project.build(
        {**manifest, "archs": [gpu_target], "modules": [{"name": "m", "generic": True, **module}]},
        output="hit.kba",
    )
    fallbacks = [{"name": step, "fallback": [step], **module} for step in ("lto", "ptx")]
    project.build({**manifest, "archs": ["sm_75"], "modules": fallbacks}, output="miss.kba")
    roads = [("m", {}, "archive", 3), ("m", {"generic": 1, "constants": "factor=4"}, "archive", 4)]
    for name, options, origin, factor in [*roads, ("lto", {}, "lto", 3), ("ptx", {}, "ptx", 3)]:
        loaded = Archive(project, "hit.kba" if name == "m" else "miss.kba").load(name, **options)
        loaded.set("ns::table", struct.pack("2i", 7, 100))
        loaded.set("offset", struct.pack("i", 1000))
        assert loaded.kernel("two").origin == origin
        assert [number(loaded.kernel(k)) for k in ("hidden", "two", "five")] == [7 * factor, 1232, 1564], (
            origin
        )


@pytest.mark.parametrize("generic", [0, 1])
@isolated
def test_constants_arrive_exact_to_the_bit(project, gpu_target, generic):
    project.write("k.cu", CONSTANTS)
    profile = {
        "tiny": 5e-324,
        "least": -(2**63),
        "on": True,
        "values": {"type": "float", "value": [0.1, "-0.0", "-inf", 1e-45]},
    }
    module = {"name": "m", "sources": ["k.cu"], "kernels": ["copy"], "generic": True}
    project.build({"name": "k", "archs": [gpu_target], "profiles": {"a": profile}, "modules": [module]})
    expected = struct.pack("dq4fi", 5e-324, -(2**63), 0.1, -0.0, float("-inf"), 1e-45, 1)
    assert result_of(Archive(project).load("m", generic=generic).kernel("copy"), len(expected)) == expected
    assert "libnvrtc" not in loaded_libraries()


@isolated
def test_a_kernel_can_launch_another_through_the_device_runtime(project, gpu_target):
    project.write("k.cu", NESTED)
    module = {
        "name": "m",
        "sources": ["k.cu"],
        "kernels": ["parent"],
        "link": "rdc",
        "libraries": ["cudadevrt"],
    }
    project.build({"name": "k", "archs": [gpu_target], "modules": [module]})
    assert number(Archive(project).load("m").kernel("parent")) == 42


@isolated
def test_two_contexts_keep_their_modules_apart(project, gpu_target):
    project.write("k.cu", '__device__ int value;\nextern "C" __global__ void get(int *out) { *out = value; }')
    project.build(
        {
            "name": "k",
            "archs": [gpu_target],
            "modules": [{"name": "m", "sources": ["k.cu"], "kernels": ["get"], "split": True}],
        }
    )
    archive, driver = Archive(project), c.CDLL("libcuda.so.1")
    archive.prefetch("m")
    contexts, modules = [c.c_void_p(), c.c_void_p()], []
    assert driver.cuInit(0) == 0
    for context in contexts:
        assert driver.cuCtxCreate_v2(c.byref(context), 0, 0) == 0
        modules.append(archive.load("m"))
    for value, module in enumerate(modules, 1):
        module.set("value", struct.pack("i", value))
    for value, (context, module) in enumerate(zip(contexts, modules, strict=True), 1):
        assert driver.cuCtxSetCurrent(context) == 0
        assert number(module.kernel("get")) == value


UNLISTED = """#define KERNEL(n) extern "C" __global__ void __launch_bounds__(512, 2) made_##n(int *out) \\
    { *out = n; }
KERNEL(1) KERNEL(2)
namespace ns { template <int N> static __global__ void step(int *out) { *out = N + blockDim.x; } }
void host(int *out) { ns::step<100><<<1, 1>>>(out), ns::step<200><<<1, 1>>>(out); }
"""


@pytest.mark.parametrize("split", [False, True])
@isolated
def test_kernels_that_are_not_listed_run_by_any_name(project, gpu_target, split):
    project.write("m.cu", UNLISTED)
    module = {"name": "m", "sources": ["m.cu"], "split": split}
    bounds = {"default": {"step": 32, "step<200>": 64}}
    project.build({"name": "t", "archs": [gpu_target], "bounds": bounds, "modules": [module]})
    loaded = Archive(project).load("m")
    names = ("made_1", "made_2", "step< 100 >", "ns::step<200>", loaded.kernel("step<100>").symbol.decode())
    assert [number(loaded.kernel(name)) for name in names] == [1, 2, 132, 264, 132]
    assert (loaded.kernel("made_2").max_threads, loaded.kernel("made_2").min_blocks) == (512, 2)
