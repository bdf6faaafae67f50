"""Kernel time with constants fixed, and with recorded arguments baked in. Needs an NVIDIA GPU.

Usage: PYTHONPATH=tests python3 tests/bench/kernel_time.py [ROUNDS]
Each round runs every case once, so that the card's drift falls on all alike.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from examples import example, run
from support import ROOT, Project

REPEAT = ("--repeat", "41")


def compare(title, cases, rounds):
    times = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            times[name].append(case())
    first = statistics.median(run["ms"] for run in next(iter(times.values())))
    print(f"\n{title}")
    for name, runs in times.items():
        each = [run["ms"] for run in runs]
        middle = statistics.median(each)
        print(f"  {name:22} {middle:.4f} ms ({min(each):.4f} to {max(each):.4f})  {middle / first:.3f}x")


def recorded(project, rounds):
    shutil.copy(ROOT / "kernels/ordinary/blur.cu", project.dir)
    wrap = ("wrap", "--commands", "commands", "--trust", "key.pub", "--archive", "a.kba", "nvcc")
    project.run("-O3", "-arch=native", "blur.cu", "-o", "plain", program="nvcc")
    project.run(*wrap, "-O3", "-arch=native", "blur.cu", "-o", "baked")
    project.build({"name": "blur", "commands": "commands"})
    print(project.run("specialise", "kbake.json", "-o", "kept.json", "--", "./baked").stdout)
    project.build({"name": "blur", "commands": "commands", "recordings": "kept.json"})

    def case(program, *words):
        return lambda: {"ms": float(project.run(*words, program=project.dir / program).stdout.split()[0])}

    sizes = {"the recorded values": (), "other values": (2999,), "other values, one block": (8, 2, 5000)}
    for title, words in sizes.items():
        compare(f"blur, {title}", {name: case(name, *words) for name in ("plain", "baked")}, rounds)


def constants(project, rounds):
    project.build({**example("tracker"), "archs": ["sm_90"], "modes": ["fast"]})

    def case(**variables):
        return lambda: next(
            m for m in run(project, "tracker", "a.kba", *REPEAT, **variables) if m["module"] == "fit"
        )

    for profile in ("offline", "online"):
        compare(
            f"track fit, {profile}",
            {"generic": case(profile=profile, generic=1), "fixed": case(profile=profile)},
            rounds,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (recorded, constants):
            benchmark(Project(Path(scratch) / benchmark.__name__), int(sys.argv[1]) if sys.argv[1:] else 5)
