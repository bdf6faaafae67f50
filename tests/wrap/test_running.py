"""One unchanged program, built once, in all that can happen when it runs."""

import json
import shutil

import pytest
from gpus import EVERYTHING, OTHER, Program, only
from hip_runtimes import runtime_of
from support import BUILD

BOUNDS = {"default": {}, "tight": {"wide": 64}}


@pytest.fixture(scope="module")
def built(tmp_path_factory, gpu):
    program = Program(tmp_path_factory.mktemp("built"), gpu)
    program.compile("-c", "app.cu")
    program.compile("-c", gpu.pic, "other.cu")
    program.compile("app.o", "other.o", "-o", "app", "-lpthread")
    program.compile("other.o", "-shared", "-o", "plugin.so")
    program.bake("--cache-dir", "cache", bounds=BOUNDS)
    return program


@pytest.fixture
def app(built, tmp_path):
    return built.copy_to(tmp_path)


def test_kernels_and_variables_of_every_kind_come_from_the_archive(app):
    assert app.gives([EVERYTHING, OTHER], KBAKE_NO_COMPILE="1") == ""
    listing = app.json("list", "app.kba")
    assert {(each["module"], each["arch"]) for each in listing["variants"]} == {
        ("app", app.gpu.arch),
        ("other", app.gpu.arch),
    }


@only("soft")
def test_the_same_program_runs_on_hip_6(app):
    env = runtime_of(6).env()
    result = app.start(KBAKE_NO_COMPILE="1", **env)
    assert result.stdout == f"{EVERYTHING} error 0\n{OTHER} error 0\n"


def test_only_the_units_that_a_run_uses_are_loaded(app):
    log = app.gives([OTHER], "other", KBAKE_VERBOSE="1")
    assert "'other': archive image" in log
    assert "'app'" not in log


def test_nothing_is_opened_before_the_first_use(app):
    (app.dir / "app.kba").unlink()
    result = app.start("--help")
    assert (result.stdout, result.stderr, app.trace) == ("usage\n", "", [])


def test_a_child_and_then_its_parent_use_the_gpu(app):
    app.gives([EVERYTHING, OTHER], "fork")


def test_threads_that_start_at_once_load_each_unit_once(app):
    log = app.gives(["1", OTHER] * 6, "threads", KBAKE_VERBOSE="1")
    assert log.count("archive image") == 2


def test_a_plugin_is_unloaded_and_opened_again(app):
    log = app.gives([OTHER, OTHER, "1"], "plugin", "./plugin.so", KBAKE_VERBOSE="1")
    assert log.count("'other': archive image") == 2


def test_a_mode_that_is_not_prebuilt_is_compiled_cached_and_logged(app, built):
    env = {"KBAKE_MODE": "deterministic", "KBAKE_VERBOSE": "1", "KBAKE_MISS_LOG": "misses.jsonl"}
    app.gives(["1"], "rounding")
    assert "'app': source image" in app.gives(["0"], "rounding", **env)
    assert "'app': cache image" in app.gives(["0"], "rounding", **env)
    cover = ("cover", "app.kba", "--trust", "key.pub", "--mode", "deterministic")
    app.run(*cover, status=1)
    app.bake("--cache-dir", "cache", "--misses", "misses.jsonl", commands=str(built.dir / "commands"))
    assert "'app': archive image" in app.gives(["0"], "rounding", **env)


def test_a_launch_past_a_bound_fails_and_says_so(app):
    app.gives(["128"], "wide", "128")
    app.gives(["64"], "wide", "64", KBAKE_BOUNDS="tight")
    past = ("wide", "128")
    if app.gpu.kind == "fake":  # It is the runtime that refuses the launch.
        message = app.start(*past, KBAKE_BOUNDS="tight").stderr
    else:
        message = app.fails(*past, KBAKE_BOUNDS="tight")
    assert "'wide' is bounded to 64 threads (bounds set 'tight'), and a block of 128 x 1 x 1" in message


