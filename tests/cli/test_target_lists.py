"""Lists of targets as CMake, PyTorch and ROCm write them."""

import pytest
from support import BUILD, SCALE, scale_manifest


def planned(project, archs, **options):
    """The targets that get machine code, and those that get PTX."""
    project.write("scale.cu", SCALE)
    project.write("kbake.json", scale_manifest(archs=archs))
    plan = project.json("plan", "kbake.json", **options)
    return tuple(" ".join(cell["arch"] for cell in plan[part]) for part in ("cells", "fallbacks"))


@pytest.mark.parametrize(
    ("archs", "images", "ptx"),
    [
        ("80-real;90-virtual", "sm_80", "sm_90"),
        (["80-real", "90a-real", 86], "sm_80 sm_90a sm_86", ""),
        ("8.0 8.6;9.0+PTX", "sm_80 sm_86 sm_90", "sm_90"),
        ("sm_80, compute_90", "sm_80 sm_90", "sm_90"),
        ("gfx90a:xnack-;gfx1030", "gfx90a:xnack- gfx1030", ""),
        ('"80;90";', "sm_80 sm_90", ""),
        ("all-major", "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120", "sm_120"),
        ("90-virtual", "sm_90", "sm_90"),
    ],
)
def test_a_list_means_what_its_build_system_means(project, archs, images, ptx):
    assert planned(project, archs) == (images, ptx)


@pytest.mark.parametrize(
    ("archs", "cause"),
    [
        ("80;9O", "'9O'"),
        ("gfx90a-virtual", "gfx90a has no PTX"),
        (" ; ", "names no target"),
        ("80-reel", "'80-reel'"),
    ],
)
def test_a_wrong_entry_is_named_with_its_place(project, archs, cause):
    project.write("kbake.json", scale_manifest(archs=archs))
    error = project.run("plan", "kbake.json", status=1).stderr
    assert "kbake.json:3" in error and cause in error


def test_native_is_every_gpu_of_the_machine(project):
    env = {"LD_LIBRARY_PATH": str(BUILD / "fake"), "FAKE_GPU_DEVICES": "sm_86,sm_90,sm_86"}
    assert planned(project, "native", env=env)[0] == "sm_86 sm_90"
    error = project.run("plan", "kbake.json", status=1, env={**env, "FAKE_GPU_DEVICES": ""}).stderr
    assert "'native' means this machine's GPUs" in error


def test_a_virtual_entry_serves_a_later_gpu_and_the_commands_take_lists(project):
    project.build_scale(archs="80-real;90-virtual")
    assert project.resolve("scale", "12.0", "--nvrtc", "none", "--nvcc", "none")["origin"] == "ptx"
    assert project.resolve("scale", "80-real")["origin"] == "archive"
    assert len(project.json("list", "a.kba", "--arch", "7.5 8.0")["variants"]) == 1
    assert project.json("cover", "a.kba", "--trust", "key.pub", "--arch", "80-real;86-real")["checked"] == 2
    project.run("cover", "a.kba", "--trust", "key.pub", "--arch", "80-real;120-virtual", status=1)
    words = ("resolve", "a.kba", "--trust", "key.pub", "--module", "scale", "--arch", "80;90")
    assert "name one, such as sm_80" in project.run(*words, status=1).stderr
