"""The loader's times, and tuning an application with them, on the stand-in driver."""

import json
import statistics

import pytest
from installed import need
from support import BUILD, KBAKE
from synthetic import trials, tune_words, write_project

APP = BUILD / "tests" / "tune" / "timed_app"
SOURCE = """#include <kbake/kernel.h>
extern "C" __global__ void KBAKE_BOUNDS(NAME) NAME(float *x) {
    static_assert(KBAKE_MAX_THREADS(NAME) != 96, "not with 96");
    *x = KBAKE_CONST(factor);
}
"""


def build(project, arch="sm_90"):
    need(arch)
    for name in "ab":
        project.write(f"{name}.cu", SOURCE.replace("NAME", name))
    write_project(
        project,
        archs=[arch],
        bounds={"default": {"a": {"default": 32, arch: 64}, "b": 128}},
        profiles={"default": {"factor": 3}},
        modules=[{"name": name, "sources": [f"{name}.cu"], "kernels": [name]} for name in "ab"],
    )
    project.build()
    project.env["LD_LIBRARY_PATH"] = str(BUILD / "fake")


def times(project, script):
    project.run(*script.split(), program=APP, env={"KBAKE_TIMING_FILE": "times"})
    lines = [json.loads(line) for line in (project.dir / "times").read_text().splitlines()]
    return sorted((e["kind"], e["name"], e["count"], e["mean_ns"]) for e in lines if e["kind"] != "load")


@pytest.mark.parametrize("arch", ["sm_90", "gfx90a"])
def test_kernels_and_nested_steps_are_timed_and_written_at_exit(project, arch):
    build(project, arch)
    script = (
        "load a end stray ms 2 begin outer launch 1 begin inner launch 300 end inner end outer begin open"
    )
    assert times(project, script) == [
        ("kernel", "a", 301, 2e6),
        ("step", "inner", 1, 600e6),
        ("step", "outer", 1, 602e6),
    ]


def test_times_are_written_on_request_and_for_an_unloaded_module(project):
    build(project)
    assert times(project, "load a launch 2 write launch 3 unload load b launch 4") == [
        ("kernel", "a", 2, 1e6),
        ("kernel", "a", 3, 1e6),
        ("kernel", "b", 4, 1e6),
    ]


def measure(project, script, *words, **options):
    words = ["measure", "kbake.json", "--repeat", 1, *words, "--", APP, *script.split()]
    return json.loads(project.run(*words, **options).stdout)


def test_mean_and_deviation_leave_out_the_first_launch(project):
    build(project)
    sizes = [9, 1, 2, 6]
    result = measure(project, "load a " + "".join(f"begin s launch {n} end s " for n in sizes), "--step", "s")
    assert (result["source"], result["mean"], result["steps"]["s"]["count"]) == ("loader", 3, 4)
    assert result["deviation"] == pytest.approx(statistics.stdev(sizes[1:]))


def test_a_group_is_weighted_by_launches_and_an_absent_step_is_named(project):
    build(project)
    script = "load a launch 8 load b launch 2"
    assert measure(project, script, "--bound", "a=64")["mean"] == 1
    assert measure(project, script)["mean"] == 1.25
    assert "no time for fitting" in measure(project, script, "--step", "fitting", status=1)["message"]


@pytest.mark.parametrize("arch", ["sm_90", "gfx90a"])
def test_trials_are_compiled_ahead_for_the_applications_variant_and_only_where_changed(project, arch):
    build(project, arch)
    # The application may not compile, and asks for constants that the tuner does not know of.
    script = f"KBAKE_NO_COMPILE=1 KBAKE_CONSTANTS=factor=5 {APP} load b launch 1 load a ms bound launch 3"
    for name in "ab":
        project.resolve(name, arch, "--set", "factor=5")
    words = tune_words(
        project, {"a": {"threads": [64, 96, 128, 256]}}, 9, ["--confirm", 2], ["sh", "-c", script]
    )
    result = json.loads(project.run(*words).stdout)
    assert (result["source"], result["compiled"], result["failed"]) == ("loader", 2, 1)
    assert (result["start"]["mean"], result["best"]["mean"]) == (7, 1)
    refused = next(row for row in trials(project) if row["a.threads"] == "96")
    assert refused["status"] == "compile-error" and "not with 96" in refused["message"]


def test_the_start_is_that_of_the_applications_target(project):
    build(project)
    manifest = json.loads((project.dir / "kbake.json").read_text())
    project.write("kbake.json", manifest | {"archs": ["sm_80", "sm_90"]})
    words = tune_words(project, {"a": {"threads": 64}}, 5, [], [APP, "load", "a", "launch", 2])
    result = json.loads(project.run(*words).stdout)
    assert (result["start"]["bounds"]["a"]["threads"], result["trials"], result["improved"]) == (64, 1, False)


def test_a_command_that_loads_and_prints_its_own_cost_is_compiled_for_too(project):
    build(project)
    script = f"""{KBAKE} resolve a.kba --trust key.pub --module a --arch sm_90 --no-compile |
        sed -n 's/.*: \\([0-9]*\\) threads.*/-\\1/p'"""
    words = tune_words(project, {"a": {"threads": [64, 512]}}, 5, ["--confirm", 2], ["sh", "-c", script])
    result = json.loads(project.run(*words).stdout)
    assert (result["source"], result["compiled"], result["best"]["mean"]) == ("printed", 1, -512)
