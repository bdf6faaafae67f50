"""The example applications give right results by every road of selection."""

import pytest
from examples import example, run
from support import BUILD, Project


def build_both(folder, name, gpu_target):
    """hit.kba has the GPU's target, and miss.kba lacks it."""
    project = Project(folder)
    project.build({**example(name), "archs": [gpu_target]}, output="hit.kba")
    project.build({**example(name), "archs": ["sm_75"]}, output="miss.kba")
    return project


@pytest.fixture(scope="module")
def tracker(tmp_path_factory, gpu_target):
    return build_both(tmp_path_factory.mktemp("tracker"), "tracker", gpu_target)


@pytest.fixture(scope="module")
def helicity(tmp_path_factory, gpu_target):
    return build_both(tmp_path_factory.mktemp("helicity"), "helicity", gpu_target)


def column(modules, field):
    return [module[field] for module in modules]


def test_the_first_program_runs(project, gpu_target):
    project.build({**example("first"), "archs": [gpu_target]})
    assert (
        f"144 on {gpu_target}"
        in project.run("a.kba", "key.pub", program=BUILD / "bin" / "kbake-first").stdout
    )


@pytest.mark.parametrize("profile", ["online", "offline"])
def test_the_tracker_is_right_from_a_hit_with_no_compiler(tracker, profile):
    assert set(column(run(tracker, "tracker", "hit.kba", profile=profile, prefix="false"), "origin")) == {
        "archive"
    }


def test_deterministic_bits_are_the_same_across_runs_bounds_and_origins(tracker):
    roads = [
        ("hit.kba", "default"),
        ("hit.kba", "default"),
        ("hit.kba", "tuned"),
        ("miss.kba", "default"),
        ("miss.kba", "default"),
    ]
    runs = [
        run(tracker, "tracker", archive, mode="deterministic", bounds=bounds) for archive, bounds in roads
    ]
    assert [set(column(each, "origin")) for each in runs] == [{"archive"}] * 3 + [{"source"}, {"cache"}]
    assert column(runs[0], "block") != column(runs[2], "block")
    assert all(column(each, "hash") == column(runs[0], "hash") for each in runs)


def test_the_generic_fit_serves_until_the_specialised_one_is_ready(tracker):
    origins = {
        m["module"]: m["origin"]
        for m in run(tracker, "tracker", "hit.kba", "--generic-first", constants="layers=7")
    }
    assert (origins["fit-generic"], origins["fit"], origins["scan"]) == ("archive", "source", "archive")


def test_an_image_that_the_real_driver_rejects_is_an_error_that_says_so(tracker):
    program = BUILD / "bin" / "kbake-tracker"
    result = tracker.run("miss.kba", "key.pub", program=program, env={"KBAKE_TARGET": "sm_75"}, status=1)
    assert "CUDA_ERROR_NO_BINARY_FOR_GPU" in result.stderr


@pytest.mark.parametrize("module", ["whole", "inline", "rdc", "lto"])
def test_each_link_mode_is_right(helicity, module):
    assert column(run(helicity, "helicity", "hit.kba", module), "origin") == ["archive"]


@pytest.mark.parametrize(("origin", "variables"), [("lto", {}), ("ptx", {"nvjitlink": "none"})])
def test_each_stored_fallback_is_right(helicity, origin, variables):
    assert column(run(helicity, "helicity", "miss.kba", "lto", no_cache=1, **variables), "origin") == [origin]
