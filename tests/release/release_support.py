"""What the release suites share."""

import shutil
import subprocess
import time

import pytest
from installed import need
from support import SCALE, Project, scale_manifest

TRUST = ("--trust", "key.pub")
KEY = ("--key", "key.key")
HEADER_AT = 512
SIGNATURES_AT = 1536

# Two sets that agree, so that cells share entries; PTX, so that there is more than images.
MATRIX = scale_manifest(
    archs=["sm_80", "sm_90"],
    modes=["standard", "fast"],
    bounds={"default": {"scale": 128}, "same": {"scale": 128}, "wide": {"scale": 256}},
    modules=[{"name": "scale", "sources": ["scale.cu"], "kernels": ["scale"], "fallback": ["ptx", "source"]}],
)


def need_programs(*names):
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")


def built_project(folder, manifest):
    """A project with a.kba, and a build cache that makes further builds of it cheap."""
    need(*manifest["archs"])
    project = Project(folder)
    project.write("scale.cu", SCALE)
    project.build(manifest, "--cache-dir", "cache")
    return project


def copy_of(project, folder):
    copy = Project(folder)
    shutil.copytree(project.dir, copy.dir, dirs_exist_ok=True)
    return copy


def rebuild(project, output, *words, **options):
    return project.run("build", "kbake.json", "-o", output, "--cache-dir", "cache", *words, **options)


def read(project, name):
    return (project.dir / name).read_bytes()


def flip(project, name, offset):
    data = bytearray(read(project, name))
    data[offset] ^= 1
    project.write(name, bytes(data))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


def tool(project, *words, **options):
    result = subprocess.run(
        [*map(str, words)], cwd=project.dir, capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
