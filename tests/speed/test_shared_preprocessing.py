"""Variants that differ in their values alone are preprocessed once, and the code stays the same."""

import pytest
from code_objects import CodeObject
from installed import need

THREADS = [32, 128, 1024]
# Internal symbols are named after the input file, and a header's own functions have line numbers.
START = """#include "most.h"
#define TEXT(x) #x
#define TEXT_OF(x) TEXT(x)
#define JOIN(a, b) a##b
#define JOINED(a, b) JOIN(a, b)
#define THREADS KBAKE_MAX_THREADS(k)
static __device__ int counter;
namespace { __constant__ int step; }
"""
PLAIN = "__global__ void k(int *x) { *x = counter++ + step + most<int>() / THREADS; }\n"


def manifest_of(module=None, **fields):
    return {
        "name": "test",
        "archs": ["sm_80"],
        "bounds": {f"t{threads}": {"k": threads} for threads in THREADS},
        "modules": [
            {"name": "k", "sources": ["k.cu"], "kernels": ["k"], "compiler": "toolchain", **(module or {})}
        ],
        **fields,
    }


def build_both(project, source, module=None, **fields):
    """Builds with and without sharing, and gives the number of times that each ran the preprocessor."""
    need("sm_80", compiler="toolchain")
    project.write("k.cu", source)
    project.write("most.h", "template <class T> __device__ T most() { return T(~0u >> 1); }\n")
    log = project.dir / "runs"
    host = project.write("g++", f'#!/bin/sh\necho "$*" >> "{log}"\nexec g++ "$@"\n')
    host.chmod(0o755)
    manifest = manifest_of(module, compilers=[{"host_compiler": str(host)}], **fields)
    counts = []
    for output, words in (("a.kba", []), ("alone.kba", ["--no-pch"])):
        log.write_text("")
        project.build(manifest, "-j1", *words, output=output)
        counts.append(log.read_text().count("cuda_runtime.h"))
    assert (project.dir / "a.kba").read_bytes() == (project.dir / "alone.kba").read_bytes()
    return counts


@pytest.mark.parametrize(
    "module",
    [{}, {"options": ["-lineinfo"]}, {"options": ["-G"]}, {"link": "rdc"}, {"link": "lto"}],
    ids=["whole", "lineinfo", "debug", "rdc", "lto"],
)
def test_the_code_is_that_of_a_compile_alone(project, module):
    assert build_both(project, START + PLAIN, {"cuda": module, "fallback": []}) == [1, 3]


def test_a_kernel_with_no_macro_shares_within_each_profile(project):
    source = "__global__ void k(int *x) {\n#if KBAKE_CONST(on)\n*x = 1;\n#endif\n}\n"
    assert build_both(project, source, profiles={"on": {"on": True}, "off": {"on": False}}) == [3, 6]


def test_a_bound_in_a_string_or_a_pragma_has_its_value(project):
    source = """#define PRAGMA(x) _Pragma(TEXT(x))
__device__ const char *name = TEXT_OF(THREADS);
__global__ void k(int *x) {
    PRAGMA(unroll THREADS)
    for (int i = 0; i < 64; i++) x[i] += *name;
}
"""
    assert build_both(project, START + source) == [1, 3]


@pytest.mark.parametrize(
    "source",
    [
        "__global__ void k(int *x) {\n#if THREADS > 128\n*x = 1;\n#endif\n}\n",
        "__global__ void k(unsigned *x) { *x = JOINED(THREADS, u); }\n",
        "#define SAME(x) x\n__device__ int f() { SAME(return)THREADS; }\n"
        "__global__ void k(int *x) { *x = f(); }\n",
        '__device__ const char *name = "?kbake0?";\n__global__ void k(int *x) { *x = *name; }\n',
    ],
    ids=["condition", "pasted", "touching", "lookalike"],
)
def test_a_source_whose_preprocessing_needs_the_bound_is_compiled_alone(project, source):
    shared, alone = build_both(project, "#include <kbake/kernel.h>\n" + START.partition("\n")[2] + source)
    assert shared >= alone == len(THREADS)


@pytest.mark.parametrize("arch", ["sm_80", "gfx90a"])
def test_a_bound_that_is_pasted_and_thrown_away_still_decides(project, arch):
    need(arch)
    probe = "#define SECOND(a, b, ...) b\n#define CHECK(...) SECOND(__VA_ARGS__, 0, )\n#define IS_128 ~, 1\n"
    source = "__device__ int is = CHECK(JOINED(IS_, THREADS));\n__global__ void k(int *x) { *x = is; }\n"
    project.write("k.cu", START.partition("\n")[2] + probe + source)
    project.build(manifest_of({"compiler": "rtc"}, archs=[arch]), "-j1")
    images = [CodeObject(project.image("k", arch, "--bounds", f"t{threads}")) for threads in THREADS]
    assert [any(image.content("is")) for image in images] == [False, True, False]


def test_an_error_in_one_variant_has_its_numbers_and_spares_the_next(project):
    need("sm_80", compiler="toolchain")
    project.write(
        "k.cu",
        "template <int> struct S { int n; };\ntemplate <> struct S<128> {};\n"
        "__global__ void k() { S<KBAKE_MAX_THREADS(k)> s; s.n = 0; }\n",
    )
    project.write("kbake.json", manifest_of())
    said = project.run(
        "build", "kbake.json", "-o", "a.kba", "--key", "key.key", "-j1", "--keep-going", status=1
    ).stderr
    assert "1 of 3 variants failed" in said
    assert "k.cu(3)" in said
    assert "S<128>" in said
    assert "?kbake" not in said
