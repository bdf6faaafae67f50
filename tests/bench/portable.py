"""The example for CPUs and OpenCL, beside the compiler's own builds."""

import ctypes as c
import json
import os
import sys
import time

from measure import BIN, KBAKE, ROOT, medians, run, run_json

SOURCE = ROOT / "kernels/portable/springs.c"
MACROS = """#define KBAKE_CONST(name) name##_
#define push_ 0.004f
#define friction_ 0.2f
#define KBAKE_BOUNDS(name) __attribute__((reqd_work_group_size(64, 1, 1)))
"""
TEXT = MACROS + SOURCE.read_text().replace("#include <kbake/kernel.h>", "")
LOAD = """
import json, os, sys, time, kbake
from opencl import OpenCl
os.chdir(sys.argv[1])
opencl, text = OpenCl(), open("springs.c").read()
kbake.open
start = time.perf_counter()
if sys.argv[2] == "kbake":
    kernel = kbake.open("a.kba", trusted_key_file="key.pub").load("springs", context=opencl.context)["swing"]
    function = kernel.function
else:
    function = opencl.from_source(text, "swing", "-cl-unsafe-math-optimizations -cl-denorms-are-zero")
ready = time.perf_counter()
opencl.run(function, "64f", [0] * 64, 64, 1, threads=64, block=64)
print(json.dumps({"ready_ms": (ready - start) * 1e3, "first_result_ms": (time.perf_counter() - start) * 1e3}))
"""


def build(folder, archs):
    manifest = json.loads((ROOT / "manifests/portable.json").read_text())
    manifest["modules"][0]["sources"] = os.path.relpath(SOURCE, folder)
    manifest["archs"] = archs or [arch for arch in manifest["archs"] if arch.startswith("x86")]
    (folder / "kbake.json").write_text(json.dumps(manifest))
    (folder / "springs.c").write_text(TEXT)
    run([KBAKE, "keygen", "-o", folder / "key"])
    run([KBAKE, "build", folder / "kbake.json", "-o", folder / "a.kba", "--key", folder / "key.key"])


def time_of(function):
    places = (c.c_float * 16384)()
    start = time.perf_counter()
    function(places, len(places), 2000)
    return {"ms": (time.perf_counter() - start) * 1e3}


def cpu(folder, _args):
    """The example's fast mode on the lowest and the chosen level, beside cc -march=native."""
    sys.path.insert(0, str(BIN.parent / "python"))
    import kbake

    build(folder, None)
    archive = kbake.open(folder / "a.kba", trusted_key_file=folder / "key.pub")
    kernels = [archive.load("springs", target=target)["swing"] for target in ("x86-64", "cpu")]
    kind = c.CFUNCTYPE(None, c.c_void_p, c.c_int, c.c_int)
    functions = {kernel.report.target: kind(kernel.function) for kernel in kernels}
    flags = ["-O3", "-march=native", "-ffast-math", "-fno-finite-math-only", "-fPIC"]
    run(["cc", *flags, "-c", folder / "springs.c", "-o", folder / "native.o"])
    run(["cc", "-shared", folder / "native.o", "-o", folder / "native.so"])
    functions["native"] = c.CDLL(str(folder / "native.so")).swing
    return medians({name: lambda f=function: time_of(f) for name, function in functions.items()}, 101)


def opencl(folder, _args):
    """An OpenCL hit beside a build from source, each in a new process with PoCL's cache off."""
    build(folder, ["opencl"])
    env = {"PYTHONPATH": f"{BIN.parent / 'python'}:{ROOT / 'tests'}", "POCL_KERNEL_CACHE": "0"}
    ways = {
        way: lambda w=way: run_json([sys.executable, "-c", LOAD, folder, w], env)
        for way in ("kbake", "source")
    }
    return medians(ways, 7)
