"""With a build cache, a rebuild compiles only what changed, and writes what a cold build would."""

import shutil

import pytest
from installed import need
from support import Project

KERNEL = (
    '#include "{0}.h"\n#include "both.h"\nextern "C" __global__ void {0}(int *x) {{ *x = OWN + BOTH; }}\n'
)


def manifest(wide_left=256):
    return {
        "name": "test",
        "archs": ["sm_80", "sm_90"],
        "bounds": {"default": {"left": 64, "right": 64}, "wide": {"left": wide_left, "right": 256}},
        "modules": [
            {"name": name, "sources": [f"{name}.cu"], "kernels": [name]} for name in ("left", "right")
        ],
    }


def rebuild(project, content=None):
    """How many variants of each module were compiled."""
    report = project.build(content or manifest(), "--cache-dir", "cache")
    project.build(None, output="cold.kba")
    assert (project.dir / "a.kba").read_bytes() == (project.dir / "cold.kba").read_bytes()
    assert report["reused"] == report["variants"] - report["compiled"]
    return {module["name"]: module["compiled"] for module in report["modules"]}


@pytest.fixture
def built(tmp_path):
    need("sm_80", "sm_90")
    project = Project(tmp_path / "checkout")
    for name in ("left", "right"):
        project.write(f"{name}.cu", KERNEL.format(name))
        project.write(f"{name}.h", "#define OWN 1\n")
    project.write("both.h", "#define BOTH 10\n")
    assert project.build(manifest(), "--cache-dir", "cache")["compiled"] == 8
    return project


def test_nothing_changed_starts_no_compiler(built):
    before = (built.dir / "a.kba").read_bytes()
    assert built.build(None, "--cache-dir", "cache", "--prefix", "false")["compiled"] == 0
    assert (built.dir / "a.kba").read_bytes() == before


def test_new_time_stamps_compile_nothing(built):
    for path in built.dir.glob("*.h"):
        path.write_bytes(path.read_bytes())
    assert rebuild(built) == {"left": 0, "right": 0}


def test_a_changed_header_compiles_only_the_module_that_includes_it(built):
    built.write("left.h", "#define OWN 2\n")
    assert rebuild(built) == {"left": 4, "right": 0}


def test_a_changed_shared_header_compiles_both_modules(built):
    built.write("both.h", "#define BOTH 20\n")
    assert rebuild(built) == {"left": 4, "right": 4}


def test_a_changed_bound_compiles_only_that_kernel_in_that_set(built):
    assert rebuild(built, manifest(wide_left=512)) == {"left": 2, "right": 0}


def test_a_new_target_compiles_only_that_target(built):
    need("sm_86")
    assert rebuild(built, {**manifest(), "archs": ["sm_80", "sm_86", "sm_90"]}) == {"left": 2, "right": 2}


def test_a_saved_cache_is_valid_in_another_checkout(built, tmp_path):
    saved = shutil.make_archive(tmp_path / "saved", "tar", built.dir, "cache")
    other = Project(tmp_path / "some where" / "else")
    for path in built.dir.iterdir():
        if path.is_file() and path.suffix != ".kba":
            shutil.copy(path, other.dir)
    shutil.unpack_archive(saved, other.dir)
    before = (built.dir / "a.kba").read_bytes()
    shutil.rmtree(built.dir)
    assert rebuild(other) == {"left": 0, "right": 0}
    assert (other.dir / "a.kba").read_bytes() == before
