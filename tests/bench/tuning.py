#!/usr/bin/env python3
"""The figures of docs/tuning.md.

tuning.py measure ARCHIVE KEY.pub FOLDER [STAGE...]   on a GPU: tunes the tracker, with results in FOLDER
tuning.py replay GRID.csv                             anywhere: ten seeds of each strategy on a measured grid
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("KBAKE_TEST_BUILD", ROOT / "build")) / "bin"
MANIFEST = ROOT / "manifests" / "tracker.json"

FIT = {"threads": {"from": 32, "to": 512, "step": 32}, "blocks": {"from": 1, "to": 8}}
POWERS = {"from": 64, "to": 1024, "factor": 2}
PORTABLE = {"threads": POWERS, "blocks": [1, 2, 4, 8], "grid": [0, 264, 528, 1056, 2112, 4224]}
STAGES = {
    "grid": ({"fit": FIT}, "--strategy grid --budget 1000"),
    "pair": ({"fit": FIT, "sort": {"threads": POWERS, "blocks": FIT["blocks"]}}, "--budget 40"),
    # sm_75 holds the fewest threads of the manifest's targets, so what fits there fits everywhere.
    "portable": (
        dict.fromkeys(("cluster", "scan", "reduce", "sort"), PORTABLE),
        "--budget 40 --arch sm_75 --ahead 4",
    ),
}

LOOK_UP = """exec awk -F '[ ,]+' 'NR == FNR { cost[$1, $2] = $3; next }
$2 == "KBAKE_LB_fit" { print cost[$3, $4] }' "$0" "$KBAKE_BOUNDS_FILE" """


def tune(folder, name, space, options, command, **streams):
    path = folder / f"{name}.space.json"
    path.write_text(json.dumps(space))
    words = [BIN / "kbake", "tune", MANIFEST, "--space", path, "-o", folder / f"{name}.h", "--json"]
    words += [*options.split(), "--", *command]
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True, **streams).stdout)


def measure(arguments):
    arguments.folder.mkdir(parents=True, exist_ok=True)
    command = [BIN / "kbake-tracker", arguments.archive, arguments.key, "--repeat", "31"]
    for name in arguments.stages or STAGES:
        result = tune(arguments.folder, name, *STAGES[name], command)
        (arguments.folder / f"{name}.json").write_text(json.dumps(result))
        print(name, json.dumps(result), flush=True)


def replay(arguments):
    with arguments.grid.open() as file:
        rows = [row for row in csv.DictReader(file) if row["cost"] and "confirm" not in row.get("phase", "")]
    best = min(float(row["cost"]) for row in rows)
    near = sum(float(row["cost"]) <= 1.02 * best for row in rows)
    budget = arguments.budget or len(rows) // 4
    print(f"{len(rows)} configurations, {near} within 2% of the best, {best} ms; budget {budget}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = folder / "costs"
        table.write_text("".join(f"{row['fit.threads']} {row['fit.blocks']} {row['cost']}\n" for row in rows))
        start = folder / "start.h"
        start.write_text(f"#define KBAKE_LB_fit {arguments.start}\n" if arguments.start else "")
        for strategy in ("lhs", "random"):
            excess = []
            for seed in range(1, arguments.seeds + 1):
                options = f"--arch sm_90 --strategy {strategy} --budget {budget} --seed {seed} --confirm 2"
                options += f" --bounds-file {start}"
                command = ["sh", "-c", LOOK_UP, table]
                result = tune(folder, "fit", {"fit": FIT}, options, command, stderr=subprocess.DEVNULL)
                excess.append(100 * (result["best"]["mean"] / best - 1))
            print(
                f"{strategy}: above the best by {statistics.median(excess):.2f}% in the median and "
                f"{max(excess):.2f}% at worst; {sum(each <= 2 for each in excess)} of {len(excess)} within 2%"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    live = commands.add_parser("measure")
    for name in ("archive", "key", "folder"):
        live.add_argument(name, type=Path)
    live.add_argument("stages", nargs="*", help=", ".join(STAGES))
    live.set_defaults(run=measure)
    again = commands.add_parser("replay")
    again.add_argument("grid", type=Path)
    again.add_argument("--budget", type=int, help="default: a quarter of the grid")
    again.add_argument("--start", metavar="THREADS,BLOCKS", help="default: the example's default set")
    again.add_argument("--seeds", type=int, default=10)
    again.set_defaults(run=replay)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
