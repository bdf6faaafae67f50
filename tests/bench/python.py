"""The Python module beside CuPy. Needs an NVIDIA GPU, and a build with -DKBAKE_PYTHON=ON."""

import json
import sys

from measure import BIN, KBAKE, medians, run, run_json

SOURCE = """extern "C" __global__ void saxpy(float *out, float a, const float *x, const float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = a * x[i] + y[i];
}
"""
READY = """
import ctypes, os, sys, time
os.chdir(sys.argv[1])
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert not (driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
assert not driver.cuCtxSetCurrent(context)
start = time.perf_counter()
import {0}
imported = time.perf_counter()
{1}
end = time.perf_counter()
print('{{"ms": %f, "after_import_ms": %f}}' % ((end - start) * 1e3, (end - imported) * 1e3))
"""
LOADS = {
    "kbake": 'ours = kbake.open("a.kba", trusted_key_file="key.pub").load("saxpy")["saxpy"]',
    "cupy": 'theirs = cupy.RawKernel(open("saxpy.cu").read(), "saxpy"); theirs.compile()',
}
LAUNCHES = f"""
import json, os, statistics, sys, time
import cupy, kbake, numpy, torch
os.chdir(sys.argv[1])
x, t = cupy.ones(32, cupy.float32), torch.ones(32, device="cuda")
{LOADS["kbake"]}
{LOADS["cupy"]}
a, n = numpy.float32(0), numpy.int32(32)
ways = dict(cupy=(theirs, (x, a, x, x, n)), kbake=(ours, (x, a, x, x, n)))
ways["kbake_torch"] = ours, (t, 0.0, t, t, 32)
times = dict((name, []) for name in ways)
for _ in range(201):
    for name, (kernel, arguments) in ways.items():
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        for _ in range(200):
            kernel((1,), (32,), arguments)
        times[name].append((time.perf_counter() - start) / 200 * 1e6)
print(json.dumps(dict((name, statistics.median(each)) for name, each in times.items())))
"""


def python(folder, _args):
    """From `import` to a ready kernel, and a launch, beside cupy.RawKernel with a warm cache."""
    target = "sm_" + run(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]).split()[
        0
    ].replace(".", "")
    manifest = {"name": "bench", "archs": [target], "modules": [{"name": "saxpy", "sources": "saxpy.cu"}]}
    (folder / "saxpy.cu").write_text(SOURCE)
    (folder / "kbake.json").write_text(json.dumps(manifest))
    run([KBAKE, "keygen", "-o", folder / "key"])
    run([KBAKE, "build", folder / "kbake.json", "-o", folder / "a.kba", "--key", folder / "key.key"])
    env = {"PYTHONPATH": str(BIN.parent / "python"), "CUPY_CACHE_DIR": str(folder / "cupy-cache")}

    def script(text):
        return lambda: run_json([sys.executable, "-c", text, folder], env)

    launches = script(LAUNCHES)()  # which also warms the caches
    ready = medians({name: script(READY.format(name, load)) for name, load in LOADS.items()}, 7)
    return {"ready": ready, "launch_us": launches}
