"""One test for each option of ALICE O2's run-time compilation that docs/o2.md maps."""

import concurrent.futures

import pytest
from installed import need
from support import SCALE, scale_manifest

TWO = """#include <kbake/kernel.h>
extern "C" __global__ void first(float *x) { x[0] = x[1] * x[2] + x[3]; }
extern "C" __global__ void second(float *x) { if (KBAKE_CONST(correct)) x[0] = sinf(x[1]); }
"""


@pytest.fixture(autouse=True)
def nvrtc():
    need("sm_80")


def build_two(project, **module):
    project.write("two.cu", TWO)
    modules = [{"name": "two", "sources": ["two.cu"], "kernels": ["first", "second"], **module}]
    project.build(scale_manifest(modules=modules, bounds={}, profiles={"on": {"correct": True}}))


def counting_prefix(project, pause=0):
    """A prefix that adds a line to the file `starts` each time, and its variable."""
    script = project.write("count me.sh", f'#!/bin/sh\necho "$1" >>starts; shift; sleep {pause}; exec "$@"\n')
    script.chmod(0o755)
    return {"KBAKE_PREFIX": f"'{script}' $HOME"}


def test_rtc_enable(project):
    project.build_scale()
    failure = project.resolve("scale", "sm_90", env={"KBAKE_NO_COMPILE": "1"}, status=1)
    assert "compiling is forbidden" in failure["error"]
    assert project.resolve("scale", "sm_90")["origin"] == "source"
    assert project.resolve("scale", "sm_90", "--no-compile")["origin"] == "cache"


def test_rtc_cache_output(project):
    project.build_scale()
    for _ in range(2):
        assert project.resolve("scale", "sm_90", env={"KBAKE_NO_CACHE": "1"})["origin"] == "source"
    assert not (project.dir / "xdg").exists()
    assert [project.resolve("scale", "sm_90")["origin"] for _ in range(2)] == ["source", "cache"]
    assert (project.dir / "xdg" / "kbake").is_dir()


def test_rtc_deterministic(project):
    build_two(project, options=["--use_fast_math"])
    project.resolve("two", "sm_80", "--keep-temp", "kept", env={"KBAKE_MODE": "deterministic"})
    (options,) = (project.dir / "kept").glob("*/kbake-options.txt")
    assert "--fmad=false" in options.read_text()
    assert "fast_math" not in options.read_text()


def test_rtc_opt_constexpr(project):
    project.write(
        "scale.cu", SCALE + '#if !KBAKE_GENERIC\nstatic_assert(KBAKE_CONST(factor) != 7, "seven");\n#endif\n'
    )
    project.build(scale_manifest())
    assert (
        "seven" in project.resolve("scale", "sm_80", env={"KBAKE_CONSTANTS": "factor=7"}, status=1)["error"]
    )
    generic = [project.resolve("scale", "sm_80", "--generic", "--set", f"factor={n}") for n in (6, 7)]
    assert generic[0]["key"] == generic[1]["key"]


def test_rtc_opt_special_code(project):
    build_two(project)
    on, off = (project.resolve("two", "sm_80", "--set", f"correct={v}") for v in ("true", "false"))
    assert off["bytes"] < on["bytes"] - 1000


def test_rtc_compile_per_kernel(project):
    build_two(project, split=True)
    result = project.resolve("two", "sm_80", "--set", "correct=false")
    assert [kernel["origin"] for kernel in result["kernels"]] == ["archive", "source"]
    assert b"second" not in project.image("two", "sm_80", "--kernel", "first")


def test_cache_folder(project):
    project.build_scale()
    project.resolve("scale", "sm_90", env={"KBAKE_CACHE_DIR": "here"})
    assert project.resolve("scale", "sm_90", "--cache-dir", "here")["origin"] == "cache"
    assert project.resolve("scale", "sm_90", "--cache-dir", "there")["origin"] == "source"


@pytest.mark.parametrize(("processes", "words", "compiles"), [(32, (), 1), (3, ("--no-cache-lock",), 3)])
def test_cache_mutex(project, processes, words, compiles):
    project.build_scale()
    env = counting_prefix(project, pause=3)
    with concurrent.futures.ThreadPoolExecutor(processes) as pool:
        results = pool.map(lambda _: project.resolve("scale", "sm_90", *words, env=env), range(processes))
        origins = sorted(result["origin"] for result in results)
    assert origins == ["cache"] * (processes - compiles) + ["source"] * compiles
    assert len((project.dir / "starts").read_text().splitlines()) == compiles


