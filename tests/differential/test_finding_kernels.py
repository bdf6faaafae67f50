"""A module without `kernels` has all that the compiler emits, each under any name that fits it alone."""

import json
import re

import plain_compilers
import pytest
from machine_code import kernels_of
from small_projects import build, prepare
from support import Project

# Each source, with the names of its kernels.
SOURCES = {
    "pasted": (
        "#define FILL(type) __global__ void fill_##type(type *x) { *x = 1; }\nFILL(int) FILL(float)\n",
        ["fill_float", "fill_int"],
    ),
    "with_loader": (
        "#include <kbake/kbake.h>\n__global__ void beside(int *x) { *x = KBAKE_OK; }\n",
        ["beside"],
    ),
    "conditional": (
        """#ifndef __CUDACC__
        namespace host
        #else
        namespace device
        #endif
        {
        template <class T> __global__ void unused(T *x) { *x = 1; }
        __global__ void used(int *x) { *x = 2; }
        }
        """,
        ["device::used"],
    ),
    "launched": (
        """constexpr int narrow = 16;
        template <int WIDTH> __global__ void tile(int *x) { *x = WIDTH; }
        template <class T> __global__ void clear(T *x) { *x = 0; }
        template <bool UP, class T> __global__ void nudge(T *x) { *x += UP; }
        void run(int *i, double *d) {
            tile<narrow><<<1, 1>>>(i), tile<2 * 64><<<1, 1>>>(i);
            clear<<<1, 1>>>(i), clear<<<1, 1>>>(d), nudge<false><<<1, 1>>>(d);
        }
        """,
        ["clear<double>", "clear<int>", "nudge<false,double>", "tile<128>", "tile<16>"],
    ),
}
LAMBDAS = """template <class Step> __global__ void each(Step step) { step(threadIdx.x); }
void up(int *x) { each<<<1, 32>>>([=] __device__(int i) { x[i]++; }); }
void down(int *x) { each<<<1, 32>>>([=] __device__(int i) { x[i]--; }); }
"""
THRUST = """#include <thrust/execution_policy.h>
#include <thrust/fill.h>
void clear(int *x, int n) { thrust::fill(thrust::device, x, x + n, 0); }
"""
CROWD = """
template <int N> __global__ void slot(int *x) { *x = N; }
template <int N> void launch() { slot<N><<<1, 1>>>(nullptr); if constexpr (N > 0) launch<N - 1>(); }
template void launch<59>();
namespace maths { inline namespace v3 {
    template <class T, int N> __global__ void sum(const T *in, T *out) { *out = in[N]; }
    template __global__ void sum<float, 4>(const float *, float *);
    template __global__ void sum<unsigned, 4>(const unsigned *, unsigned *);
    __global__ void only(char c, double d, int *x) { *x = c * d; }
} }
namespace cpu { __global__ void copy(int *x) { *x = 1; } }
namespace gpu { __global__ void copy(int *x) { *x = 2; } }
__global__ void blend(float *x) { *x = 3; }
__global__ void blend(double *x, int n) { *x = n; }
"""
SUM = "_ZN5maths2v33sumIfLi4EEEvPKT_PS2_"


def listed(project):
    """Each module's kernels."""
    return {variant["module"]: variant["kernels"] for variant in project.json("list", "a.kba")["variants"]}


def initialise(project, files):
    project.env |= plain_compilers.choice("sm_80")
    for name, text in files.items():
        project.write(name, text)
    project.run("init", *files, "--arch", "sm_80")
    return json.loads((project.dir / "kbake.json").read_text())


@pytest.fixture(scope="module")
def initialised(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("initialised"))
    manifest = initialise(project, {f"{name}.cu": text for name, (text, _) in SOURCES.items()})
    build(project)
    return manifest, listed(project)


def test_init_writes_a_module_for_each_file_and_lists_no_kernels(initialised):
    manifest, _ = initialised
    assert {m["name"]: m.get("kernels") for m in manifest["modules"]} == dict.fromkeys(SOURCES)


