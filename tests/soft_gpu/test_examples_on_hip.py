"""The example applications agree with the CPU, by every road of selection."""

import pytest
from examples import example, run
from installed import need
from runtimes import PROCESSORS
from support import BUILD, Project

every_processor = pytest.mark.parametrize("processor", PROCESSORS)
SMALL = ("--tracks", 130, "--repeat", 1)


@pytest.fixture(scope="module")
def tracker(tmp_path_factory, runtime):
    """Deterministic mode with the default bounds is a miss."""
    project = Project(tmp_path_factory.mktemp("tracker"))
    project.env["KBAKE_HIPRTC"] = str(runtime.compiler)
    manifest = example("tracker")
    manifest["modules"] = [module for module in manifest["modules"] if module["name"] != "sort"]
    manifest["profiles"] = {"offline": manifest["profiles"]["offline"]}
    manifest["bounds"]["default"] = dict.fromkeys(["cluster", "scan", "fit", "reduce"], 64)
    unused = [{"mode": "fast", "bounds": "tuned"}, {"mode": "deterministic", "bounds": "default"}]
    project.build({**manifest, "archs": PROCESSORS, "exclude": unused})
    return project


@pytest.fixture(scope="module")
def helicity(tmp_path_factory):
    need("gfx90a", compiler="toolchain")
    project = Project(tmp_path_factory.mktemp("helicity"))
    manifest = {**example("helicity"), "defaults": {"code_object_version": 4}}
    project.build({**manifest, "archs": PROCESSORS})
    return project


def track(project, env, *words, **variables):
    return run(project, "tracker", "a.kba", *SMALL, *words, env=env, profile="offline", **variables)


def column(modules, field):
    return [module[field] for module in modules]


@every_processor
def test_the_first_program_runs(project, runtime, processor):
    project.build({**example("first"), "archs": PROCESSORS}, "--hiprtc", runtime.compiler)
    result = project.run("a.kba", "key.pub", program=BUILD / "bin/kbake-first", env=runtime.env(processor))
    assert f"144 on {processor}" in result.stdout


@every_processor
def test_the_tracker_is_right_from_a_hit_with_no_compiler(tracker, runtime, processor):
    modules = track(tracker, runtime.env(processor), prefix="false")
    assert column(modules, "origin") == ["archive"] * 4


@every_processor
def test_deterministic_bits_are_the_same_across_bounds_and_origins(tracker, runtime, processor):
    runs = [
        track(tracker, runtime.env(processor), mode="deterministic", bounds=bounds)
        for bounds in ("tuned", "default", "default")
    ]
    assert [set(column(each, "origin")) for each in runs] == [{"archive"}, {"source"}, {"cache"}]
    assert column(runs[0], "block") != column(runs[1], "block")
    assert all(column(each, "hash") == column(runs[0], "hash") for each in runs)


@every_processor
def test_the_generic_fit_serves_until_the_specialised_one_is_ready(tracker, runtime, processor):
    modules = track(tracker, runtime.env(processor), "--generic-first", constants="layers=7")
    origins = {module["module"]: module["origin"] for module in modules}
    assert (origins["fit-generic"], origins["fit"], origins["scan"]) == ("archive", "source", "archive")


def test_an_image_that_the_runtime_rejects_is_an_error_that_says_so(tracker, runtime):
    env = {**runtime.env("gfx906"), "KBAKE_TARGET": "gfx90a", "KBAKE_PROFILE": "offline"}
    result = tracker.run("a.kba", "key.pub", *SMALL, program=BUILD / "bin/kbake-tracker", env=env, status=1)
    assert "archive: gfx90a: the HIP runtime could not load it: hipError" in result.stderr


@every_processor
@pytest.mark.parametrize("module", ["whole", "inline", "rdc", "lto"])
def test_each_link_mode_is_right(helicity, runtime, processor, module):
    modules = run(helicity, "helicity", "a.kba", module, "--events", 64, env=runtime.env(processor))
    assert column(modules, "origin") == ["archive"]
