"""Times source to function through NVRTC or CuPy: compile_at_run_time.py nvrtc|cupy KERNEL OPTIONS FILE..."""

import json
import shutil
import sys
import time
from pathlib import Path

import cupy
from cupy_backends.cuda.libs import nvrtc


def with_nvrtc(text, options):
    include = Path(shutil.which("nvcc")).resolve().parent.parent / "include"
    target = f"-arch=sm_{cupy.cuda.Device().compute_capability}"
    program = nvrtc.createProgram(text, "main.cu", [], [])
    nvrtc.compileProgram(program, [*options, target, f"-I{include}", f"-I{include / 'cccl'}"])
    module = cupy.cuda.Module()
    module.load(nvrtc.getCUBIN(program))
    return module


def with_cupy(text, options):
    return cupy.RawModule(code=text, options=tuple(options))


def main(way, kernel, options, *paths):
    make = {"nvrtc": with_nvrtc, "cupy": with_cupy}[way]
    cupy.cuda.runtime.free(0)  # creates the context
    start = time.perf_counter()
    functions = [make(Path(path).read_text(), options.split()).get_function(kernel) for path in paths]
    print(json.dumps({"seconds": time.perf_counter() - start, "loads": len(functions)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
