"""Each stage runs once for each real input, and the code is that of a build that shares nothing."""

import shutil
import struct

import pytest
from installed import need
from support import Project

SOURCE = """#include <assert.h>
// Two kernels.
static __device__ float table[4];
extern "C" __global__ void left(float *x) { *x = *x / table[1] * x[1] + __CUDA_ARCH__; }
extern "C" __global__ void right(float *x) { x[threadIdx.x] = 2; }
"""
# It notes nvcc's runs by their input: preprocessed text goes to the optimiser, and PTX to the assembler.
NVCC = """#!/bin/sh
case "$*" in
*" -E "*) echo preprocess ;;
*.cup\\ *) echo optimise ;;
*.ptx\\ *) echo assemble ;;
esac >>{0}/runs
exec {1} "$@"
"""
STAGES = ("preprocess", "optimise", "assemble")


@pytest.fixture
def counted(tmp_path):
    need("sm_80", "sm_86", "sm_90", compiler="toolchain")
    project = Project(tmp_path)
    project.write("nvcc", NVCC.format(tmp_path, shutil.which("nvcc"))).chmod(0o755)
    project.write("m.cu", SOURCE)
    return project


def manifest(top=None, **fields):
    module = {"name": "m", "sources": "m.cu", "kernels": ["left", "right"], "compiler": "toolchain"}
    return {"name": "test", "archs": ["sm_80"], "modules": [module | fields], **(top or {})}


def runs(project, content=None, *words):
    project.write("runs", "")
    project.report = project.build(content, "--nvcc", project.dir / "nvcc", *words)
    noted = (project.dir / "runs").read_text().split()
    return {stage: noted.count(stage) for stage in STAGES}


def rebuild(project, source):
    """Gives the runs of the optimiser and the assembler."""
    project.write("m.cu", source)
    counts = runs(project, None, "--cache-dir", "cache")
    project.build(None, "--nvcc", project.dir / "nvcc", output="cold.kba")
    assert (project.dir / "a.kba").read_bytes() == (project.dir / "cold.kba").read_bytes()
    return counts["optimise"], counts["assemble"]


def test_an_edit_runs_only_the_stages_whose_input_it_changes(counted):
    runs(counted, manifest(), "--cache-dir", "cache")
    assert rebuild(counted, SOURCE.replace("// Two", "\n" * 20 + "/* More\n */ // Some")) == (0, 0)
    assert (counted.report["compiled"], counted.report["reused"]) == (0, 1)
    assert rebuild(counted, SOURCE + "int on_the_host() { return 3; }\n") == (1, 0)
    assert rebuild(counted, SOURCE.replace("= 2", "= 3")) == (1, 1)


def test_an_edit_to_one_kernel_of_a_split_module_compiles_that_kernel(counted):
    runs(counted, manifest(split=True), "--cache-dir", "cache")
    assert rebuild(counted, SOURCE.replace("{ *x =", "{\n    *x +=")) == (1, 1)
    assert counted.report["compiled"] == 1


@pytest.mark.parametrize(
    ("value", "options"), [("__LINE__", []), ("__builtin_LINE()", []), ("2", ["-lineinfo"])]
)
def test_code_that_knows_its_line_is_compiled_again_when_that_moves(counted, value, options):
    source = SOURCE.replace("= 2", f"= {value}")
    counted.write("m.cu", source)
    runs(counted, manifest(options=options), "--cache-dir", "cache")
    assert rebuild(counted, "\n" + source) == (1, 1)


@pytest.mark.parametrize(("arch", "compiler"), [("sm_80", "rtc"), ("gfx90a", "rtc"), ("gfx90a", "toolchain")])
def test_a_comment_compiles_nothing_with_the_other_compilers(project, arch, compiler):
    need(arch, compiler=compiler)
    source = SOURCE.replace("__CUDA_ARCH__", "1").replace("#include <assert.h>", "")
    project.write("m.cu", source)
    project.build(manifest({"archs": [arch]}, compiler=compiler), "--cache-dir", "cache")
    project.write("m.cu", "// More.\n" + source)
    assert project.build(None, "--cache-dir", "cache")["compiled"] == 0
    project.build(None, output="cold.kba")
    assert (project.dir / "a.kba").read_bytes() == (project.dir / "cold.kba").read_bytes()


