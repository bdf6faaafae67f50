"""Projects and commands whose cost is a formula, so that tuning needs no GPU and no compiler."""

import csv

# Gives the awk program threads, blocks and grid as t, b and g by kernel, and notes each run in calls.txt.
READ_BOUNDS = r"""
function lg(x) { return log(x) / log(2) }
function sq(x) { return x * x }
BEGIN {
    FS = "[ ,]+"
    while ((getline < "calls.txt") > 0) run++
    close("calls.txt")
    while ((getline < ENVIRON["KBAKE_BOUNDS_FILE"]) > 0) {
        name = substr($2, 10); t[name] = $3; b[name] = $4; g[name] = $5
        seen = seen name "=" $3 "," $4 "," $5 " "
    }
    print seen >> "calls.txt"
    close("calls.txt")
"""

POWERS = {"from": 32, "to": 1024, "factor": 2}
SPACE = {"a": {"threads": POWERS, "blocks": [1, 2, 3, 4]}}
BOWL = 'print 1 + sq(lg(t["a"] / 256)) + sq(b["a"] - 3)'


def command(statements):
    return ["awk", READ_BOUNDS + statements + "\n}"]


def write_project(project, kernels=("a", "b"), start=(64, 1), **fields):
    source = "".join(f'extern "C" __global__ void {name}(float *x) {{ *x = 1; }}\n' for name in kernels)
    project.write("k.cu", source)
    manifest = {
        "name": "test",
        "archs": ["sm_80"],
        "bounds": {"default": dict.fromkeys(kernels, start)},
        "modules": [{"name": "k", "sources": ["k.cu"], "kernels": list(kernels)}],
    }
    project.write("kbake.json", manifest | fields)


def tune_words(project, space, budget, words, run):
    project.write("space.json", space)
    options = ["--space", "space.json", "--budget", str(budget), "-o", "best.h", "--json", *map(str, words)]
    return ["tune", "kbake.json", *options, "--", *map(str, run)]


def tune(project, space, budget, statements, *words, **options):
    """Runs the tuner on a formula, with a fresh calls.txt."""
    project.write("calls.txt", "")
    return project.run(*tune_words(project, space, budget, words, command(statements)), **options)


def calls(project):
    return (project.dir / "calls.txt").read_text().splitlines()


def trials(project):
    with (project.dir / "best.trials.csv").open() as file:
        return list(csv.DictReader(file))
