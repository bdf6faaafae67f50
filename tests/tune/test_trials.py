"""Trials that go wrong, noise, resuming, and the files that a run leaves."""

import json
import os
import signal
import subprocess
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from support import KBAKE
from synthetic import BOWL, SPACE, calls, command, trials, tune, tune_words, write_project


@pytest.fixture(autouse=True)
def kernels(project):
    write_project(project)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def test_crashes_hangs_and_failed_checks_are_recorded_and_skipped(project):
    script = """case $(head -n 1 "$KBAKE_BOUNDS_FILE") in
    *" 32,"*) echo 0; kill -KILL $$ ;;
    *" 128,"*) echo 0; sleep 600 & echo $! >child; wait ;;
    *" 256,"*) echo 0; echo 'check "x", failed' >&2; exit 3 ;;
    *" 512,"*) echo nan ;;
    *" 1024,"*) echo 4 ;;
    *) echo 5 ;;
    esac"""
    space = {"a": {"threads": SPACE["a"]["threads"]}}
    result = json.loads(
        project.run(*tune_words(project, space, 9, ["--timeout", 3], ["sh", "-c", script])).stdout
    )
    rows = {row["a.threads"]: row for row in trials(project)}
    statuses = [rows[threads]["status"] for threads in ("32", "128", "256", "512")]
    assert statuses == ["crashed", "timeout", "failed", "no-cost"]
    assert rows["256"]["message"] == 'exit status 3: check "x", failed'
    assert (result["failed"], result["best"]["bounds"]["a"]["threads"]) == (4, 1024)
    wait_for(lambda: is_gone((project.dir / "child").read_text().strip()))


def test_a_gain_within_the_noise_is_none_and_keeps_the_start(project):
    result = json.loads(tune(project, SPACE, 15, "print 100 + (run * 37 + 5) % 11").stdout)
    assert min(float(row["cost"]) for row in trials(project)) < float(trials(project)[0]["cost"])
    assert (result["improved"], result["gain"]) == (False, 0) and result["margin"] > 0
    assert "KBAKE_LB_a 64, 1\n" in (project.dir / "best.h").read_text()


def test_a_gain_beyond_the_noise_is_that_of_fresh_runs(project):
    result = json.loads(tune(project, SPACE, 22, 'print (t["a"] == 256 ? 50 : 100) + (run * 37) % 11').stdout)
    fresh = [float(row["cost"]) for row in trials(project) if row["phase"] == "confirm-best"]
    assert len(fresh) == 5 and result["best"]["mean"] == pytest.approx(sum(fresh) / 5)
    assert result["improved"] and result["gain"] == pytest.approx(0.48, abs=0.05)


def test_a_winner_that_fails_when_run_again_gives_way(project):
    formula = 'if (t["a"] == 256 && b["a"] == 3 && run > 23) exit 1\n' + BOWL
    assert json.loads(tune(project, SPACE, 22, formula).stdout)["best"]["mean"] == 2


def test_a_failing_start_leaves_no_gain_to_report(project):
    result = json.loads(tune(project, SPACE, 22, 'if (t["a"] == 64) exit 1\n' + BOWL).stdout)
    assert (result["best"]["mean"], result["start"]["mean"], result["gain"]) == (1, None, None)


def test_a_command_that_always_fails_ends_early_and_leaves_the_output_alone(project):
    project.write("best.h", "precious")
    result = tune(project, dict.fromkeys("ab", SPACE["a"]), 400, 'print "no GPU"; exit 77', status=1)
    assert "exit status 77: no GPU" in json.loads(result.stdout)["error"]
    assert len(calls(project)) < 30 and (project.dir / "best.h").read_text() == "precious"


def test_a_missing_command_or_output_folder_is_an_error_at_once(project):
    assert "./nothing" in project.run(*tune_words(project, SPACE, 9, [], ["./nothing"]), status=1).stderr
    assert "missing -- COMMAND" in project.run(*tune_words(project, SPACE, 9, [], []), status=2).stderr
    assert "no/plot.svg" in tune(project, SPACE, 9, BOWL, "--plot", "no/plot.svg", status=1).stderr
    assert not calls(project)


