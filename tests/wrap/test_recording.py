"""What KBAKE_RECORD writes of an unchanged program, and which recordings a build takes."""

import json
import os
import subprocess

import pytest
from gpus import Program, only


@pytest.fixture(scope="module")
def built(tmp_path_factory, gpu):
    program = Program(tmp_path_factory.mktemp("built"), gpu)
    program.compile("recorded.cu", "-o", "app")
    program.bake("--cache-dir", "cache")
    return program


@pytest.fixture
def app(built, tmp_path):
    return built.copy_to(tmp_path)


def record(app, *words):
    app.start(*words, KBAKE_RECORD="run.json")
    return json.loads((app.dir / "run.json").read_text())["kernels"]


def entry(kernels, name):
    (found,) = [each for each in kernels if each["kernel"].startswith(name)]
    return found


def rebuild(built, app, *files, **options):
    """In the folder that the notes name."""
    paths = [str(app.dir / name) for name in files]
    built.write("other.json", {"name": "app", "commands": "commands", "recordings": paths})
    words = ("build", "other.json", "-o", app.dir / "app.kba", "--key", "key.key", "--cache-dir", "cache")
    return built.run(*words, **options)


def bodies(app, name):
    (variant,) = app.json("list", "app.kba")["variants"]
    return next(each["specialised"] for each in variant["kernels"] if each["name"].startswith(name))


def test_launches_times_shapes_arguments_and_members_are_written(app):
    kernels = record(app)
    divide = entry(kernels, "divide")
    assert len(kernels) == 9 and divide["launches"] == 6 and divide["nanoseconds"] > 0
    assert sorted(case["values"]["step"] for case in divide["cases"]) == list(range(6))
    wanted = {"n": 7, "factor": 0.5, "blockDim.x": 64, "blockDim.y": 1, "gridDim.x": 1, "alignof(in)": 16}
    assert wanted.items() <= divide["cases"][0]["values"].items()
    (case,) = entry(kernels, "members")["cases"]
    assert {name: value for name, value in case["values"].items() if name.startswith("s.")} == {
        "s.doubled": True,
        "s.x.cells": 7,
        "s.x.width": 2.5,
        "s.edge": 1,
        "s.gain": -3,
        "s.window.x": 1,
        "s.window.y": 7,
    }


def test_no_address_is_written_even_as_a_number(app):
    kernels = record(app)
    assert "address" in entry(kernels, "members")["types"]
    values = [value for each in kernels for case in each["cases"] for value in case["values"].values()]
    assert len(values) > 100 and max(map(abs, values)) == 64


@only("fake")
def test_a_long_run_keeps_few_cases_and_the_values_that_hold(app):
    divide = entry(record(app, 20000), "divide")
    assert divide["launches"] == 20000 and len(divide["cases"]) == 1
    assert divide["cases"][0]["values"]["n"] == 7 and "step" not in divide["cases"][0]["values"]


@only("fake")
def test_processes_that_end_at_once_all_add_to_one_file(app):
    env = {**os.environ, **app.env, **app.gpu.env, "KBAKE_RECORD": "run.json"}
    crowd = [subprocess.Popen(["./app"], cwd=app.dir, env=env, stdout=subprocess.DEVNULL) for _ in range(15)]
    assert [each.wait() for each in crowd] == [0] * 15
    assert sum(each["launches"] for each in record(app)) == 16 * 9 * 6


@only("fake")
def test_runs_of_several_sizes_get_a_body_each_and_one_for_what_they_share(app, built):
    record(app, 100, 7)
    record(app, 60, 11)
    record(app, 1, 13)
    (app.dir / "run.json").rename(app.dir / "earlier.json")
    record(app, 40, 5)
    rebuild(built, app, "earlier.json", "run.json")
    assert bodies(app, "divide") == [f"{n}factor=0.5 blockDim.x=64" for n in ("n=7 ", "n=11 ", "n=5 ", "")]


@only("fake")
def test_another_file_is_not_written_over(app):
    app.write("run.json", '{"results": [1, 2]}')
    assert "run.json: it is no recording" in app.start(KBAKE_RECORD="run.json").stderr
    assert (app.dir / "run.json").read_text() == '{"results": [1, 2]}'
    assert "nothing is recorded" in app.start(KBAKE_RECORD="absent/run.json").stderr


@only("fake")
def test_a_recording_that_an_editor_saved_gives_the_same_archive_and_can_be_added_to(app, built):
    kernels = record(app)
    rebuild(built, app, "run.json")
    clean = (app.dir / "app.kba").read_bytes()
    text = json.dumps({"kbake_recording": 1, "kernels": kernels}, indent=4).replace("\n", "\r\n")
    app.write("run.json", "\ufeff" + text + "\r\n\r\n")
    rebuild(built, app, "run.json")
    assert (app.dir / "app.kba").read_bytes() == clean
    app.start(KBAKE_RECORD="run.json")
    assert len(json.loads((app.dir / "run.json").read_text("utf-8-sig"))["kernels"]) == 18


@only("fake")
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"n": 7', '"n": 7.5', "values.n"),
        ('"n": 7', '"n": 3000000000', "values.n"),
        ('"n": 7', '"m": 7', "'m' is not among"),
        ('"n": "int"', '"n": "integer"', "types.n"),
        ('"alignof(in)": 16', '"alignof(in)": 8', "expected 16"),
        ('"launches": 6', '"launches": -6', "not negative"),
        ('"kbake_recording": 1', '"kbake_recording": 2', "format 1"),
        ('"kbake_recording"', '"name"', "this is no recording"),
        ("\n]}", "", "run.json:"),
    ],
)
def test_a_faulty_recording_is_refused_with_its_place(app, built, old, new, said):
    record(app)
    app.write("run.json", (app.dir / "run.json").read_text().replace(old, new))
    message = rebuild(built, app, "run.json", status=1).stderr
    assert "run.json:" in message and said in message


@only("fake")
def test_a_recording_of_older_sources_is_left_out_with_the_reason(program):
    program.compile("recorded.cu", "-o", "app")
    program.bake()
    record(program)
    program.write(
        "recorded.cu", (program.dir / "recorded.cu").read_text().replace("total += n", "total -= n")
    )
    program.compile("recorded.cu", "-o", "app")
    (warning,) = program.bake(recordings="run.json")["warnings"]
    assert "run.json:" in warning and "older or other sources" in warning
    assert bodies(program, "divide") == []
