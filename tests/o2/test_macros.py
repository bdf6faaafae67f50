"""A set's rows are the values of O2's macros, and a bound that outgrows its source is a warning."""

import pytest
from code_objects import CodeObject
from small import STORE, build, served

MACROS = """#define FIRST_(a, ...) a
#define FIRST(...) FIRST_(__VA_ARGS__, 0)
#define KERNEL(n) extern "C" __global__ void __launch_bounds__(GPUCA_LB_##n) krnl_##n(float *p)
#define SWAP(n) { __shared__ float s[n]; s[threadIdx.x] = p[threadIdx.x]; __syncthreads(); *p = s[5]; }
"""
FINDER = MACROS + "KERNEL(finder) SWAP(FIRST(GPUCA_LB_finder))\n"
OWN = "#define GPUCA_LB_finder 640, 1\n"
LISTED = {"kernels": [{"name": "finder", "expression": "krnl_finder"}]}


def shape(project, *words, arch="sm_80", module="m"):
    found = project.resolve(module, arch, *words)
    return found["origin"], *((k["max_threads"], k["shared_bytes"]) for k in found["kernels"])


@pytest.mark.parametrize(
    ("arch", "compiler", "listed", "own"),
    [
        ("sm_80", "toolchain", LISTED, OWN),
        ("gfx90a", "toolchain", {}, OWN),
        ("gfx90a", "rtc", LISTED, "#ifndef GPUCA_LB_finder\n" + OWN + "#endif\n"),
        ("sm_80", "rtc", {}, "#undef GPUCA_LB_finder\n#  define /**/ GPUCA_LB_finder \\\n 640\n"),
        ("sm_80", "rtc", {"kernels": "krnl_finder", "split": True}, ""),
        ("sm_80", "rtc", {"defines": {"GPUCA_LB_finder": "640, 1"}}, ""),
    ],
)
def test_the_sets_bound_sizes_the_array_whatever_the_source_defines(project, arch, compiler, listed, own):
    project.write("big.h", "#define GPUCA_LB_finder 1024, 1, 60\n")
    project.write("own.h", own)
    module = {"compiler": compiler, **listed}
    build(
        project, '#include "own.h"\n' + FINDER, module, "--strict", archs=[arch], bounds={"default": "big.h"}
    )
    assert shape(project, arch=arch) == ("archive", (1024, 4096))
    assert project.resolve("m", arch)["kernels"][0]["grid"] == 60
    project.write("b.h", "#define GPUCA_LB_finder 864\n")
    assert shape(project, "--bounds-file", "b.h", arch=arch) == ("source", (864, 3456))


def test_with_no_row_the_source_has_its_own_value(project):
    build(project, OWN + FINDER)
    assert shape(project) == ("archive", (640, 2560))
    project.write("b.h", "#define GPUCA_LB_finder 864\n")
    assert shape(project, "--bounds-file", "b.h") == ("source", (864, 3456))


@pytest.mark.parametrize("listed", [False, True])
def test_a_changed_row_misses_only_the_modules_that_read_it(project, listed):
    rows = "#define GPUCA_LB_a 64\n#ifndef GPUCA_LB_b\n#define GPUCA_LB_b 96\n#endif\n"
    project.write("all.h", MACROS + rows + "#define GPUCA_LB_c GPUCA_LB_a\n#define GPUCA_LB_d 32\n")
    bodies = {"a": "SWAP(8)", "b": "SWAP(FIRST(GPUCA_LB_d))", "c": "SWAP(8)"}
    for name, body in bodies.items():
        project.write(f"{name}.cu", f'#include "all.h"\nKERNEL({name}) {body}\n')
    modules = [
        {"name": name, "sources": f"{name}.cu", "compiler": "rtc"}
        | ({"kernels": f"krnl_{name}"} if listed else {})
        for name in bodies
    ]
    build(project, "", modules=modules, bounds={"default": {"b": 128}})

    def with_row(row):
        project.write("b.h", f"#define GPUCA_LB_{row}\n")
        return [shape(project, "--bounds-file", "b.h", module=name) for name in bodies]

    assert with_row("a 256") == [("source", (256, 32)), ("archive", (128, 128)), ("source", (256, 32))]
    assert with_row("d 48") == [("archive", (64, 32)), ("source", (128, 192)), ("archive", (64, 32))]
    assert with_row("b 128, 0, 9") == [("archive", (64, 32)), ("archive", (128, 128)), ("archive", (64, 32))]


@pytest.mark.parametrize(
    "test",
    [
        "#define GPUCA_LB_x 32\n#if GPUCA_LB_x > 32",
        "#ifdef GPUCA_LB_x",
        "#define GPUCA_LB_x 32\n#define P_(n) IS_##n\n#define P(n) P_(n)\n#define IS_64 1\n#if P(GPUCA_LB_x)",
    ],
)
def test_a_bound_that_only_a_condition_reads_counts(project, test):
    build(project, f"{test}\n#define VALUE 111002\n#else\n#define VALUE 111001\n#endif\n" + STORE)
    project.write("b.h", "#define GPUCA_LB_x 64\n")
    assert [served(project), served(project, "--bounds-file", "b.h")] == [("archive", 1), ("source", 2)]