@pytest.mark.parametrize("module", SOURCES)
def test_a_first_manifest_gives_every_kernel(initialised, module):
    _, kernels = initialised
    assert sorted(k["name"].replace(" ", "") for k in kernels[module]) == SOURCES[module][1]


@pytest.mark.parametrize(
    ("source", "options"), [(LAMBDAS, ["--extended-lambda"]), (THRUST, [])], ids=["lambdas", "thrust"]
)
def test_a_first_manifest_gives_the_kernels_that_no_source_names(project, source, options):
    initialise(project, {"m.cu": source})
    build(project)
    expected = plain_compilers.compile_plainly(project.dir, "m.cu", "sm_80", *options)
    kernels = listed(project)["m"]
    assert len({k["name"] for k in kernels}) == len(expected) >= 2
    assert kernels_of(project.image("m", "sm_80", "--no-compile")) == expected
    for kernel in kernels:
        assert find(project, kernel["name"])["symbol"] == kernel["symbol"]


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("crowd"))
    prepare(project, {"m.cu": CROWD}, bounds={"slot": 64, "slot<7>": [128, 2], "blend(double *, int)": 96})
    build(project)
    return project


def find(project, name):
    (kernel,) = project.resolve("m", "sm_80", "--kernel", name, "--no-compile")["kernels"]
    return kernel


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("maths::v3::sum<float, 4>", SUM),
        ("maths::sum<float,4>", SUM),
        ("  maths :: sum < float , 4 > ", SUM),
        ("sum<float, 4>", SUM),
        ("void maths::v3::sum<float, 4>(const float *, float *)", SUM),
        (SUM, SUM),
        ("sum<unsigned, 4>", SUM.replace("If", "Ij")),
        ("sum<unsigned int, 4>", SUM.replace("If", "Ij")),
        ("only", "_ZN5maths2v34onlyEcdPi"),
        ("gpu::copy", "_ZN3gpu4copyEPi"),
        ("blend(float*)", "_Z5blendPf"),
        ("blend(double *, int)", "_Z5blendPdi"),
        ("slot<41>", "_Z4slotILi41EEvPi"),
    ],
)
def test_a_kernel_is_found_by_any_name_that_fits_it_alone(crowd, name, symbol):
    assert find(crowd, name)["symbol"] == symbol


@pytest.mark.parametrize(
    ("name", "candidates"),
    [
        ("copy", ["cpu::copy", "gpu::copy"]),
        ("blend", ["blend(float*)", "blend(double*,int)"]),
        ("maths::sum", ["sum<float,4>", "sum<unsignedint,4>"]),
    ],
)
def test_an_ambiguous_name_is_an_error_that_lists_the_candidates(crowd, name, candidates):
    error = re.sub(r"\s", "", crowd.resolve("m", "sm_80", "--kernel", name, status=1)["error"])
    assert [candidate for candidate in candidates if candidate in error] == candidates
    assert "slot" not in error


@pytest.mark.parametrize("name", ["slot<60>", "cpu::only", "blend(int *)", "sum<float, 5>"])
def test_a_name_that_only_resembles_a_kernels_is_not_found(crowd, name):
    assert crowd.resolve("m", "sm_80", "--kernel", name, status=1)["status"] == "KBAKE_ERROR_NOT_FOUND"


def test_a_row_for_one_instance_or_overload_beats_the_templates_and_leaves_the_rest(crowd):
    expected = {f"_Z4slotILi{n}EEvPi": 128 if n == 7 else 64 for n in range(60)} | {"_Z5blendPdi": 96}
    kernels = kernels_of(crowd.image("m", "sm_80"))
    assert {symbol: k.threads for symbol, k in kernels.items() if k.threads} == expected
    assert len(listed(crowd)["m"]) == len(kernels) == 67


def test_list_and_resolve_give_the_place_of_each_parameter(crowd):
    places = [{"offset": 0, "size": 1}, {"offset": 8, "size": 8}, {"offset": 16, "size": 8}]
    (only,) = (k for k in listed(crowd)["m"] if k["name"].endswith("only"))
    assert only["parameters"] == find(crowd, "only")["parameters"] == places
    assert only["signature"].replace(" ", "").endswith("maths::v3::only(char,double,int*)")
