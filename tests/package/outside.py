"""Builds applications outside the checkout, as a user of kbake would."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from installed import need
from support import BUILD, ROOT

JOBS = str(len(os.sched_getaffinity(0)))


def run(*words, status=0, env=None, cwd=None):
    """Gives the output of both streams, and checks the exit status unless that is None."""
    result = subprocess.run(
        [str(word) for word in words],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=800,
        check=False,
    )
    assert status in (None, result.returncode), result.stdout
    return result.stdout


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def require_cuda_compiler():
    need("sm_80")


def setting(name):
    """A value from this build's CMake cache."""
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found[1] if found else ""


def require_plain_build():
    if "-fsanitize" in setting("CMAKE_C_FLAGS"):
        pytest.skip("an instrumented library needs its sanitizer's runtime")


def install(prefix):
    """Installs, and then moves the installation, so that nothing can depend on where it went."""
    require_plain_build()
    first = prefix.with_name("first")
    run("cmake", "--install", BUILD, "--prefix", first)
    return first.rename(prefix)


def make_packages(generator, folder):
    require_plain_build()
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    return sorted(path for path in folder.iterdir() if path.is_file())


def publish(folder):
    """Commits the files that a build needs, as they are now, and gives the repository's URL."""
    require("git")
    for name in ("archs", "builder", "kernels", "loader", "packaging"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "CMakeLists.txt", folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, "init", "-b", "main")
    run(*git, "add", ".")
    run(*git, "-c", "commit.gpgsign=false", "commit", "-m", "kbake")
    return f"file://{folder}"


class Application:
    def __init__(self, source, *options, generator="Ninja", status=0):
        require("ninja" if generator == "Ninja" else "make")
        require_cuda_compiler()
        self.source = Path(source)
        self.binary = self.source.with_name(self.source.name + " build")
        self.log = run("cmake", "-S", source, "-B", self.binary, "-G", generator, *options, status=status)

    def build(self, **options):
        return run("cmake", "--build", self.binary, "-j", JOBS, **options)

    def install_and_move(self, place):
        """Leaves nothing of the sources, the build or the first installation."""
        first = self.binary.with_name("first installation")
        run("cmake", "--install", self.binary, "--prefix", first)
        shutil.rmtree(self.source)
        shutil.rmtree(self.binary)
        return first.rename(place)
