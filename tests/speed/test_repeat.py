"""A build in which nothing has changed is not run again, and any change is seen."""

import os
import shutil

import pytest
from installed import need
from support import KBAKE, Project

SOURCE = '#include "value.h"\nextern "C" __global__ void k(int *x) { *x = VALUE; }\n'
MANIFEST = {
    "name": "test",
    "archs": ["sm_80"],
    "bounds": {"default": "bounds.h"},
    "modules": [{"name": "m", "sources": "m.cu", "include_dirs": ["first", "second"], "compiler": "rtc"}],
}


def is_repeated(project, *words, **options):
    """Builds, and holds the archive against that of a build with no cache."""
    report = project.build(None, "--cache-dir", "cache", *words, **options)
    project.build(None, *words, output="cold.kba", **options)
    assert (project.dir / "a.kba").read_bytes() == (project.dir / "cold.kba").read_bytes()
    project.report = report
    return report["seconds"]["pack"] == 0


@pytest.fixture
def built(tmp_path):
    need("sm_80")
    project = Project(tmp_path)
    project.env["PYTEST_CURRENT_TEST"] = ""
    project.write("m.cu", SOURCE)
    project.write("first/other.h", "")
    project.write("second/value.h", "#define VALUE 1\n")
    project.write("bounds.h", "#define KBAKE_LB_k 1024, 8\n")
    project.write("kbake.json", MANIFEST)
    assert not is_repeated(project)
    return project


def test_the_second_build_repeats_the_first(built):
    first = built.report
    (built.dir / "a.kba").unlink()
    built.write("unread.h", "")
    assert is_repeated(built)
    assert (built.report["compiled"], built.report["reused"], built.report["cached"]) == (0, 1, 1)
    assert first["warnings"] and built.report["warnings"] == first["warnings"]
    assert built.report["sizes"] == first["sizes"]
    for _ in range(2):
        result = built.run("build", "kbake.json", "-o", "a.kba", "--cache-dir", "cache")
        assert first["warnings"][0] in result.stderr and "unsigned" in result.stderr
        assert "m (cuda)" in result.stdout and "1 variants, 0 compiled, 1 reused" in result.stdout


def same_size_and_time(project):
    path = project.dir / "second/value.h"
    before = path.stat()
    path.write_text("#define VALUE 2\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def other_folder(project):
    project.write("third/value.h", "#define VALUE 4\n")
    shutil.rmtree(project.dir / "second")
    (project.dir / "second").symlink_to("third")


def other_key(project):
    for path in project.dir.glob("key.*"):
        path.unlink()
    project.run("keygen", "-o", "key")


@pytest.mark.parametrize(
    "change",
    [
        same_size_and_time,
        other_folder,
        other_key,
        lambda project: project.write("first/value.h", "#define VALUE 3\n"),
        lambda project: project.write("bounds.h", "#define KBAKE_LB_k 64\n"),
        lambda project: project.write("kbake.json", MANIFEST | {"version": "2"}),
        lambda project: project.env.update(KBAKE_COMPILE_TIMEOUT="100"),
    ],
)
def test_a_change_is_seen(built, change):
    change(built)
    assert not is_repeated(built)
    assert is_repeated(built)


def test_other_options_are_another_build(built):
    assert not is_repeated(built, "--generation", "7")


def test_a_new_note_of_a_wrapped_build_is_seen(project):
    need("sm_80", compiler="toolchain")
    wrap = (
        "wrap",
        "--commands",
        "commands",
        "--trust",
        "key.pub",
        "--archive",
        "a.kba",
        "nvcc",
        "-arch=sm_80",
    )
    project.write("kbake.json", {"name": "test", "commands": "commands"})
    for count, name in enumerate("ab", 1):
        project.run(*wrap, "-c", project.write(f"{name}.cu", f"__global__ void {name}() {{}}\n"))
        assert not is_repeated(project) and project.report["variants"] == count
    assert is_repeated(project)


def test_a_manifest_in_a_pipe_is_read_each_time(built):
    script = 'mkfifo pipe; sed "s/test/$1/" kbake.json >pipe & '
    script += '"$0" build pipe -o a.kba --cache-dir cache; rm pipe'
    for name in ("one", "two"):
        built.run("-c", script, KBAKE, name, program="sh")
        assert built.json("list", "a.kba")["name"] == name
