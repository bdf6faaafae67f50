"""In every later release, frozen archives open, and programs that were built with them run."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from freeze import answer
from installed import need
from support import BUILD, ROOT

HERE = Path(__file__).parent
ANSWERS = [json.loads(line) for line in (HERE / "format1" / "answers.jsonl").read_text().splitlines()]
OLD_HEADER = re.sub(r"/\*.*?\*/", "", (HERE / "api0.1" / "kbake" / "kbake.h").read_text(), flags=re.S)


@pytest.fixture
def frozen(project):
    shutil.copytree(HERE / "format1", project.dir, dirs_exist_ok=True)
    return project


def test_the_frozen_archive_verifies_and_lists(frozen):
    verdict = frozen.json("verify", "a.kba", "--trust", "key.pub")
    assert (verdict["name"], verdict["generation"]) == ("frozen", 7)
    assert "portable" in frozen.run("list", "a.kba").stdout


@pytest.mark.parametrize(("asked", "expected"), ANSWERS, ids=[" ".join(asked) for asked, _ in ANSWERS])
def test_the_frozen_archive_serves_what_it_did(frozen, asked, expected):
    if expected["origin"] in ("source", "lto"):
        need(expected["arch"])
    assert answer(frozen, asked) == expected


def test_its_sources_are_not_taken_for_outdated(frozen):
    assert frozen.resolve("scale", "sm_80", "--sources", "project", "--no-compile")["origin"] == "archive"
    frozen.run("header", "project/kbake.json", "-o", "digest.h")
    digest = frozen.json("verify", "a.kba", "--trust", "key.pub")["source_digest"]
    assert digest in (frozen.dir / "digest.h").read_text()


def test_a_program_of_release_0_1_runs(frozen):
    env = {"LD_LIBRARY_PATH": str(BUILD / "fake"), "FAKE_GPU_DEVICES": "sm_90"}
    assert frozen.run(program=BUILD / "bin" / "compat_application", env=env).stdout.splitlines() == [
        "too old: 1",
        "frozen 1.0 7",
        "scale from archive for sm_90a: 192 threads, 2 blocks, grid 100; logged 1",
    ]


def test_a_wrapped_object_of_format_2_runs_its_recorded_body(project):
    need("sm_90", compiler="toolchain")
    shutil.copytree(HERE / "format2", project.dir, dirs_exist_ok=True)
    assert project.json("verify", "app.kba", "--trust", "key.pub")["name"] == "frozen"
    project.run("-cudart=shared", "app.o", "-o", "app", program="nvcc")
    env = {"LD_PRELOAD": str(BUILD / "fake/libfake_runtime.so"), "KBAKE_VERBOSE": "1"}
    env["LD_LIBRARY_PATH"] = f"{BUILD / 'lib'}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    env["KBAKE_NO_COMPILE"] = "1"
    assert "share: parts=4" in project.run(program=project.dir / "app", env=env).stderr


def test_its_recording_still_gives_that_body(project):
    need("sm_90", compiler="toolchain")
    shutil.copytree(HERE / "format2", project.dir, dirs_exist_ok=True)
    wrap = ("wrap", "--commands", "commands", "--trust", "key.pub", "--archive", "app.kba")
    project.run(*wrap, "nvcc", "-arch=sm_90", "-c", "app.cu")
    assert project.json("build", "kbake.json", "-o", "new.kba")["warnings"] == []
    assert project.json("list", "new.kba")["variants"][0]["kernels"][0]["specialised"] == ["parts=4"]


def test_every_function_field_and_value_of_release_0_1_is_unchanged(project):
    """The old declarations must agree with the header's, link, and print the same layout."""
    functions = re.findall(r"^KBAKE_API [^;]*;", OLD_HEADER, flags=re.M)
    facts = re.findall(r"(KBAKE_\w+) = \d", OLD_HEADER)
    facts += [f"!*(void *volatile[]){{{re.search(r'(kbake_[a-z0-9_]+)[(]', each)[1]}}}" for each in functions]
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", OLD_HEADER, flags=re.S):
        for field in re.findall(r"(\w+);", body):
            facts += [f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"]
    assert len(functions) >= 20 and len(facts) > 150
    prints = [f'printf("{fact} %d\\n", (int)({fact}));' for fact in facts]
    lines = ["#include <kbake/kbake.h>", "#include <stdio.h>", *functions, "int main(void) {", *prints, "}"]
    project.write("facts.c", "\n".join(lines))
    outputs = []
    for include in (HERE / "api0.1", ROOT / "loader" / "include"):
        link = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lkbake")
        project.run("-I", include, "facts.c", "-o", "facts", *link, program=os.environ.get("CC", "cc"))
        outputs.append(project.run(program=project.dir / "facts").stdout.splitlines())
    assert outputs[0] == outputs[1]
