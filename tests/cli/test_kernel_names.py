"""Kernels and variables are found by the names that their sources use."""

import pytest
from one_module import (
    HIPCC,
    HIPRTC,
    NVCC,
    NVRTC,
    build,
    build_error,
    code,
    every_tool,
    symbols,
    threads,
    with_tools,
)

NAMES = """
__global__ void plain(float *x) { *x = 1; }
static __global__ void internal(float *x) { *x = 2; }
namespace { __global__ void unnamed(float *x) { *x = 3; } }
namespace a { __global__ void twin(float *x) { *x = 4; } }
namespace b { namespace c { __global__ void twin(float *x) { *x = 5; } } }
namespace d { inline namespace v1 { __global__ void deep(float *x) { *x = 6; } } }
namespace e { __global__ void later(float *x); }
__global__ void e::later(float *x) { *x = 7; }
extern "C" { __global__ void block(float *x) { *x = 8; } }
void __global__ swapped(float *x) { *x = 9; }
__global__ auto trailing(float *x) -> void { *x = 10; }
__global__ void unlisted(float *x) { *x = 11; }
"""


def listed(expressions):
    """The manifest's kernels, and a different bound for each."""
    kernels = [{"name": name, "expression": expression} for name, expression in expressions.items()]
    return kernels, {name: 32 * (i + 1) for i, name in enumerate(expressions)}


@every_tool
def test_linkage_and_namespaces(project, tool):
    project.write("m.cu", NAMES)
    plain = ["plain", "internal", "unnamed", "a::twin", "b::c::twin", "d::deep", "e::later", "block"]
    kernels, bounds = listed({name: name for name in [*plain, "swapped", "trailing"]})
    build(project, tool, kernels, bounds={"default": bounds})
    assert threads(project, tool) == bounds
    assert symbols(project, tool)["b::c::twin"] == "_ZN1b1c4twinEPf"
    assert code(project, tool).kernels["_Z8unlistedPf"] == tool.unbounded


TEMPLATES = """
typedef double real;
constexpr int tile = 4;
template <class T> struct Pair { T a, b; };
namespace ns {
template <class T, int N = 2, bool Flag = (N > 1)> __global__ void scan(T *x) { x[0] = x[N + Flag]; }
}
"""
INSTANCES = {
    "single": ("ns::scan<float, 2, true>", "_ZN2ns4scanIfLi2ELb1EEEvPT_"),
    "defaults": ("ns::scan<int>", "_ZN2ns4scanIiLi2ELb1EEEvPT_"),
    "aliased": ("ns::scan<real, tile>", "_ZN2ns4scanIdLi4ELb1EEEvPT_"),
    "nested": ("ns::scan<Pair<unsigned>, 1>", "_ZN2ns4scanI4PairIjELi1ELb0EEEvPT_"),
}


@every_tool
def test_instances_of_one_template_each_get_their_own_bound(project, tool):
    project.write("m.cu", TEMPLATES)
    kernels, bounds = listed({name: expression for name, (expression, _) in INSTANCES.items()})
    build(project, tool, kernels, bounds={"default": bounds})
    assert symbols(project, tool) == {name: symbol for name, (_, symbol) in INSTANCES.items()}
    assert threads(project, tool) == bounds


@every_tool
def test_instances_that_the_source_makes_itself_get_their_own_bounds(project, tool):
    source = """
template <class T> __global__ void __launch_bounds__(512) fill(T *x) { *x = 1; }
template __global__ void fill<float>(float *);
template __global__ void fill(short *);
template <> __global__ void fill<int>(int *x) { *x = 2; }
#if !defined(__CUDACC_RTC__) && !defined(__HIPCC_RTC__)
void launch(double *x) { fill<<<1, 32>>>(x); }
#endif
"""
    project.write("m.cu", source)
    kernels, bounds = listed({name: f"fill<{name}>" for name in ("float", "short", "int", "double", "char")})
    build(project, tool, kernels, bounds={"default": bounds})
    assert threads(project, tool) == bounds


@with_tools(NVRTC, HIPRTC)
def test_in_a_split_module_an_instance_with_no_bound_keeps_its_templates(project, tool):
    project.write("m.cu", "template <class T> __global__ void __launch_bounds__(512) k(T *x) { *x = 1; }")
    build(project, tool, ["k<int>", "k<float>"], {"split": True}, bounds={"default": {"k<int>": 64}})
    assert threads(project, tool, "--kernel=k<int>") == {"k<int>": 64}
    assert threads(project, tool, "--kernel=k<float>") == {"k<float>": 512}


OVERLOADS = """
__global__ void scale(float *__restrict__ x, const int n) { x[n] *= 2; }
__global__ void scale(double *x, int n = 1) { x[n] *= 2; }
__global__ void scale(float *x) { *x *= 2; }
"""


@every_tool
def test_overloads_are_told_apart_by_a_cast(project, tool):
    project.write("m.cu", OVERLOADS)
    casts = {"f": "float *, int", "d": "double*,int", "one": "float *"}
    kernels, bounds = listed({name: f"(void (*)({types}))scale" for name, types in casts.items()})
    build(project, tool, kernels, bounds={"default": bounds})
    assert symbols(project, tool) == {"f": "_Z5scalePfi", "d": "_Z5scalePdi", "one": "_Z5scalePf"}
    assert threads(project, tool) == bounds


@every_tool
def test_a_cast_may_use_typedefs(project, tool):
    project.write("m.cu", "typedef float real;" + OVERLOADS)
    kernels = [{"name": "k", "expression": "(void (*)(real *, int))scale"}]
    build(project, tool, kernels, bounds={"default": {"k": 64}})
    assert symbols(project, tool) == {"k": "_Z5scalePfi"}
    assert threads(project, tool) == {"k": 64}


