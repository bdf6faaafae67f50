"""Which compilers are installed. kbake is not asked, so that a fault in its search fails a test."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

PREFIX_VARIABLES = ("CUDA_HOME", "ROCM_PATH", "CONDA_PREFIX", "KBAKE_TOOLKITS")


@functools.cache
def folders():
    def listed(*variables):
        return [part for name in variables for part in os.environ.get(name, "").split(":") if part]

    prefixes = [*listed(*PREFIX_VARIABLES), "/usr/local/cuda", "/opt/rocm"]
    known = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True, check=True).stdout
    return {
        *map(Path, listed("PATH", "LD_LIBRARY_PATH") + re.findall(r" => (.*)/", known)),
        *(Path(prefix, below) for prefix in prefixes for below in ("bin", "lib", "lib64")),
    }


def find(name):
    return next((folder / name for folder in sorted(folders()) if (folder / name).exists()), Path(name))


@functools.cache
def is_there(pattern):
    return any(next(folder.glob(pattern), None) for folder in folders())


def files_for(arch, compiler):
    """Any one of these reaches the target."""
    cuda = arch.startswith("sm_")
    if compiler == "auto":
        return files_for(arch, "rtc") + files_for(arch, "toolchain")
    if compiler == "toolchain":
        return ["nvcc" if cuda else "hipcc"]
    if cuda:
        number = int(re.search(r"\d+", arch)[0])
        return ["libnvrtc.so." + ("12" if number < 75 else "1[3-9]" if number == 110 else "1[2-9]")]
    new = re.match(r"gfx(9[45]|1[1-9]|.*generic)", arch)
    return ["libhiprtc.so.[6-9]"] if new else ["libhiprtc.so.[5-9]", "libamdhip64.so.5"]


def need(*archs, compiler="rtc"):
    for arch in archs:
        if not any(map(is_there, files_for(arch, compiler))):
            pytest.skip(f"{arch} needs {' or '.join(files_for(arch, compiler))}")


def need_for(manifest):
    """For the targets that a manifest spells out."""
    archs = [arch for arch in manifest.get("archs", []) if re.fullmatch(r"sm_\d+\w?|gfx\S+", str(arch))]
    for module in manifest.get("modules", []):
        need(*archs, compiler=module.get("compiler", "auto"))