@pytest.mark.parametrize("option", ["-o", "--csv", "--log"])
@pytest.mark.parametrize("name", ["kbake.json", "space.json", "k.cu", "cost.sh"])
def test_an_input_is_not_overwritten(project, option, name):
    project.write("space.json", SPACE)
    project.write("cost.sh", "echo 1")
    before = (project.dir / name).read_text()
    outputs = [word for pair in {"-o": "best.h", option: name}.items() for word in pair]
    words = ["tune", "kbake.json", "--space", "space.json", "--budget", 2, *outputs, "--", "sh", "cost.sh"]
    assert "will not overwrite" in project.run(*words, status=1).stderr
    assert (project.dir / name).read_text() == before


def test_the_manifests_own_bounds_file_can_be_tuned_in_place(project):
    project.write("best.h", "#define KBAKE_LB_a 64, 1\n")
    write_project(project, bounds={"default": "best.h"})
    tune(project, SPACE, 22, BOWL)
    assert "KBAKE_LB_a 256, 3\n" in (project.dir / "best.h").read_text()


def test_a_command_without_the_dashes_is_told_of_them(project):
    assert "put -- before" in project.run("measure", "kbake.json", "./cost.sh", status=2).stderr


STALLING = (
    'if (run == 9 && (getline < "stall") >= 0) system("while [ -e stall ]; do sleep 0.05; done")\n' + BOWL
)


def start_stalled(project):
    project.write("stall", "")
    project.write("calls.txt", "")
    words = tune_words(project, SPACE, 16, [], command(STALLING))
    process = subprocess.Popen([KBAKE, *words], cwd=project.dir, stdout=subprocess.DEVNULL)
    wait_for(lambda: len(calls(project)) == 10)
    return process


def stop(project, process, number):
    process.send_signal(number)
    assert process.wait() == -number
    (project.dir / "stall").unlink()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes_and_makes_the_same_choices(project, number):
    tune(project, SPACE, 16, STALLING)
    whole = calls(project)
    stop(project, start_stalled(project), number)
    with (project.dir / "best.trials.jsonl").open("a") as log:
        log.write('{"bounds": "#define KBA')
    assert json.loads(tune(project, SPACE, 16, STALLING).stdout)["resumed"] == 9
    assert calls(project) == whole[9:]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_killing_the_tuner_ends_its_command_and_what_that_started(project, number):
    script = "sleep 600 & echo $$ $! >new; mv new processes; wait"
    words = tune_words(project, SPACE, 5, [], ["timeout", "600", "sh", "-c", script])
    process = subprocess.Popen([KBAKE, *words], cwd=project.dir, start_new_session=True)
    wait_for((project.dir / "processes").exists)
    os.killpg(process.pid, number)
    process.wait()
    wait_for(lambda: all(map(is_gone, (project.dir / "processes").read_text().split())))


def test_a_log_in_use_is_refused_and_one_of_another_command_is_set_aside(project):
    process = start_stalled(project)
    refused = tune(project, SPACE, 16, BOWL, status=None)
    stop(project, process, signal.SIGTERM)
    assert refused.returncode == 1 and "another kbake tune" in refused.stderr
    log = (project.dir / "best.trials.jsonl").read_text()
    assert "cannot resume" in tune(project, SPACE, 16, BOWL, "--resume", status=1).stderr
    assert json.loads(tune(project, SPACE, 16, BOWL).stdout)["resumed"] == 0
    assert (project.dir / "best.trials.jsonl.old").read_text() == log


def test_a_finished_log_is_reused_only_on_request(project):
    tune(project, SPACE, 8, BOWL)
    assert json.loads(tune(project, SPACE, 8, BOWL).stdout)["resumed"] == 0
    tune(project, SPACE, 8, BOWL, "--resume")
    assert not calls(project)


