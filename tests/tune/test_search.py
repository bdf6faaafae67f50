"""What the search finds, and what it tries on the way."""

import json

import pytest
from synthetic import BOWL, POWERS, SPACE, calls, trials, tune, write_project


def best_of(result):
    return {
        name: tuple(bound.values()) for name, bound in json.loads(result.stdout)["best"]["bounds"].items()
    }


# A valley along equal threads: from (64, 64), moving either kernel alone costs more than it gains.
COUPLED = """x = lg(t["a"]); y = lg(t["b"])
print 10 + 4 * sq(x - y) + 0.1 * sq(x + y - 18) + 0.3 * sq(b["a"] - 2) + 0.3 * sq(b["b"] - b["a"] - 1)"""
PAIR = dict.fromkeys("ab", SPACE["a"])


def test_one_kernel_at_a_time_misses_the_coupled_optimum(project):
    write_project(project)
    bounds = {"a": (64, 1), "b": (64, 1)}
    for name in "abab":
        write_project(project, bounds={"default": bounds})
        bounds |= best_of(
            tune(project, {name: PAIR[name]}, 100, COUPLED, "--strategy", "grid", "--confirm", 2)
        )
    assert bounds["a"][0] == bounds["b"][0] == 64


@pytest.mark.parametrize("seed", range(5))
def test_joint_search_finds_the_coupled_optimum_in_an_eighth_of_the_grid(project, seed):
    write_project(project)
    result = tune(project, PAIR, 60, COUPLED, "--seed", seed)
    assert json.loads(result.stdout)["configurations"] == 22 * 22
    assert best_of(result) == {"a": (512, 2, 0), "b": (512, 3, 0)}


def test_sixteen_parameters_end_within_the_budget_and_far_ahead_of_random_search(project):
    names = [f"k{i}" for i in range(8)]
    write_project(project, names)
    space = dict.fromkeys(names, {"threads": POWERS, "blocks": {"from": 1, "to": 8}})
    formula = """for (i = 0; i < 8; i++) sum += sq(lg(t["k" i]) - 6 - i % 3) + sq(b["k" i] - 1 - i % 5) / 4
    print 10 + sum"""
    found = json.loads(tune(project, space, 150, formula).stdout)
    assert found["trials"] == len(set(calls(project))) == 150
    drawn = json.loads(tune(project, space, 150, formula, "--strategy", "random").stdout)
    assert found["best"]["mean"] - 10 < (drawn["best"]["mean"] - 10) / 4


def test_the_first_sample_is_a_latin_hypercube(project):
    write_project(project)
    space = {"a": {"threads": {"from": 32, "to": 256, "step": 32}, "blocks": {"from": 1, "to": 8}}}
    write_project(project, start=(33, 1))
    tune(project, space, 33, BOWL)
    sample = [row for row in trials(project) if row["phase"] == "sample"]
    assert sorted(int(row["a.threads"]) for row in sample) == list(range(32, 257, 32))
    assert sorted(int(row["a.blocks"]) for row in sample) == list(range(1, 9))


def test_a_seed_repeats_its_run_on_any_number_of_jobs_and_another_differs(project):
    write_project(project)
    runs = []
    for words in (("--seed", 7, "-j", 1), ("--seed", 7, "-j", 16), ("--seed", 8)):
        tune(project, PAIR, 20, COUPLED, *words)
        runs.append(calls(project))
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("strategy", ["lhs", "grid", "random"])
@pytest.mark.parametrize(("arch", "most_threads", "most_blocks"), [("sm_80", 2048, 32), ("sm_75", 1024, 16)])
def test_a_large_budget_tries_once_each_that_the_target_can_run(
    project, strategy, arch, most_threads, most_blocks
):
    write_project(project)
    threads, blocks = [32, 64, 512, 1024, 2048], [1, 2, 4, 32, 64]
    tune(
        project,
        {"a": {"threads": threads, "blocks": blocks}},
        99,
        BOWL,
        "--strategy",
        strategy,
        "--arch",
        arch,
    )
    tried = [
        (int(r["a.threads"]), int(r["a.blocks"])) for r in trials(project) if "confirm" not in r["phase"]
    ]
    fitting = [
        (t, b) for t in threads for b in blocks if t <= 1024 and t * b <= most_threads and b <= most_blocks
    ]
    assert sorted(tried) == fitting


def test_the_grid_size_is_searched_and_other_axes_keep_their_start(project):
    write_project(project, start=(96, 2))
    result = tune(
        project, {"a": {"grid": {"from": 100, "to": 900, "step": 100}}}, 20, 'print sq(g["a"] - 700)'
    )
    assert best_of(result) == {"a": (96, 2, 700)}


@pytest.mark.parametrize("budget", [1, 2, 7])
def test_the_budget_counts_a_start_outside_the_space(project, budget):
    write_project(project, start=(100, 1))
    tune(project, SPACE, budget, BOWL)
    assert len(set(calls(project))) == budget


@pytest.mark.parametrize(
    ("space", "said"),
    [
        ({"aa": {"threads": [64]}}, "unknown kernel 'aa'"),
        ({"a": {"thread": [64]}}, "thread"),
        ({"a": {"threads": []}}, "a.threads: the list is empty"),
        ({"a": {"threads": [64, 0]}}, "a.threads[1]: expected a whole number"),
        ({"a": {"threads": [6.5]}}, "expected a whole number"),
        ({"a": {"threads": {"from": 64, "to": 32}}}, "a.threads.to"),
        ({"a": {"threads": {"from": 1, "to": 9, "step": 0}}}, "a.threads.step"),
        ({"a": {"grid": {"from": 1, "to": 10**9}}}, "limit of 4096"),
        ({"a": {"threads": [2048]}}, "a.threads: no value can run"),
        ({"a": {}}, "give values"),
        ({}, "from 1 to 64 kernels"),
        ("{", ""),
    ],
)
def test_a_mistake_in_the_space_is_named_before_anything_runs(project, space, said):
    write_project(project)
    result = tune(project, space, 5, BOWL, status=1)
    assert "space.json:" in result.stderr and said in result.stderr
    assert not calls(project)


def test_a_space_that_cannot_run_is_an_error(project):
    write_project(project)
    assert (
        "sm_80 cannot run" in tune(project, {"a": {"threads": 1024, "blocks": 4}}, 5, BOWL, status=1).stderr
    )
