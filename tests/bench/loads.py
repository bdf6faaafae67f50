"""Loads on an NVIDIA GPU."""

import importlib.util
import itertools
import sys
from functools import partial
from pathlib import Path

from measure import BIN, medians, run, run_all, run_json
from workload import Workload, fatbinary

FIFTY_BOUNDS = list(itertools.product(range(64, 384, 32), range(1, 6)))
PROCESSES = 15
COMPILED = 2  # variants for the ways that compile, which take a thousand times as long
LOAD = BIN / "kbake-bench-load"


def device_target():
    capability = run(["nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader"])
    return "sm_" + capability.strip().replace(".", "")


def prebuilt(load, kernel):
    run(load.kbake("rtc"))
    by_rtc = load.archive.rename(load.dir / "rtc.kba")
    run(load.kbake("auto"))
    run_all(load.peers())
    images = {variant: load.path(variant, "cubin") for variant in load.variants}
    fatbins = {variant: load.path(variant, "fatbin") for variant in images}
    run_all(fatbinary(fatbins[variant], {variant: path}) for variant, path in images.items())
    stored = [kernel, load.archive, load.trust, *(f"{each.mode}/{each.bounds}" for each in images)]
    commands = {
        "raw": [LOAD, "files", kernel, *images.values()],
        "fatbin": [LOAD, "files", kernel, *fatbins.values()],
        "kbake": [LOAD, "archive", *stored],
        "prefetch": [LOAD, "prefetch", *stored],
        "kbake, rtc": [LOAD, "archive", kernel, by_rtc, *stored[2:]],
    }
    result = medians({name: partial(run_json, command) for name, command in commands.items()}, PROCESSES)
    return {name: {**figures, "loads": len(images)} for name, figures in result.items()}


def compiled(load, kernel):
    """Each way twice: with an empty cache of its own, then in a second process with what the first left."""
    few = [variant for variant in load.variants if variant.mode == "fast"][:: len(load.bounds) // COMPILED]
    run_all(load.peer(variant, "ptx") for variant in few)
    commands = {"jit": [LOAD, "files", kernel, *(load.path(variant, "ptx") for variant in few)]}
    if importlib.util.find_spec("cupy"):
        script = [sys.executable, Path(__file__).with_name("compile_at_run_time.py")]
        words = [kernel, " ".join(load.options(few[0])), *(load.path(variant, "cu") for variant in few)]
        commands |= {way: [*script, way, *words] for way in ("nvrtc", "cupy")}
    else:
        print("skipped: NVRTC and CuPy, since CuPy is not installed", file=sys.stderr)
    result = {}
    for name, command in commands.items():
        env = {"CUDA_CACHE_PATH": str(load.dir / name), "CUPY_CACHE_DIR": str(load.dir / f"{name}-cupy")}
        try:
            for state in ("cold", "cached"):
                result[f"{name} {state}"] = {**run_json(command, env), "loads": len(few)}
        except RuntimeError as error:
            print(f"skipped: {name}: {error}", file=sys.stderr)
    return result


def loads(folder, args):
    """A hundred distinct variants, beside raw cubins, fatbins, the driver's JIT, NVRTC and CuPy."""
    result = {}
    for kernel in args.kernels:
        load = Workload(folder, [kernel], [device_target()], FIFTY_BOUNDS)
        result[kernel] = prebuilt(load, kernel) | compiled(load, kernel)
    return result
