"""CPU targets, with gcc and with clang."""

import ctypes as c
import math
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from binding import Archive, KbakeError, isolated
from hip_runtimes import runtime_of
from installed import need
from manual import follow, page
from support import BUILD, ROOT, Project

LEVELS = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]
VALUE = "int value(void) { return VALUE; }\n"


@pytest.fixture(scope="module")
def levels():
    """Those that the C library finds here."""
    said = subprocess.run(["/lib64/ld-linux-x86-64.so.2", "--help"], capture_output=True, text=True).stdout
    return LEVELS[:1] + sorted(re.findall(r"(x86-64-v\d) \(supported", said))


@pytest.fixture(params=["gcc", "clang"])
def built_by(request, project):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is missing")
    project.env["KBAKE_CC"] = request.param
    return project


def build(project, source, module=None, name="m.c", **fields):
    project.write(name, source)
    module = {"name": "m", "sources": name, **(module or {})}
    return project.build({"name": "test", "archs": LEVELS[:1], "modules": [module], **fields})


def function(module, name, *types):
    return c.CFUNCTYPE(*types or [c.c_int])(module.kernel(name).function)


def test_the_manuals_example_runs(project):
    follow(project, page("cpu.md"))


def test_the_highest_level_is_chosen_and_a_lower_can_be_asked_for(built_by, levels):
    source = "int value(void) { return 0" + "".join(
        f"\n#ifdef {macro}\n+ 1\n#endif\n" for macro in ("__SSE4_2__", "__AVX2__", "__AVX512F__")
    )
    build(built_by, source + "; }", archs=LEVELS)
    archive = Archive(built_by)
    for target, level in [(None, levels[-1]), ("cpu", levels[-1]), *zip(levels, levels, strict=True)]:
        module = archive.load("m", target=target)
        assert module.kernel("value").report[0].target.decode() == level
        assert function(module, "value")() == LEVELS.index(level)


@pytest.mark.parametrize("prefetched", [False, True])
def test_a_miss_is_compiled_for_no_higher_level_than_the_processors(project, levels, prefetched):
    source = "#include <kbake/kernel.h>\nint value(void) { return KBAKE_CONST(n); }\n"
    build(project, source, profiles={"default": {"n": 1}})
    archive, choice = Archive(project, no_cache=1), {"target": LEVELS[-1], "constants": "n=9"}
    if prefetched:
        archive.prefetch("m", **choice)
        while not archive.ready("m", **choice):
            time.sleep(0.01)
    module = archive.load("m", **choice)
    assert (module.kernel("value").report[0].target.decode(), function(module, "value")()) == (levels[-1], 9)


def test_the_back_ends_name_is_no_target(project):
    project.write("m.c", VALUE)
    project.write("kbake.json", {"name": "t", "archs": "cpu", "modules": [{"name": "m", "sources": "m.c"}]})
    assert "name its targets, such as x86-64" in project.run("plan", "kbake.json", status=None).stderr


def test_another_familys_code_is_never_loaded(project):
    build(project, VALUE, {"defines": {"VALUE": 1}, "fallback": []})
    with pytest.raises(KbakeError, match="no image runs on aarch64"):
        Archive(project).load("m", target="aarch64")


