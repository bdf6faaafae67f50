#!/usr/bin/env python3
"""Tries many generated projects in parallel: PYTHONPATH=tests tests/differential/many_seeds.py 0-999

Every fourth seed is for HIP. A seed whose compiler is missing counts as skipped.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from trial import Trial, parse_seeds


def attempt(keep, seed):
    """Returns the outcome, the number of kernels compared, and any reason."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return "passed", Trial(seed, folder).run(), ""
        except pytest.skip.Exception as skip:
            return "skipped", 0, str(skip)
        except Exception as error:
            if keep:
                shutil.rmtree(keep / str(seed), ignore_errors=True)
                shutil.copytree(folder, keep / str(seed), symlinks=True)
            return "failed", 0, str(error) if isinstance(error, AssertionError) else traceback.format_exc()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=parse_seeds, nargs="+", help="a seed, or FIRST-LAST")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy each project that fails to DIR/SEED")
    args = parser.parse_args()
    seeds = [seed for some in args.seeds for seed in some]
    outcomes, skips, failed, kernels, start = Counter(), Counter(), [], 0, time.monotonic()
    with ProcessPoolExecutor(args.jobs) as pool:
        results = pool.map(partial(attempt, args.keep), seeds)
        for seed, (outcome, compared, reason) in zip(seeds, results, strict=True):
            outcomes[outcome] += 1
            kernels += compared
            if outcome == "skipped":
                skips[reason] += 1
            elif outcome == "failed":
                failed.append(seed)
                print(f"seed {seed}: {reason[:1000]}", flush=True)
    for reason, count in skips.items():
        print(f"skipped {count}: {reason}")
    print(
        f"{outcomes['passed']} passed ({kernels} kernels compared), {len(failed)} failed, "
        f"{outcomes['skipped']} skipped in {time.monotonic() - start:.0f} s"
        + (f"; failing seeds: {' '.join(map(str, failed))}" if failed else "")
    )
    return 1 if failed or not outcomes["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