def test_a_kernel_is_still_watched_after_launches_that_went_well(app):
    app.gives(["1", "1", "128"], "widening", "128", KBAKE_TIMING_FILE="times.jsonl")
    records = [json.loads(line) for line in (app.dir / "times.jsonl").read_text().splitlines()]
    assert [each["count"] for each in records if each["kind"] == "kernel"] == [3]
    assert "bounded to 64 threads" in app.start("widening", "128", status=None, KBAKE_BOUNDS="tight").stderr


def test_launches_are_timed(app):
    app.gives([EVERYTHING, OTHER], KBAKE_TIMING_FILE="times.jsonl")
    records = [json.loads(line) for line in (app.dir / "times.jsonl").read_text().splitlines()]
    assert [each["count"] for each in records if each["kind"] == "kernel"] == [1] * 5


def test_a_missing_archive_is_one_message_and_the_runtimes_error(app):
    (app.dir / "app.kba").unlink()
    assert "no GPU code for app.cu: app.kba" in app.fails()


def test_an_archive_of_another_signer_is_refused(app):
    app.run("keygen", "-o", "stranger")
    (signature,) = app.json("verify", "app.kba", "--trust", "key.pub")["signatures"]
    app.run("sign", "app.kba", "--key", "stranger.key", "--remove", signature["key_id"])
    assert "trust" in app.fails()


def test_an_unknown_mode_is_refused(app):
    assert "quick" in app.fails(KBAKE_MODE="quick")


def test_an_archive_is_found_from_an_installed_program_and_in_pieces(app):
    (app.dir / "tree/bin").mkdir(parents=True)
    (app.dir / "app").rename(app.dir / "tree/bin/app")
    pieces = "tree/share/kbake/app.kba"
    app.run("split", "app.kba", "--trust", "key.pub", "--key", "key.key", "--by", "target", "-o", pieces)
    (app.dir / "app.kba").unlink()
    app.gives([EVERYTHING, OTHER], program="tree/bin/app")


def test_the_library_is_found_beside_the_program_or_missed_with_a_message(app):
    library = BUILD / "lib/libkbake-wrap.so.0"
    binary = (app.dir / "app").read_bytes()
    assert bytes(library) in binary
    app.write("app", binary.replace(bytes(library), b"/" * len(bytes(library))))
    assert "libkbake-wrap.so.0 must be installed, or lie beside the program" in app.fails()
    shutil.copy(library, app.dir)
    app.gives([EVERYTHING, OTHER])


@only("soft", "nvidia")
def test_a_units_first_use_may_be_a_query_or_lie_in_a_graph_capture(program):
    program.compile("rest.cu", "-o", "app")
    program.bake(bounds={"default": {"store": 192}})
    program.gives(["192"], "attributes")
    program.gives(["6"], "graph")


def test_host_code_reads_a_managed_variable_first(program):
    program.compile("-DMANAGED", "rest.cu", "-o", "app")
    program.bake()
    program.gives(["10 0"])


@only("soft", "nvidia")
def test_the_tuner_searches_a_wrapped_programs_parameters(program):
    source = """#include "gpu.cuh"
    __global__ void cost(int *out) { *out = 1 + (TILE - 3) * (TILE - 3); }
    int main() { int *out, got; GPU(Malloc)(&out, 4); cost<<<1, 1>>>(out);
                 GPU(Memcpy)(&got, out, 4, GPU(MemcpyDeviceToHost)); printf("%d\\n", got); }"""
    program.write("tiled.cu", source)
    program.compile("-DTILE=1", "tiled.cu", "-o", "app")
    driven = [{"name": "tiled", "defines": {"TILE": {"parameter": "TILE"}}}]
    program.bake(bounds={"default": {"parameters": {"TILE": 1}}}, modules=driven)
    program.write("space.json", {"parameters": {"TILE": [1, 3]}})
    words = [
        "--space",
        "space.json",
        "--budget",
        2,
        "--confirm",
        2,
        "--cost",
        "printed",
        "-o",
        "best.h",
        "--json",
    ]
    tuned = program.run("tune", "kbake.json", *words, "--", "./app", env=program.gpu.env)
    result = json.loads(tuned.stdout)
    assert (result["start"]["mean"], result["best"]["mean"], result["compiled"]) == (5, 1, 1)
    assert "#define KBAKE_PARAM_TILE 3\n" in (program.dir / "best.h").read_text()
