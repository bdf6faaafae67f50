"""The example applications agree with the CPU, by every road of selection.

A runtime takes seconds to start. So hits run on every pair of runtime and processor, and each other road on
every runtime and every processor, but not on all their pairs.
"""

import functools

import pytest
from examples import example, run
from hip_runtimes import PROCESSORS, runtime_of
from installed import need
from support import BUILD, Project

SMALL = ("--tracks", 70, "--repeat", 1)


def in_turns(first):
    return [(5 + (first + index) % 2, processor) for index, processor in enumerate(PROCESSORS)]


@pytest.fixture(scope="module")
def tracker_for(tmp_path_factory):
    """Built by each runtime's own compiler. Deterministic mode with the default bounds is a miss."""

    @functools.cache
    def build(major):
        project = Project(tmp_path_factory.mktemp("tracker"))
        project.env["KBAKE_HIPRTC"] = str(runtime_of(major).compiler)
        manifest = example("tracker")
        manifest["modules"] = [module for module in manifest["modules"] if module["name"] != "sort"]
        manifest["profiles"] = {"offline": manifest["profiles"]["offline"]}
        manifest["bounds"]["default"] = dict.fromkeys(["cluster", "scan", "fit", "reduce"], 64)
        other = [processor for release, processor in in_turns(0) if release != major]
        manifest["exclude"] = [
            {"mode": "fast", "bounds": "tuned"},
            {"mode": "deterministic", "bounds": "default"},
            {"mode": "deterministic", "arch": other},
        ]
        project.build({**manifest, "archs": PROCESSORS})
        return project

    return build


@pytest.fixture(scope="module")
def helicity(tmp_path_factory):
    need("gfx90a", compiler="toolchain")
    project = Project(tmp_path_factory.mktemp("helicity"))
    manifest = {**example("helicity"), "defaults": {"code_object_version": 4, "compiler": "toolchain"}}
    project.build({**manifest, "archs": PROCESSORS}, "--cache-dir", "cache")
    return project


def track(tracker_for, major, processor, *words, **variables):
    env = runtime_of(major).env(processor)
    return run(
        tracker_for(major), "tracker", "a.kba", *SMALL, *words, env=env, profile="offline", **variables
    )


def column(modules, field):
    return [module[field] for module in modules]


def test_the_first_program_runs(project, runtime):
    project.build({**example("first"), "archs": ["gfx90a"]}, "--hiprtc", runtime.compiler, "--hipcc", "none")
    result = project.run("a.kba", "key.pub", program=BUILD / "bin/kbake-first", env=runtime.env())
    assert "144 on gfx90a" in result.stdout


@pytest.mark.parametrize(("major", "processor"), in_turns(0) + in_turns(1))
def test_the_tracker_is_right_from_a_hit_with_no_compiler(tracker_for, major, processor):
    assert column(track(tracker_for, major, processor, prefix="false"), "origin") == ["archive"] * 4


@pytest.mark.parametrize(("major", "processor"), in_turns(0))
def test_deterministic_bits_are_the_same_across_bounds_and_origins(tracker_for, major, processor):
    runs = [
        track(tracker_for, major, processor, mode="deterministic", bounds=bounds)
        for bounds in ("tuned", "default", "default")
    ]
    assert [set(column(each, "origin")) for each in runs] == [{"archive"}, {"source"}, {"cache"}]
    assert column(runs[0], "block") != column(runs[1], "block")
    assert all(column(each, "hash") == column(runs[0], "hash") for each in runs)


@pytest.mark.parametrize(("major", "processor"), in_turns(1))
def test_the_generic_fit_serves_until_the_specialised_one_is_ready(tracker_for, major, processor):
    modules = track(tracker_for, major, processor, "--generic-first", constants="layers=7")
    origins = {module["module"]: module["origin"] for module in modules}
    assert (origins["fit-generic"], origins["fit"], origins["scan"]) == ("archive", "source", "archive")


@pytest.mark.parametrize("major", [5, 6])
def test_an_image_that_the_runtime_rejects_is_an_error_that_says_so(tracker_for, major):
    env = {**runtime_of(major).env("gfx906"), "KBAKE_TARGET": "gfx90a", "KBAKE_PROFILE": "offline"}
    program = BUILD / "bin/kbake-tracker"
    result = tracker_for(major).run("a.kba", "key.pub", *SMALL, program=program, env=env, status=1)
    assert "archive: gfx90a: the HIP runtime could not load it: hipError" in result.stderr


@pytest.mark.parametrize(
    ("module", "major", "processor"),
    [(name, *pair) for turn, name in enumerate(["whole", "inline", "rdc", "lto"]) for pair in in_turns(turn)],
)
def test_each_link_mode_is_right(helicity, module, major, processor):
    words = (module, "--events", 16, "--repeat", 1)
    modules = run(helicity, "helicity", "a.kba", *words, env=runtime_of(major).env(processor))
    assert column(modules, "origin") == ["archive"]
