"""Kernel time by link mode and by specialisation. Needs an NVIDIA GPU.

Usage: PYTHONPATH=tests python3 tests/bench/kernel_time.py [ROUNDS]
Each round runs every case once, so that the card's drift falls on all alike.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from examples import example, run
from support import Project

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
        print(
            f"  {name:22} {middle:.4f} ms ({min(each):.4f} to {max(each):.4f})  {middle / first:.3f}x", end=""
        )
        print(f"  {runs[0]['registers']} registers, from {runs[0]['origin']} in {runs[0]['load_ms']:.1f} ms")


def link_modes(project, rounds):
    manifest = example("helicity")
    print("build for sm_90 with one job, without fallbacks")
    for module in manifest["modules"]:
        alone = {**manifest, "archs": ["sm_90"], "modules": [{**module, "fallback": []}]}
        seconds = min(project.build(alone, "-j1")["seconds"]["compile"] for _ in range(3))
        (variant,) = project.json("list", "a.kba")["variants"]
        print(f"  {module['name']:22} {seconds:.2f} s, {variant['bytes']} bytes")
    project.build({**manifest, "archs": ["sm_90"]})
    project.build({**manifest, "archs": ["sm_80"]}, output="old.kba")

    def case(archive, module, **variables):
        return lambda: run(project, "helicity", archive, module, *REPEAT, no_cache=1, **variables)[0]

    cases = {name: case("a.kba", name) for name in ("whole", "inline", "rdc", "lto")}
    cases["lto fallback"] = case("old.kba", "lto")
    cases["ptx fallback"] = case("old.kba", "lto", nvjitlink="none")
    compare("helicity amplitudes", cases, rounds)


def specialisation(project, rounds):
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
        for benchmark in (link_modes, specialisation):
            benchmark(Project(Path(scratch) / benchmark.__name__), int(sys.argv[1]) if sys.argv[1:] else 5)
