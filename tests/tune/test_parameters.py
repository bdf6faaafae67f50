"""Parameters in a space, and constraints between them and the bounds."""

import json

import pytest
from synthetic import POWERS, calls, command, trials, tune, write_project

NAMES = [f"P{i}" for i in range(16)]


@pytest.fixture(autouse=True)
def kernels(project):
    """The formulas have parameter X as t["AM_X"]."""
    start = {"a": [64, 1], "parameters": {"TILE": 1, "STORAGE": "float"} | dict.fromkeys(NAMES, 1)}
    defines = {name: {"parameter": name} for name in start["parameters"]}
    modules = [{"name": "k", "sources": "k.cu", "kernels": "a", "defines": defines}]
    write_project(project, "a", bounds={"default": start}, modules=modules)


def test_bounds_and_parameters_are_searched_together_within_the_constraints(project):
    space = {
        "a": {"threads": POWERS},
        "parameters": {"TILE": [{"from": 1, "to": 8, "factor": 2}, 3], "STORAGE": ["float", "half"]},
        "constraints": ["TILE * a.threads <= 1024", "!(STORAGE == half && TILE % 2 != 0)"],
    }
    formula = 'print 1e6 / (t["a"] * sq(t["AM_TILE"])) + (t["AM_STORAGE"] == "float")'
    result = json.loads(tune(project, space, 99, formula, "--strategy", "grid").stdout)
    allowed = {
        (str(threads), str(tile), storage)
        for threads in (32, 64, 128, 256, 512, 1024)
        for tile in (1, 2, 4, 8, 3)
        for storage in ("float", "half")
        if tile * threads <= 1024 and not (storage == "half" and tile % 2)
    }
    assert {(row["a.threads"], row["TILE"], row["STORAGE"]) for row in trials(project)} == allowed
    assert result["configurations"] == result["trials"] == len(allowed)
    assert result["best"]["parameters"] == {"TILE": "8", "STORAGE": "half"}
    assert result["start"]["parameters"] == {"TILE": "1", "STORAGE": "float"}
    best = (project.dir / "best.h").read_text()
    assert "LB_a 128, 1\n#define KBAKE_PARAM_TILE 8\n" in best and best.count("TILE") == 1 and "P15 1" in best


def test_sixteen_parameters_under_tight_constraints_beat_a_random_search(project):
    """One blind draw in 200,000 keeps the constraints."""
    pairs = [f"P{i} == P{i + 1}" for i in range(0, 12, 2)]
    space = {"parameters": dict.fromkeys(NAMES, {"from": 1, "to": 8}), "constraints": pairs}
    formula = 'for (i = 0; i < 16; i++) s += sq(t["AM_P" i] - 6); print 1 + s'
    costs = {}
    for strategy in ("lhs", "random"):
        costs[strategy] = json.loads(tune(project, space, 60, formula, "--strategy", strategy).stdout)[
            "best"
        ]["mean"]
        rows = [row for row in trials(project) if not row["phase"].startswith("confirm")]
        assert len(rows) == 60 and all(
            row[f"P{i}"] == row[f"P{i + 1}"] for row in rows for i in range(0, 12, 2)
        )
    assert costs["lhs"] < costs["random"] / 2


def test_measure_takes_parameters(project):
    project.write("calls.txt", "")
    words = ["--parameter", "TILE=4", "--parameter", "STORAGE=half", "--repeat", 1]
    result = json.loads(
        project.run("measure", "kbake.json", *words, "--", *command('print t["AM_TILE"]')).stdout
    )
    assert (result["mean"], result["parameters"]) == (4, {"TILE": "4", "STORAGE": "half"})
    assert (
        "a number or a name"
        in project.run("measure", "kbake.json", "--parameter", "TILE", "--", "true", status=2).stderr
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"parameters": {"TILES": 1}}, "parameters.TILES: unknown parameter 'TILES'; did you mean 'TILE'"),
        ({"parameters": {"TILE": []}}, "the list is empty"),
        ({"parameters": {"TILE": "1;"}}, "a number or a name"),
        ({"constraints": "TILE < P0"}, "constraints: unknown name 'P0'"),
        ({"constraints": ["TILE = 2"]}, "constraints[0]: expected an operator such as <= or == before '= 2'"),
        ({"constraints": ["(TILE < 2"]}, "expected ')' at the end"),
        ({"constraints": ["(" * 99]}, "limit of 32"),
        ({"constraints": ["1 < 2"]}, "names nothing"),
        ({"constraints": ["TILE / 0 > 1 || TILE > 2"]}, "no configuration"),
    ],
)
def test_a_wrong_space_is_named_with_the_cause(project, fields, cause):
    assert cause in tune(project, {"parameters": {"TILE": [1, 2]}} | fields, 5, "print 1", status=1).stderr
    assert len(calls(project)) <= 1
