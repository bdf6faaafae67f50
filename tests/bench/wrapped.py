"""A program of many units that is built plainly, and through `kbake wrap`."""

import json
import shutil
import time

from measure import BIN, KBAKE, medians, run, run_all, run_json

UNITS, RUNS = 100, 101
UNIT = """static __global__ void step(float *x, int rounds) {
    float value = x[threadIdx.x];
    for (int i = 0; i < rounds; i++)
        value = value * 0.5f + %(n)d;
    x[threadIdx.x] = value;
}
void launch%(n)d(float *x, int rounds) { step<<<1, 32>>>(x, rounds); }
"""
TIMER = """#include <cuda_runtime_api.h>
#include <stdio.h>
#include <time.h>
void launch0(float *x, int rounds);
static double now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}
static double each(void (*launch)(float *, int), float *x, int launches, int rounds) {
    double start = now();
    for (int i = 0; i < launches; i++)
        launch(x, rounds);
    cudaDeviceSynchronize();
    return (now() - start) / launches;
}
"""
# The first result is timed from the process's start, by the clock that Python has too.
MAIN = (
    TIMER
    + """int main() {
    float *x;
    double before = now();
    cudaMalloc((void **)&x, 128);
    double context = now() - before;
    each(launch0, x, 1, 1);
    double first = now(), kernel = each(launch0, x, 10, 1000000);
    printf("[%.9f, %.9f, %.9f]", first, context, kernel);
    return cudaGetLastError();
}
"""
)
# Launches differ more between two processes than a wrapper costs, so one process has a unit of each kind.
MIXED = (
    TIMER
    + """#include <algorithm>
void launch1(float *x, int rounds);
int main() {
    static double times[2][401];
    float *x;
    cudaMalloc((void **)&x, 128);
    for (int batch = 0; batch < 401; batch++)
        for (int kind : {batch % 2, 1 - batch % 2})
            times[kind][batch] = each(kind ? launch1 : launch0, x, 200, 0);
    for (double *each : times)
        std::sort(each, each + 401);
    printf("{\\"plain\\": %f, \\"wrapped\\": %f}", times[0][200] * 1e6, times[1][200] * 1e6);
    return cudaGetLastError();
}
"""
)


def build(folder, name, launcher, flags):
    objects = [folder / f"{name}{n}.o" for n in range(UNITS)]
    compiler = [*launcher, "nvcc", "-O3", *flags]
    run_all([[*compiler, "-c", folder / f"unit{n}.cu", "-o", path] for n, path in enumerate(objects)])
    run([*compiler, folder / "main.cpp", *objects, "-o", folder / name])


def times(program, env):
    start = time.monotonic()
    first, context, kernel = json.loads(run([program], env))
    return {
        "first_result_ms": (first - start) * 1e3,
        "without_context_ms": (first - start - context) * 1e3,  # whose noise is larger than kbake's share
        "kernel_ms": kernel * 1e3,
    }


def wrapped(folder, _args):
    """A program of 100 units, wrapped and plain. With no GPU, the fake runtime shows kbake's start-up."""
    on_gpu = bool(shutil.which("nvidia-smi"))
    flags = ["-arch=native"] if on_gpu else ["-arch=sm_90", "-cudart=shared", "--no-compress"]
    env = {} if on_gpu else {"LD_PRELOAD": str(BIN.parent / "fake/libfake_runtime.so")}
    for n in range(UNITS):
        (folder / f"unit{n}.cu").write_text(UNIT % {"n": n})
    (folder / "main.cpp").write_text(MAIN)
    (folder / "kbake.json").write_text(json.dumps({"name": "app", "commands": "commands"}))
    run([KBAKE, "keygen", "-o", folder / "key"])
    options = ["--commands", folder / "commands", "--trust", folder / "key.pub", "--archive", "app.kba"]
    build(folder, "plain", [], flags)
    build(folder, "wrapped", [KBAKE, "wrap", *options], flags)
    run([KBAKE, "build", folder / "kbake.json", "-o", folder / "app.kba", "--key", folder / "key.key"])
    ways = {name: lambda name=name: times(folder / name, env) for name in ("plain", "wrapped")}
    results = medians(ways, RUNS)
    (folder / "mixed.cpp").write_text(MIXED)
    run(
        [
            "nvcc",
            "-O3",
            *flags,
            *(folder / name for name in ("mixed.cpp", "plain0.o", "wrapped1.o")),
            "-o",
            folder / "mixed",
        ]
    )
    launches = medians({"launch_us": lambda: run_json([folder / "mixed"], env)}, 15)
    return {"runtime": "real" if on_gpu else "fake", **results, **launches}
