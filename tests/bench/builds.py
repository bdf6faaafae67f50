"""Build time, archive size and the builder's memory."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

from measure import cores, medians, only_cores, peak_bytes, process_cpu, run, run_all, run_json, timed
from workload import AMD, EIGHT_BOUNDS, NVIDIA, PIPELINE, Workload, fatbinary

REBUILD_REPEATS = 5


def cold_builds(load, peer, repeats):
    ways = {
        peer: lambda: timed(load.peers()),
        "toolchain": lambda: timed([load.kbake("toolchain")]),
        "rtc": lambda: timed([load.kbake("rtc")]),
    }
    return {"variants": len(load.variants), **medians(ways, repeats)}


def nvidia_loads(folder, args):
    return {kernel: Workload(folder, [kernel], NVIDIA[-args.targets :]) for kernel in args.kernels}


def cold(folder, args):
    """Cold builds of the light and the CUB kernel, beside one nvcc per variant."""
    return {
        name: cold_builds(load, "nvcc", args.repeats) for name, load in nvidia_loads(folder, args).items()
    }


def amd(folder, args):
    """Cold builds of the example pipeline, beside one hipcc per variant."""
    load = Workload(folder, PIPELINE, AMD[-args.targets :], [(128, 2), (256, 1)])
    return {"pipeline": cold_builds(load, "hipcc", args.repeats)}


def warm(commands, env=None):
    """By the number of cores: all, and two. A rebuild is so short that start-up weighs on many."""
    result = {}
    for count in sorted({cores(), min(2, cores())}):
        with only_cores(count):
            result |= medians({str(count): lambda: timed(commands, env)}, REBUILD_REPEATS)
    return result


def ccache_rebuild(load):
    env = {"CCACHE_DIR": str(load.dir / "ccache")}
    # ccache takes a command for a compile only if it has -c.
    commands = [["ccache", command[0], "-c", *command[1:]] for command in load.peers()]
    run_all(commands, env)
    run(["ccache", "--zero-stats"], env)
    times = warm(commands, env)
    counts = dict(line.split("\t") for line in run(["ccache", "--print-stats"], env).splitlines())
    hits = int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"])
    return {**times, "hits": hits, "misses": int(counts["cache_miss"])}


@contextmanager
def sccache_server(env, socket):
    """In the foreground, so that its process is known."""
    serve = {**os.environ, **env, "SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1"}
    with subprocess.Popen(["sccache"], env=serve, stdout=subprocess.DEVNULL) as server:
        try:
            while not socket.exists():
                if server.poll() is not None:
                    raise RuntimeError("its server did not start")
                time.sleep(0.05)
            yield server
        finally:
            server.terminate()


def sccache_rebuild(load):
    socket = load.dir / "socket"
    env = {"SCCACHE_DIR": str(load.dir / "sccache"), "SCCACHE_SERVER_UDS": str(socket)}
    commands = [["sccache", *command] for command in load.peers()]
    with sccache_server(env, socket) as server:
        run_all(commands, env)
        run(["sccache", "--zero-stats"], env)
        before = process_cpu(server.pid)
        times = timed(commands, env)
        times["cpu_seconds"] += process_cpu(server.pid) - before
        stats = run_json(["sccache", "--show-stats", "--stats-format=json"], env)["stats"]
    counts = {name: sum(stats[f"cache_{name}"]["counts"].values()) for name in ("hits", "misses")}
    return {str(cores()): times, **counts}


def rebuilds(load):
    command = load.kbake("rtc", "--cache-dir", load.dir / "cache", "--json")
    run(command)
    result = {
        "variants": len(load.variants),
        "kbake": {**warm([command]), "misses": run_json(command)["compiled"]},
    }
    for peer, measure in (("ccache", ccache_rebuild), ("sccache", sccache_rebuild)):
        try:
            result[peer] = {"version": run([peer, "--version"]).splitlines()[0].split()[-1], **measure(load)}
        except (OSError, RuntimeError) as error:
            print(f"skipped: {peer}: {error}", file=sys.stderr)
    manifest = json.loads(command[2].read_text())
    next(iter(manifest["bounds"].values()))[load.kernels[0]] = [96, 1]
    command[2].write_text(json.dumps(manifest))
    result["compiled_after_one_bound_changed"] = run_json(command)["compiled"]
    return result


def rebuild(folder, args):
    """A rebuild with nothing changed, beside the nvcc runs through a warm ccache and sccache."""
    return {name: rebuilds(load) for name, load in nvidia_loads(folder, args).items()}


def sizes(load):
    run(load.kbake("rtc"))
    images = load.extract()
    # A fatbin holds one image for each target, so there is one for each mode and bounds set.
    groups = {}
    for variant, path in images.items():
        groups.setdefault(load.dir / f"{variant.mode}-{variant.bounds}.fatbin", {})[variant] = path
    run_all(fatbinary(output, members) for output, members in groups.items())
    return {
        "variants": len(images),
        "raw": {"bytes": sum(path.stat().st_size for path in images.values())},
        "fatbin": {"bytes": sum(path.stat().st_size for path in groups)},
        "kbake": {"bytes": load.archive.stat().st_size},
    }


def size(folder, args):
    """The whole archive, beside compressed fatbins of the same cubins."""
    return {name: sizes(load) for name, load in nvidia_loads(folder, args).items()}


def memory(folder, args):
    """The peak memory of `kbake build` itself, with one profile and with ten."""
    load = Workload(folder, ["fit"], NVIDIA[-args.targets :], EIGHT_BOUNDS)
    return {
        str(profiles * len(load.variants)): {"peak_bytes": peak_bytes(load.kbake("rtc", profiles=profiles))}
        for profiles in (1, 10)
    }