def test_an_overload_without_a_cast_is_an_error_that_lists_them(project):
    project.write("m.cu", OVERLOADS)
    error = build_error(project, NVRTC, ["scale"])
    assert "_Z5scalePfi" in error
    assert "_Z5scalePdi" in error
    assert "cast" in error


@every_tool
def test_kernels_that_macros_write_get_their_bounds(project, tool):
    source = """
#define KERNEL extern "C" __global__ void
#define GPUg() __global__
#define DEFINE(name, value) __global__ void krnl_##name(float *x) { *x = value; }
#define HEAD(name) extern "C" __global__ void name(float *x)
KERNEL marked(float *x) { *x = 1; }
GPUg() void called(float *x) { *x = 2; }
DEFINE(pasted, 3)
HEAD(headed) { *x = 4; }
__global__ void after(float *x) { *x = 5; }
"""
    project.write("m.cu", source)
    kernels, bounds = listed({name: name for name in ("marked", "called", "krnl_pasted", "headed", "after")})
    build(project, tool, kernels, bounds={"default": bounds})
    assert threads(project, tool) == bounds


@with_tools(NVRTC, HIPRTC)
@pytest.mark.parametrize("absent", ["plian", "scan", "nowhere<float>"])
def test_an_absent_kernel_is_an_error_that_lists_those_present(project, tool, absent):
    project.write("m.cu", NAMES + TEMPLATES)
    error = build_error(project, tool, [absent])
    assert f"kernel '{absent}' is not in the compiled code" in error
    assert "b::c::twin" in error


def test_a_wrong_template_argument_does_not_find_another_instance(project):
    project.write(
        "m.cu", "template <class T> __global__ void k(T *x) {}\ntemplate __global__ void k(int *);\n"
    )
    build(project, NVCC, [{"name": "k", "expression": "k<float>"}])
    assert symbols(project, NVCC) == {"k": "_Z1kIfEvPT_"}


VARIABLES = """
__constant__ float open_table[2];
static __constant__ float gain = 1.25f, offsets[2];
__device__ int counter;
static __device__ int hidden_counter;
namespace detector { static __device__ __constant__ short layers[3]; }
namespace { __constant__ int unnamed = 3; }
extern "C" __global__ void k(float *x) {
    *x = open_table[1] + gain * offsets[1] + counter++ + hidden_counter + detector::layers[2] + unnamed;
}
"""


@pytest.mark.parametrize(
    ("tool", "link"),
    [(tool, "whole") for tool in (NVRTC, NVCC, HIPRTC, HIPCC)]
    + [(tool, link) for tool in (NVRTC, NVCC, HIPCC) for link in ("rdc", "lto")],
    ids=lambda value: getattr(value, "name", value),
)
def test_variables_are_kept_and_listed_by_readable_name(project, tool, link):
    project.write("m.cu", VARIABLES)
    build(project, tool, ["k"], {"link": link})
    found = code(project, tool)
    variables = {v["name"]: v["symbol"] for v in project.json("list", "a.kba")["variants"][0]["variables"]}
    sizes = {"open_table": 8, "gain": 4, "offsets": 8, "counter": 4, "hidden_counter": 4, "unnamed": 4}
    assert {name: found.symbols[symbol]["st_size"] for name, symbol in variables.items()} == {
        **sizes,
        "detector::layers": 6,
    }


def test_a_librarys_constants_are_not_listed_as_variables(project):
    source = """#include <cub/util_type.cuh>
__device__ int digits;
extern "C" __global__ void k(int *x) { *x = digits; }
"""
    project.write("m.cu", source)
    build(project, NVRTC, ["k"])
    assert len(code(project, NVRTC).symbols) > 100
    assert [v["name"] for v in project.json("list", "a.kba")["variants"][0]["variables"]] == ["digits"]


def test_hip_keeps_static_variables_however_they_are_declared(project):
    source = """
#define ALIGNED __attribute__((aligned(16)))
static __constant__ struct Pair { int a, b; } p = {1, 2}, q = {3, 4};
static __constant__ struct { int z; } unnamed_type;
static __constant__ int table[4] ALIGNED, next;
namespace { __device__ int *pointer; }
extern "C" __global__ void k(int *x) { *x = p.a + q.b + unnamed_type.z + table[1] + next + *pointer; }
"""
    project.write("m.cu", source)
    build(project, HIPRTC, ["k"])
    names = {v["name"] for v in project.json("list", "a.kba")["variants"][0]["variables"]}
    assert names == {"p", "q", "unnamed_type", "table", "next", "pointer"}


@pytest.mark.parametrize(
    ("tool", "link"),
    [(NVRTC, "whole"), (NVRTC, "lto"), (NVCC, "lto"), (HIPRTC, "whole"), (HIPCC, "whole"), (HIPCC, "lto")],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_variables_first_value_is_not_folded_into_the_code(project, tool, link):
    source = """
static __constant__ float gain = KBAKE_CONST(first);
__device__ float shift = KBAKE_CONST(first);
extern "C" __global__ void k(float *x) { *x = *x * gain + shift; }
"""
    project.write("m.cu", source)
    profiles = {"a": {"first": 1.25}, "b": {"first": 7.75}}
    build(project, tool, ["k"], {"link": link, "fallback": []}, profiles=profiles)
    assert code(project, tool, "--profile=a").content("k") == code(project, tool, "--profile=b").content("k")
