"""The Python module and the Optuna example."""

import importlib
import os
import sys
from pathlib import Path

import pytest
from support import KBAKE, ROOT
from synthetic import BOWL, calls, command, write_project

PACKAGE = ROOT / "packaging" / "python"


@pytest.fixture
def kbake(project, monkeypatch):
    write_project(project)
    monkeypatch.chdir(project.dir)
    monkeypatch.syspath_prepend(PACKAGE)
    monkeypatch.setenv("PATH", f"{KBAKE.parent}{os.pathsep}{os.environ['PATH']}")
    return importlib.import_module("kbake")


def test_a_dictionary_goes_in_and_mean_and_deviation_come_out(kbake):
    bounds = {"a": {"threads": 128, "grid": 9}, "b": {"threads": 32, "blocks": 4}}
    result = kbake.measure(Path("kbake.json"), command('print t["a"] + g["a"] + b["b"] + 2 * run'), bounds)
    assert (result.mean, result.deviation, result.source) == (143, 2, "printed")


@pytest.mark.parametrize(("blocks", "status"), [(1, "failed"), (4, "unrunnable")])
def test_bad_bounds_raise_trial_failed(kbake, blocks, status):
    with pytest.raises(kbake.TrialFailed) as failure:
        kbake.measure("kbake.json", ["false"], {"a": {"threads": 1024, "blocks": blocks}})
    assert failure.value.status == status


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"bounds": {"c": {"threads": 64}}}, "unknown kernel 'c'"),
        ({"bounds": {"a": {"threads": 64, "block": 2}}}, "may have blocks"),
        ({"command": "echo 1"}, "lists of words"),
        ({"options": ["--nothing"]}, "--nothing"),
        ({"program": "./nothing"}, "cannot run"),
    ],
)
def test_a_wrong_call_raises_error(kbake, changes, said):
    with pytest.raises(kbake.Error, match=said):
        kbake.measure(**{"manifest": "kbake.json", "command": ["echo", "1"], "bounds": {}, **changes})


def test_the_optuna_example_writes_the_best_that_it_tried(project, kbake):
    pytest.importorskip("optuna")
    words = [
        PACKAGE / "examples" / "optuna_search.py",
        "kbake.json",
        "--kernel",
        "a",
        "--trials",
        30,
        "-o",
        "best.h",
    ]
    done = project.run(*words, "--", *command(BOWL), program=sys.executable, env={"PYTHONPATH": str(PACKAGE)})
    assert "unrunnable" in done.stderr and 15 < len(calls(project)) < 30
    again = kbake.measure("kbake.json", command(BOWL), {}, options=["--bounds-file", "best.h"])
    assert again.mean == pytest.approx(float(done.stdout)) and again.mean < 1.5


def test_any_name_survives_a_bounds_file(project, kbake):
    names = ["plain", "ns::k<1, 2>", "é<'\"'>", "a/*b*/\n#define KBAKE_LB_c"]
    project.write("b.h", kbake.bounds_file({name: {"threads": 64} for name in names}))
    assert list(project.json("bounds", "b.h", "--arch", "sm_80")["kernels"]) == names


def test_parameters_reach_the_command_and_a_bounds_file(project, kbake):
    module = {"name": "k", "sources": "k.cu", "kernels": "a", "defines": {"TILE": {"parameter": "TILE"}}}
    write_project(project, "a", bounds={"default": {"a": 64, "parameters": {"TILE": 1}}}, modules=[module])
    assert kbake.measure("kbake.json", command('print t["AM_TILE"]'), {}, parameters={"TILE": 8}).mean == 8
    project.write("b.h", kbake.bounds_file({"a": {"threads": 64}}, {"TILE": 8, "STORAGE": "half"}))
    assert project.json("bounds", "b.h", "--arch", "sm_80")["parameters"] == {"TILE": "8", "STORAGE": "half"}
    with pytest.raises(kbake.Error, match="'TILE'"):
        kbake.bounds_file({}, {"TILE": "1\n#define X"})
