"""Builds of this source tree with sanitizers, made on first need below the build that is tested."""

import fcntl
import os
import shlex
import shutil
import subprocess

import pytest
from support import BUILD, ROOT

UNCOVERED = f"-fsanitize-coverage-ignorelist={ROOT}/tests/fuzz/uncovered.txt"
FLAGS = {
    # One build serves the fault programs and the fuzzers.
    "asan": "-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all",
    "tsan": "-fsanitize=thread",
}


def _run(*words):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def _require_runtime(kind, folder):
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    probe = folder / "probe"
    if probe.exists():
        return
    command = ["clang", *FLAGS[kind].split(), "-x", "c", "-", "-o", probe]
    made = subprocess.run(command, input=b"int main(void) { return 0; }", capture_output=True, check=False)
    if made.returncode or subprocess.run([probe], capture_output=True, check=False).returncode:
        probe.unlink(missing_ok=True)
        pytest.skip(f"clang's {kind} runtime is not installed, or does not run on this kernel")


def program(kind, target, name=None):
    """The path of a CMake target's program in the "plain", "asan" or "tsan" build."""
    if kind == "plain":
        return BUILD / "bin" / (name or target)
    folder = BUILD / "instrumented" / kind
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _require_runtime(kind, folder)
        if not (folder / "compile_commands.json").exists():
            settings = {
                "CMAKE_C_COMPILER": "clang",
                "CMAKE_BUILD_TYPE": "Debug",
                "CMAKE_C_FLAGS": FLAGS[kind],
                "CMAKE_C_FLAGS_DEBUG": f"-gline-tables-only {shlex.quote(UNCOVERED)}",
                "KBAKE_WERROR": "OFF",
            }
            generator = ["-G", "Ninja"] if shutil.which("ninja") else []
            _run("cmake", "-S", ROOT, "-B", folder, *generator, *(f"-D{k}={v}" for k, v in settings.items()))
        _run("cmake", "--build", folder, "--target", target, "-j", len(os.sched_getaffinity(0)))
    return folder / "bin" / (name or target)
