#!/usr/bin/env python3
"""Runs benchmarks, each with its peers, on the cores that this process may use. See docs/performance.md."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import builds
import loads
import lookups
import network
import portable
import python
import wrapped
from measure import cores, run

BENCHMARKS = {
    each.__name__: each
    for each in (
        builds.cold,
        network.network,
        builds.amd,
        builds.rebuild,
        builds.size,
        builds.memory,
        loads.loads,
        lookups.lookup,
        lookups.names,
        wrapped.wrapped,
        python.python,
        portable.cpu,
        portable.opencl,
    )
}


def machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    result = {"cpu": names[0] if names else "unknown", "cores": cores()}
    if shutil.which("nvcc"):
        result["nvcc"] = run(["nvcc", "--version"]).partition(", V")[2].split()[0]
    if shutil.which("nvidia-smi"):
        result["gpu"] = run(
            ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        ).strip()
    return result


def read_arguments():
    listing = "\n".join(f"{name:8} {each.__doc__}" for name, each in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="+", choices=BENCHMARKS, metavar="BENCHMARK")
    parser.add_argument("-o", "--output", type=Path, help="a JSON file to add the results to")
    parser.add_argument("--kernels", nargs="+", choices=["fit", "sort"], default=["fit", "sort"])
    parser.add_argument(
        "--targets", type=int, choices=range(1, 8), default=7, help="fewer, for a shorter run"
    )
    parser.add_argument("--repeats", type=int, default=1, help="cold builds to take the median of")
    return parser.parse_args()


def rounded(value):
    if isinstance(value, dict):
        return {name: rounded(each) for name, each in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def main():
    args = read_arguments()
    results = json.loads(args.output.read_text()) if args.output and args.output.exists() else {}
    results["machine"] = machine()
    failed = False
    for name in args.names:
        try:
            with tempfile.TemporaryDirectory(prefix="bench-") as folder:
                results.setdefault(name, {}).update(rounded(BENCHMARKS[name](Path(folder), args)))
        except (OSError, RuntimeError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed = True
            continue
        print(name, json.dumps(results[name]), flush=True)
        if args.output:
            args.output.write_text(json.dumps(results, indent=1) + "\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
