"""What `kbake specialise` keeps, with a command that makes its recordings up."""

import json
import sys

import pytest
from synthetic import write_project

# Each kernel has its times as it is and with bodies, of which each run takes the next.
COMMAND = """
import json, os, pathlib, sys
runs = pathlib.Path("runs")
runs.open("a").write(".")
trial = pathlib.Path(os.environ["KBAKE_TRIAL_FILE"]).read_bytes()
kernels = []
for name, times in json.loads(sys.argv[1]).items():
    tried = f"{name}(int, int)".encode() in trial
    counts = {"launches": 1, "nanoseconds": times[tried][runs.stat().st_size // 2 % len(times[tried])] * 1e6}
    kernels.append({"module": "k", "kernel": name, "signature": f"{name}(int, int)", "sources": "0", **counts,
                    "specialised": ["n=3"] * tried, "types": {"n": "int", "seed": "int"},
                    "cases": [{**counts, "values": {"n": 3, "seed": runs.stat().st_size}}]})
json.dump({"kbake_recording": 1, "kernels": kernels}, open(os.environ["KBAKE_RECORD"], "w"))
"""


@pytest.fixture(autouse=True)
def manifest(project):
    write_project(project, bounds={"default": {}}, modules=[{"name": "k", "sources": "k.cu"}])


def specialise(project, *command, output="kept.json", **options):
    return project.run("specialise", "kbake.json", "-o", output, "--json", "--", *command, **options)


def test_only_gains_beyond_the_noise_are_kept(project):
    times = {
        "faster": [[100, 101], [50, 51]],
        "slower": [[100, 101], [120, 121]],
        "noisy": [[80, 120], [75, 115]],
        "disturbed": [[100], [20, 20, 20, 20, 60]],
        "barely": [[100], [99.5]],
        "small": [[1], [0.1]],
    }
    result = json.loads(specialise(project, sys.executable, "-c", COMMAND, json.dumps(times)).stdout)
    kernels = {each["kernel"]: each for each in result["kernels"]}
    assert {name: each["reason"] for name, each in kernels.items()} == {
        "faster": None,
        "disturbed": None,
        "small": "it takes under 1% of the time",
        **dict.fromkeys(("slower", "noisy", "barely"), "it is not faster beyond the noise"),
    }
    assert kernels["faster"]["before_ms"] / kernels["faster"]["after_ms"] == pytest.approx(2, rel=0.02)
    kept = json.loads((project.dir / "kept.json").read_text())["kernels"]
    assert {each["kernel"]: [case["values"] for case in each["cases"]] for each in kept} == {
        name: [{"n": 3}] for name in ("faster", "disturbed")
    }


@pytest.mark.parametrize(("command", "said"), [("false", "did not succeed"), ("true", "recorded no launch")])
def test_a_command_that_tells_nothing_leaves_the_output_as_it_was(project, command, said):
    project.write("kept.json", "earlier")
    assert said in specialise(project, command, status=1).stdout
    assert (project.dir / "kept.json").read_text() == "earlier"


def test_the_output_may_not_be_an_input(project):
    before = (project.dir / "kbake.json").read_text()
    assert specialise(project, "true", output="kbake.json", status=None).returncode != 0
    assert (project.dir / "kbake.json").read_text() == before


def test_a_gain_that_is_lost_in_the_noise_asks_for_more_runs(project):
    command = (sys.executable, "-c", COMMAND, json.dumps({"noisy": [[50, 200], [30, 120]]}))
    said = project.run("specialise", "kbake.json", "-o", "kept.json", "--", *command).stdout
    assert "try a higher --repeat" in said


def test_another_programs_manifest_is_an_error(project):
    command = (sys.executable, "-c", COMMAND.replace('"k"', '"other"'), json.dumps({"k": [[1], [1]]}))
    assert (
        "none of the modules that the command runs, such as 'other'"
        in specialise(project, *command, status=1).stdout
    )