def test_ignore_cache_valid(project):
    project.build_scale()
    project.write("scale.cu", SCALE + "// edited\n")
    words = (
        "resolve",
        "a.kba",
        "--module",
        "scale",
        "--arch",
        "sm_80",
        "--sources",
        ".",
        "--accept-outdated",
    )
    result = project.run(*words, "--trust", "key.pub")
    assert "from archive" in result.stdout
    assert "warning" in result.stderr
    assert "outdated" in result.stderr
    project.run("keygen", "-o", "other")
    assert project.json(*words, "--trust", "other.pub", status=1)["status"] == "KBAKE_ERROR_UNTRUSTED"
    by_variable = project.resolve("scale", "sm_80", "--sources", ".", env={"KBAKE_ACCEPT_OUTDATED": "1"})
    assert by_variable["origin"] == "source"


def test_load_launch_bounds_from_file(project):
    project.write("scale.cu", SCALE)
    project.write("other.cu", 'extern "C" __global__ void other() {}')
    manifest = scale_manifest(bounds={"default": {"scale": 128, "other": 64}})
    manifest["modules"].append({"name": "other", "sources": ["other.cu"], "kernels": ["other"]})
    project.build(manifest)
    project.write("b.h", "#define GPUCA_LB_scale 256, 2\n#define GPUCA_LB_other 64, 0, 200\n")
    scale, other = (project.resolve(m, "sm_80", env={"KBAKE_BOUNDS_FILE": "b.h"}) for m in ("scale", "other"))
    assert (scale["origin"], other["origin"]) == ("source", "archive")
    assert (scale["kernels"][0]["max_threads"], scale["kernels"][0]["min_blocks"]) == (256, 2)
    assert other["kernels"][0]["grid"] == 200


def test_print_launch_bounds(project):
    project.build_scale(bounds={"default": {"scale": [128, 2, 50]}})
    words = ("resolve", "a.kba", "--trust", "key.pub", "--module", "scale", "--arch", "sm_80")
    printed = project.run(*words, env={"KBAKE_PRINT_BOUNDS": "1"}).stderr
    assert "#define KBAKE_LB_scale 128, 2, 50" in printed
    project.write("printed.h", printed)
    assert project.resolve("scale", "sm_80", "--bounds-file", "printed.h")["origin"] == "archive"


def test_override_architecture(project):
    project.build_scale(archs=["sm_80", "sm_90"])
    assert project.resolve("scale", "AMPERE", env={"KBAKE_TARGET": "sm_90"})["arch"] == "sm_80"
    assert project.resolve("scale", "HOPPER")["arch"] == "sm_90"


def test_prepend_command(project):
    project.build_scale()
    env = counting_prefix(project)
    project.resolve("scale", "sm_80", env=env)
    assert not (project.dir / "starts").exists()
    project.resolve("scale", "sm_90", env=env)
    assert (project.dir / "starts").read_text() == "$HOME\n"
    assert project.resolve("scale", "sm_75", "--prefix", "taskset -c 0-3")["origin"] == "source"
    assert (
        "no-such-command"
        in project.resolve("scale", "sm_87", "--prefix", "no-such-command", status=1)["error"]
    )


def test_keep_temp_files(project):
    project.build_scale()
    image = project.image("scale", "sm_90", env={"KBAKE_KEEP_TEMP": "kept"})
    (folder,) = (project.dir / "kept").iterdir()
    assert (folder / "kbake-output.elf").read_bytes() == image
    assert "*= 3;" in (folder / "kbake-main-0.cu").read_text()


def test_run_test(project):
    project.write("scale.cu", SCALE + "#if __CUDA_ARCH__ == 750\n#error not on Turing\n#endif\n")
    project.build(scale_manifest())
    assert project.resolve("scale", "sm_90", "--no-cache")["origin"] == "source"
    failure = project.resolve("scale", "sm_75", "--no-cache", status=1)
    assert failure["status"] == "KBAKE_ERROR_COMPILE"
    assert "scale.cu(4)" in failure["error"]