def test_targets_of_one_virtual_architecture_share_the_optimisers_run(counted):
    top = {"archs": ["sm_80", "sm_86", "sm_90"], "bounds": {"a": {"left": 64}, "b": {"left": 128}}}
    counts = runs(counted, manifest(top, virtual_archs="compute_80"), "-j1")
    assert counts == {"preprocess": 1, "optimise": 2, "assemble": 6}
    missed = counted.image("m", "sm_86", "--bounds-file", counted.write("b.h", "#define KBAKE_LB_left 96\n"))
    assert 800 in floats_in(missed) and 860 not in floats_in(missed)


def floats_in(image):
    """The whole numbers from 700 to 1000 that it has as floats."""
    return {n for n in range(700, 1000) if struct.pack("f", n) in image}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"virtual_archs": "compute_80", "compiler": "rtc"}, 'need "compiler": "toolchain"'),
        ({"virtual_archs": "gfx90a"}, "from the program of gfx90a"),
        ({"virtual_archs": "compute_90a"}, "from the program of sm_90a"),
    ],
)
def test_a_virtual_architecture_that_cannot_serve_is_refused(counted, fields, message):
    counted.write("kbake.json", manifest(**fields))
    error = counted.run("plan", "kbake.json", status=1).stderr
    assert message in error and "kbake.json:" in error


def test_one_that_nvcc_lacks_gets_nvccs_words_alone(counted):
    counted.write("kbake.json", manifest(virtual_archs="compute_35"))
    error = counted.run("build", "kbake.json", "-o", "a.kba", "--cache-dir", "cache", status=1).stderr
    assert "compute_35" in error and "does not show which files" not in error


@pytest.mark.parametrize("listed", [False, True])
def test_a_set_that_changes_one_kernel_of_many_compiles_that_kernel(counted, listed):
    names = [f"k{n}" for n in range(20)]
    source = "".join(f"__global__ void k{n}(float *x) {{ *x = x[{n}] / x[1]; }}\n" for n in range(20))
    counted.write("m.cu", source)
    sets = {name: {"k1": 64, "k7": threads} for name, threads in (("a", 64), ("b", 128), ("c", 256))}
    content = manifest({"bounds": sets}, split="bounds", kernels=names)
    if not listed:
        del content["modules"][0]["kernels"]
    assert runs(counted, content)["optimise"] == 1 + 3 + (not listed)  # the last finds the names
    kernels = counted.resolve("m", "sm_80", "--bounds", "c", "--no-compile")["kernels"]
    bounds = {kernel["name"]: kernel["max_threads"] for kernel in kernels}
    assert bounds == dict.fromkeys(names, 0) | {"k1": 64, "k7": 256}
    assert len({kernel["key"] for kernel in kernels}) == 2


def test_a_miss_for_an_unread_constant_is_neither_assembled_nor_stored_again(counted):
    settings = "struct S { static constexpr int used = KBAKE_CONST(used), unused = KBAKE_CONST(unused); };\n"
    counted.write("m.cu", settings + SOURCE.replace("= 2", "= S::used"))
    runs(counted, manifest({"profiles": {"default": {"used": 1, "unused": 1}}}))

    def miss(value):
        counted.write("runs", "")
        image = counted.image("m", "sm_80", "--set", value, "--nvcc", "./nvcc", "--cache-dir", "misses")
        copies = sum(image in path.read_bytes() for path in (counted.dir / "misses/entries").iterdir())
        return (counted.dir / "runs").read_text().count("assemble"), copies

    _, copies = miss("unused=2")
    assert miss("unused=3") == (0, copies)
    assert miss("used=3") == (1, copies)
