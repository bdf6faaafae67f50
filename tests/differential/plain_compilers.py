"""nvcc and hipcc as a user runs them: the oracle for kbake's code."""

import functools
import re
import shutil
import subprocess

import pytest
from machine_code import kernels_of


def is_cuda(arch):
    return arch.startswith("sm_")


def program(arch):
    """Skips the test where it is not installed."""
    name, usual = ("nvcc", "/usr/local/cuda/bin") if is_cuda(arch) else ("hipcc", "/opt/rocm/bin")
    return shutil.which(name) or shutil.which(name, path=usual) or pytest.skip(f"{name} is not installed")


def choice(arch):
    """The environment in which kbake takes that same program."""
    return {"KBAKE_NVCC" if is_cuda(arch) else "KBAKE_HIPCC": program(arch)}


@functools.cache
def release(arch):
    """Such as "13.0"."""
    words = [program(arch), *([] if is_cuda(arch) else [f"--offload-arch={arch}"]), "--version"]
    answer = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    return re.search(r"(?:release|HIP version:) (\d+\.\d+)", answer)[1]


def compile_plainly(folder, source, arch, *options):
    """The kernels of one source file."""
    if is_cuda(arch):
        words = ["-cubin", f"-arch={arch}"]
    else:
        words = [f"--offload-arch={arch}", "--cuda-device-only", "--no-gpu-bundle-output", "-O3", "-c"]
        words += ["-include", "hip/hip_runtime.h"]
    words = [program(arch), *words, "-std=c++17", *options, source, "-o", "plain.bin"]
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=600, check=False)
    assert result.returncode == 0, f"{' '.join(words)} fails:\n{result.stderr}"
    return kernels_of((folder / "plain.bin").read_bytes())