def test_the_output_has_every_bound_in_force_and_a_manifest_takes_it(project):
    project.write("mine.h", "#define KBAKE_LB_b 96, 2, 7\n")
    tune(project, SPACE, 22, BOWL, "--bounds-file", "mine.h")
    lines = (project.dir / "best.h").read_text().splitlines()
    assert lines[1:] == ["#define KBAKE_LB_a 256, 3", "#define KBAKE_LB_b 96, 2, 7"]
    write_project(project, bounds={"tuned": "best.h"})
    tuned = project.json("plan", "kbake.json")["cells"]
    write_project(project, bounds={"tuned": {"a": [256, 3], "b": [96, 2, 7]}})
    assert tuned == project.json("plan", "kbake.json")["cells"]


@pytest.mark.parametrize("formula", [BOWL, "print 0", 'if (b["a"] == 2) exit 1; print -t["a"]'])
def test_the_plot_has_a_dot_for_each_cost(project, formula):
    tune(project, SPACE, 12, formula)
    plot = ElementTree.parse(project.dir / "best.trials.svg").getroot()
    dots = plot.findall("{http://www.w3.org/2000/svg}circle")
    assert len(dots) == sum(row["status"] == "ok" for row in trials(project)[:12])
    assert all(0 < float(dot.get("cy")) < 440 for dot in dots)


def measure(project, *words, **options):
    return json.loads(project.run("measure", "kbake.json", *words, **options).stdout)


def test_measure_gives_the_mean_and_deviation_of_its_runs(project):
    result = measure(project, "--bound", "a=128,2,50", "--", *command('print t["a"] + b["a"] + g["a"] + run'))
    assert (result["status"], result["mean"], result["deviation"], result["source"]) == (
        "ok",
        181,
        1,
        "printed",
    )


@pytest.mark.parametrize(
    ("output", "cost"),
    [
        ("1\\n2.5e1\\n\\n", 25),
        ("gfx90a info: 1.5ms\\r\\n", 1.5),
        ("-3", -3),
        ("3 in 2 s", None),
        ("inf", None),
        ("", None),
    ],
)
def test_the_printed_cost_is_the_only_number_of_the_last_line(project, output, cost):
    assert measure(project, "--", "printf", "%b", output, status=int(cost is None))["mean"] == cost


def test_a_flood_of_output_is_no_harm(project):
    assert (
        measure(project, "--", "sh", "-c", "head -c 5000000 /dev/zero | tee /dev/stderr; echo; echo 2")[
            "mean"
        ]
        == 2
    )


def test_measure_does_not_run_what_the_target_cannot(project):
    assert measure(project, "--bound", "a=1024,4", "--", "./nothing", status=1)["status"] == "unrunnable"


@pytest.mark.parametrize("bound", ["a", "a=", "a=0", "a=1,2,3,4", "a=64,", "a=x", "a=99999999999"])
def test_a_malformed_bound_is_wrong_usage(project, bound):
    assert bound in measure(project, "--bound", bound, "--", "true", status=2)["error"]


def test_a_run_in_which_only_the_start_works_fails(project):
    result = tune(project, SPACE, 12, 'if (t["a"] != 64 || b["a"] != 1) exit 1\nprint 1', status=1)
    assert "besides the start gave a cost" in result.stderr and not (project.dir / "best.h").exists()


@pytest.mark.parametrize("name", ["ns::k<1, 2>", "ns::c<(char)34>"])
def test_any_kernel_name_survives_the_bounds_files_and_the_table(project, name):
    templates = "template <int, int> __global__ void k() {} template <char> __global__ void c() {}"
    write_project(project, [name])
    project.write("k.cu", f"namespace ns {{ {templates} }}")
    script = f'{KBAKE} bounds "$KBAKE_BOUNDS_FILE" --arch sm_80 | grep -q " 256" && echo 1 || echo 2'
    project.run(*tune_words(project, {name: {"threads": [64, 256]}}, 6, [], ["sh", "-c", script]))
    assert {row[f"{name}.threads"] for row in trials(project)} == {"64", "256"}
    write_project(project, [name], bounds={"tuned": "best.h"})
    project.write("k.cu", f"namespace ns {{ {templates} }}")
    project.build()
    assert project.resolve("k", "sm_80")["kernels"][0]["max_threads"] == 256
