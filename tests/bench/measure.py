"""Runs commands and times them."""

import json
import os
import resource
import shlex
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("KBAKE_TEST_BUILD", ROOT / "build")).resolve() / "bin"
KBAKE = BIN / "kbake"
os.environ["KBAKE_BUILD_CACHE"] = "none"  # A build is cold unless it names a cache.


def cores():
    return len(os.sched_getaffinity(0))


@contextmanager
def only_cores(count):
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def run(command, env=None):
    words = [str(word) for word in command]
    result = subprocess.run(words, env={**os.environ, **(env or {})}, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(
            f"{' '.join(words[:12])}: status {result.returncode}\n{result.stdout}{result.stderr}"
        )
    return result.stdout


def run_json(command, env=None):
    return json.loads(run(command, env))


def run_all(commands, env=None):
    """One command at a time on each core."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(lambda command: run(command, env), commands))


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def process_cpu(pid):
    """Of a running process and the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def timed(commands, env=None):
    """Seconds on the clock, and of user and system time in the commands' process trees."""
    # make starts them, since Python takes about as long over that as a cache does over a hit.
    rules = {f"job{i}": shlex.join(map(str, command)) for i, command in enumerate(commands)}
    with tempfile.NamedTemporaryFile("w") as makefile:
        print(".PHONY:", *rules, file=makefile)
        for name, line in rules.items():
            print(f"{name}:\n\t{line}", file=makefile, flush=True)
        start_all = (
            commands[0]
            if len(commands) == 1
            else ["make", "-rs", f"-j{cores()}", "-f", makefile.name, *rules]
        )
        cpu, start = children_cpu(), time.perf_counter()
        run(start_all, env)
        return {"seconds": time.perf_counter() - start, "cpu_seconds": children_cpu() - cpu}


def medians(ways, repeats):
    """The median of each figure of each way. The ways take turns, so that drift falls on all alike."""
    rounds = [{name: way() for name, way in ways.items()} for _ in range(repeats)]
    return {
        name: {figure: statistics.median(each[name][figure] for each in rounds) for figure in rounds[0][name]}
        for name in ways
    }


def peak_bytes(command):
    """The most memory of the command's own process, without its children, sampled every millisecond."""
    peak = 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak = int(line.split()[1]) * 1024
            time.sleep(0.001)
    if process.returncode:
        raise RuntimeError(f"{command[0]}: status {process.returncode}")
    return peak