def test_constants_parameters_rules_misses_and_the_generic_variant(built_by):
    source = """#include <kbake/kernel.h>
    double value(int i) {
        double all[] = {KBAKE_CONST(table)[1], KBAKE_CONST(tpc.hits), KBAKE_CONST(on), KBAKE_CONST(far),
                        KBAKE_CONST(large), KBAKE_PARAM(TILE), RULE};
        return all[i];
    }"""
    profile = {"table": [1.5, 2.5], "tpc": {"hits": {"type": "uint8", "value": 200}}, "on": True}
    profile |= {"far": {"type": "float", "value": "-inf"}, "large": {"type": "int64", "value": -(2**40)}}
    rules = [{"arch": "cpu", "defines": {"RULE": 8}}, {"mode": "deterministic", "defines": {"RULE": 9}}]
    sets = {
        name: {"value": threads, "parameters": {"TILE": 4}}
        for name, threads in (("default", 64), ("wide", 128))
    }
    report = build(built_by, source, {"generic": True, "when": rules}, profiles={"p": profile}, bounds=sets)
    assert (report["distinct"], report["warnings"]) == (2, [])
    archive = Archive(built_by, cache_dir=built_by.dir / "cache", cc=built_by.env["KBAKE_CC"])

    def values(**choice):
        module = archive.load("m", **choice)
        return module.kernel("value").origin, *map(function(module, "value", c.c_double, c.c_int), range(7))

    rest = (-math.inf, -(2**40), 4)
    assert values() == values(bounds="wide") == ("archive", 2.5, 200, 1, *rest, 8)
    assert values(generic=1, constants="tpc.hits=7; on=false") == ("archive", 2.5, 7, 0, *rest, 8)
    for origin in ("source", "cache"):
        assert values(mode="deterministic", constants="table=[0, 3]") == (origin, 3, 200, 1, *rest, 9)


@pytest.mark.parametrize("link", ["whole", "rdc", "lto"])
def test_cxx_names_templates_variables_and_several_sources(project, link):
    project.write("other.cpp", "#include <string>\nint other() { return std::to_string(100).size(); }\n")
    source = """int other(); int table[2];
    namespace n { int plain(int i) { static int calls; return table[1] + other() + i + calls++; } }
    template <int N> int instance() { return N; }
    template int instance<4>();"""
    kernels = ["n::plain", {"name": "four", "expression": "instance<4>"}]
    build(project, source, {"sources": ["m.cpp", "other.cpp"], "kernels": kernels, "link": link}, "m.cpp")
    first, second = (Archive(project).load("m") for _ in range(2))
    first.set("table", bytes([0, 0, 0, 0, 10, 0, 0, 0]))
    calls = [function(module, "n::plain", c.c_int, c.c_int)(100) for module in (first, first, second)]
    assert (calls, function(first, "four")()) == ([113, 114, 103], 4)
    before = (project.dir / "a.kba").read_bytes()
    project.build()
    assert (project.dir / "a.kba").read_bytes() == before


def test_a_global_initialiser_sees_a_generic_constant(built_by):
    source = """#include <kbake/kernel.h>
    static const int twice = 2 * KBAKE_CONST(n) + KBAKE_CONST(table)[1];
    extern "C" int value() { return twice; }"""
    build(built_by, source, {"generic": True}, "m.cpp", profiles={"p": {"n": 3, "table": [0, 100]}})
    for constants, wanted in ((None, 106), ("n=5", 110)):
        module = Archive(built_by, no_compile=1).load("m", generic=1, constants=constants)
        assert function(module, "value")() == wanted


@isolated
def test_openmps_threads_outlive_the_module(project):
    source = (
        'int value(void) { int n = 0; _Pragma("omp parallel num_threads(2) reduction(+:n)") n++; return n; }'
    )
    project.env["KBAKE_CC"] = "gcc"
    build(project, source, {"options": "-fopenmp"})
    module = Archive(project).load("m")
    assert function(module, "value")() == 2
    module.unload()
    assert "libgomp" in Path("/proc/self/maps").read_text()


def test_a_file_that_the_assembler_reads_is_never_stale(project):
    source = r"""__asm__(".data\ntable: .incbin \"table.bin\"\n.text");
    extern char table[] __attribute__((visibility("hidden")));
    int value(void) { return *table; }"""
    for letter in "ab":
        project.write("table.bin", letter)
        project.write("m.c", source)
        manifest = {
            "name": "test",
            "archs": LEVELS[:1],
            "modules": [{"name": "m", "sources": "m.c", "files": "table.bin"}],
        }
        project.build(manifest, "--cache-dir", "cache")
        assert function(Archive(project).load("m"), "value")() == ord(letter)


def test_a_library_that_never_goes_is_not_taken_for_the_next(project):
    module = {"defines": {"VALUE": {"constant": "v"}}, "options": "-Wl,-z,nodelete"}
    build(project, VALUE, module, profiles={f"p{n}": {"v": n} for n in range(3)})
    archive = Archive(project)
    for n in range(3):
        module = archive.load("m", profile=f"p{n}")
        assert function(module, "value")() == n
        module.unload()