def test_parameters_and_the_warp_size_reach_their_macros(project):
    source = "#define GPUCA_PAR_N 1\n#define VALUE (111000 + 100 * GPUCA_PAR_N + GPUCA_WARP_SIZE)\n" + STORE
    project.write("t.csv", "Architecture,default,sm_86\nCORE:,,\nWARP_SIZE,,16\nPAR:,,\nN,2,3\nOTHER,1,1\n")
    build(project, source, archs=["sm_80", "sm_86", "gfx90a"], bounds={"default": "t.csv"})
    found = [served(project, arch=arch)[1] for arch in ("sm_80", "sm_86", "gfx90a")]
    assert found == [232, 316, 264]
    project.write("b.h", "#define GPUCA_PAR_OTHER 5\n#define GPUCA_PAR_N 2\n")
    assert served(project, "--bounds-file", "b.h") == ("archive", 232)
    project.write("b.h", "#define GPUCA_WARP_SIZE 8\n")
    assert served(project, "--bounds-file", "b.h") == ("source", 208)


def test_a_source_that_has_its_own_warp_size_keeps_it_where_no_row_gives_one(project):
    build(
        project,
        "#ifndef GPUCA_WARP_SIZE\n#define GPUCA_WARP_SIZE 1\n#endif\n#define VALUE 111000 + GPUCA_WARP_SIZE\n"
        + STORE,
    )
    assert served(project) == ("archive", 1)


def test_on_hip_the_macros_second_number_counts_waves(project):
    source = (
        "#define SECOND_(a, b) b\n#define SECOND(x) SECOND_(x)\n#define VALUE 111000 + SECOND(GPUCA_LB_k)\n"
    )
    build(project, source + STORE, archs=["sm_80", "gfx90a"], bounds={"default": {"k": [512, 3]}})
    assert [served(project, arch=arch)[1] for arch in ("sm_80", "gfx90a")] == [3, 6]


def test_a_library_that_defines_another_value_fails_the_compile(project):
    library = project.write("installed/bounds.h", OWN).parent
    module = {"compiler": "toolchain", "system_include_dirs": str(library)}
    build(project, "#include <bounds.h>\n" + FINDER, module, bounds={"a": {"finder": 640}})
    project.write("b.h", "#define GPUCA_LB_finder 864\n")
    failure = project.resolve("m", "sm_80", "--bounds-file", "b.h", status=1)
    assert "a library gives GPUCA_LB_finder another value" in failure["error"]


@pytest.mark.parametrize(
    ("arch", "kernel"),
    [
        ("sm_80", "__global__ void __launch_bounds__(128) k(int *p) {}"),
        ("gfx90a", "__global__ void __launch_bounds__(128, 2) k(int *p) {}"),
        ("sm_80", "constexpr int N = 64;\n__global__ void __launch_bounds__(2 * N) k(int *p) {}"),
        (
            "gfx90a",
            "template <int N> __global__ __launch_bounds__(N) void k() {}\n"
            "template __global__ void k<128>();",
        ),
    ],
)
def test_more_threads_than_the_source_declares_are_a_warning(project, arch, kernel):
    sets = {"default": {"k": 128}, "low": {"k": 64}, "high": {"k": 256}}
    (warning,) = build(project, kernel, archs=[arch], bounds=sets)["warnings"]
    assert "the row 'k' gives 256 threads to a kernel whose source declares 128" in warning
    assert list(CodeObject(project.image("m", arch, "--bounds", "high")).kernels.values()) == [256]


def test_that_warning_fails_a_strict_build_and_comes_on_a_miss(project):
    kernel, listed = "__global__ void __launch_bounds__(128) k(int *p) {}", {"kernels": "k"}
    sets = {"default": {"k": 128}, "high": {"k": 256}}
    build(project, kernel, listed, "--strict", status=1, bounds=sets)
    build(project, kernel, listed, "--strict")
    project.write("b.h", "#define KBAKE_LB_k 512\n")
    words = ("a.kba", "--trust", "key.pub", "--module", "m", "--arch", "sm_80", "--bounds-file", "b.h")
    assert "gives 512 threads to a kernel whose source declares 128" in project.run("resolve", *words).stderr


@pytest.mark.parametrize(
    ("kernel", "module"),
    [
        (
            "__global__ void __launch_bounds__(128) k(int *p) { *p = N; }",
            {"defines": {"N": {"threads": "k"}}},
        ),
        ("__global__ void __launch_bounds__(128) k(int *p) { *p = KBAKE_MAX_THREADS(k); }", {"kernels": "k"}),
        ("__global__ void k(int *p) {}", {}),
    ],
)
def test_a_source_that_reads_the_new_value_or_declares_none_gets_no_warning(project, kernel, module):
    assert build(project, kernel, module, bounds={"default": {"k": 256}})["warnings"] == []