def test_it_calls_its_own_namesake_of_a_library_function(built_by):
    source = "__attribute__((noinline, weak)) int rand(void) { return 4; }\n"
    build(built_by, source + VALUE, {"defines": {"VALUE": "rand()"}})
    assert function(Archive(built_by).load("m"), "value")() == 4


@isolated
def test_fast_mode_leaves_denormals_alone(built_by):
    build(built_by, VALUE, {"defines": {"VALUE": 1}, "options": "-Ofast"}, modes=["fast"])
    assert function(Archive(built_by).load("m"), "value")() == 1
    assert (float("1e-308") / 100).hex() == "0x0.012688b70e62bp-1022"


def test_deterministic_complex_products_have_the_same_bits_on_each_level(built_by, levels):
    source = """void multiply(double *restrict z, const double *restrict x, int n) {
        for (int i = 0; i < n; i += 2) {
            z[i] = x[i] * x[n + i] - x[i + 1] * x[n + i + 1];
            z[i + 1] = x[i] * x[n + i + 1] + x[i + 1] * x[n + i];
        }
    }"""
    build(built_by, source, {"options": "-ffast-math"}, archs=LEVELS, modes=["deterministic"])
    x = (c.c_double * 128)(*map(math.sin, range(128)))
    products = (complex(*x[i : i + 2]) * complex(*x[64 + i : 66 + i]) for i in range(0, 64, 2))
    wanted = [part for each in products for part in (each.real, each.imag)]
    for level in levels:
        z, module = (c.c_double * 64)(), Archive(built_by).load("m", target=level)
        function(module, "multiply", None, c.c_void_p, c.c_void_p, c.c_int)(z, x, 64)
        assert list(z) == wanted


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (
            "static int value(void) { return 1; }",
            "kernel 'value' is not in the compiled code, which has no kernel (a static or hidden function",
        ),
        ("int missing(void);\nint value(void) { return missing(); }", "missing"),
        ("\nint value(void) { return nothing; }", "m.c:2"),
        ("int value(void) { return 1; }".encode("utf-16"), "m.c is UTF-16"),
    ],
)
def test_a_fault_stops_the_build(project, source, said):
    project.write("m.c", source)
    module = {"name": "m", "sources": "m.c", "kernels": "value"}
    project.write("kbake.json", {"name": "test", "archs": ["x86-64"], "modules": [module]})
    assert said in project.run("build", "kbake.json", "-o", "a.kba", status=1).stderr


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    need("sm_80", "gfx90a", compiler="auto")
    project = Project(tmp_path_factory.mktemp("portable"))
    project.run("build", ROOT / "manifests/portable.json", "-o", "a.kba", "--key", "key.key", "--strict")
    return project


def run_example(project, where, **options):
    return project.run("a.kba", "key.pub", where, program=BUILD / "bin/kbake-portable", **options)


def test_the_example_has_the_same_bits_on_each_level_and_on_hip(example, levels):
    said = run_example(example, "cpu").stdout + run_example(example, "gpu", env=runtime_of(5).env()).stdout
    rows = re.findall(r"^(\S+) +archive +exact, bits (\w+)", said, re.MULTILINE)
    assert [target for target, _ in rows] == [*levels, "gfx90a"] and len({bits for _, bits in rows}) == 1


@isolated
def test_the_cpu_never_stands_in_for_a_gpu(example):
    assert "no GPU" in run_example(example, "gpu", status=77, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    kernel = Archive(example).load("springs", target="cpu").kernel("swing")
    with pytest.raises(KbakeError, match="the application runs its `function`"):
        kernel.launch()


def test_the_load_only_library_serves_the_gpu_from_a_mixed_archive(example):
    env = runtime_of(5).env()
    env["LD_PRELOAD"] += f" {BUILD / 'lib/libkbake-load-only.so'}"
    assert "exact" in run_example(example, "gpu", env=env).stdout
    assert "unknown target 'cpu'" in run_example(example, "cpu", env=env, status=1).stderr
