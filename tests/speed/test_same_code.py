"""No shortcut changes the machine code: a variant equals the one compiled alone, from a cold start."""

import glob
import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from installed import need
from support import ROOT, Project

PROFILE = {
    "layers": 10,
    "shape_correction": False,
    "resolution": {"type": "float", "value": 0.005},
    "field": {"type": "float", "value": [0.4, 2.4, -2.4, 0.1]},
}
SETS = {"first": [128, 1], "second": [256, 2], "third": [512, 1]}
MODES = ["fast", "deterministic"]


def tracker(folder):
    project = Project(folder)
    shutil.copytree(ROOT / "kernels" / "tracker", project.dir, dirs_exist_ok=True)
    return project


def manifest(kernel, arch, modes, sets, compiler="rtc"):
    return {
        "name": "test",
        "archs": [arch],
        "modes": modes,
        "bounds": {name: {kernel: SETS[name]} for name in sets},
        "profiles": {"default": PROFILE},
        "modules": [{"name": kernel, "sources": [f"{kernel}.cu"], "kernels": [kernel], "compiler": compiler}],
    }


def image(project, kernel, arch, mode, bounds):
    return project.image(kernel, arch, "--mode", mode, "--bounds", bounds, "--no-compile")


def alone(folder, kernel, arch, mode, bounds, compiler="rtc"):
    project = tracker(folder)
    assert project.build(manifest(kernel, arch, [mode], [bounds], compiler), "--no-pch")["compiled"] == 1
    return image(project, kernel, arch, mode, bounds)


def build_and_watch(project, content, *words):
    """Builds in one worker, and tells whether a precompiled header was ever on disk."""
    scratch = project.dir / "scratch"
    scratch.mkdir()
    seen = False
    with ThreadPoolExecutor(1) as pool:
        build = pool.submit(project.build, content, "-j1", *words, env={"TMPDIR": str(scratch)})
        while wait([build], timeout=0.02).not_done:
            seen = seen or bool(glob.glob(f"{scratch}/*/pch/*.pch", include_hidden=True))
        build.result()
    return seen


@pytest.fixture(scope="module")
def precompiled(tmp_path_factory):
    need("sm_80")
    project = tracker(tmp_path_factory.mktemp("precompiled"))
    return project, build_and_watch(project, manifest("sort", "sm_80", MODES, SETS))


def test_siblings_of_the_cub_kernel_get_a_precompiled_header(precompiled):
    _, seen = precompiled
    assert seen


@pytest.mark.parametrize(
    ("mode", "bounds"), [("fast", "first"), ("fast", "third"), ("deterministic", "second")]
)
def test_cub_kernel_that_made_or_used_a_precompiled_header_equals_a_cold_compile(
    precompiled, tmp_path, mode, bounds
):
    project, _ = precompiled
    assert image(project, "sort", "sm_80", mode, bounds) == alone(tmp_path, "sort", "sm_80", mode, bounds)


def test_no_pch_makes_no_header_and_the_same_cub_kernels(precompiled, tmp_path):
    project, plain = precompiled[0], tracker(tmp_path)
    assert not build_and_watch(plain, manifest("sort", "sm_80", ["deterministic"], SETS), "--no-pch")
    images = [image(plain, "sort", "sm_80", "deterministic", bounds) for bounds in SETS]
    assert images == [image(project, "sort", "sm_80", "deterministic", bounds) for bounds in SETS]
    assert len(set(images)) == len(SETS)


@pytest.mark.parametrize(
    "fields",
    [
        {"options": ["-lineinfo"]},
        {"options": ["-G"]},
        {"link": "rdc"},
        {"link": "lto"},
        {"fallback": ["ptx"]},
    ],
    ids=["lineinfo", "debug", "rdc", "lto", "ptx"],
)
def test_a_light_kernel_is_the_same_from_a_precompiled_header(tmp_path, fields):
    need("sm_80")
    project, content = tracker(tmp_path), manifest("fit", "sm_80", ["fast"], SETS)
    content["modules"][0].update(fields)
    assert build_and_watch(project, content)
    project.build(content, "--no-pch", output="plain.kba")
    assert (project.dir / "a.kba").read_bytes() == (project.dir / "plain.kba").read_bytes()


def test_a_precompiled_header_does_not_outlive_its_mode(project):
    need("sm_80")
    project.write(
        "mode.h", "#include <cuda/std/type_traits>\nconstexpr int chosen = KBAKE_DETERMINISTIC ? 7 : 9;\n"
    )
    project.write(
        "pick.cu",
        '#include "mode.h"\nextern "C" __global__ void KBAKE_BOUNDS(pick) pick(int *x) { *x = chosen; }\n',
    )
    # The two modes have the same options, so only the macro tells their headers apart.
    modes = [
        {"name": name, "cuda": ["--fmad=false"], "deterministic": name == "ordered"}
        for name in ("loose", "ordered")
    ]
    content = manifest("pick", "sm_80", modes, SETS)
    assert build_and_watch(project, content)
    project.build(content, "--no-pch", output="plain.kba")
    assert (project.dir / "a.kba").read_bytes() == (project.dir / "plain.kba").read_bytes()
    assert image(project, "pick", "sm_80", "loose", "third") != image(
        project, "pick", "sm_80", "ordered", "third"
    )


@pytest.mark.parametrize(("arch", "compiler"), [("sm_80", "rtc"), ("gfx90a", "rtc"), ("sm_80", "toolchain")])
def test_the_last_compile_of_a_worker_equals_a_cold_compile(tmp_path, arch, compiler):
    need(arch, compiler=compiler)
    project = tracker(tmp_path / "matrix")
    project.build(manifest("fit", arch, MODES, ["first", "second"], compiler), "-j1")
    cold = alone(tmp_path / "alone", "fit", arch, "deterministic", "second", compiler)
    assert image(project, "fit", arch, "deterministic", "second") == cold


@pytest.mark.parametrize(
    ("arch", "link"), [("sm_80", "whole"), ("sm_100", "whole"), ("sm_100", "lto"), ("gfx90a", "whole")]
)
def test_one_modes_options_do_not_reach_the_next_modes_code(project, arch, link):
    need(arch)
    project.write("root.cu", 'extern "C" __global__ void root(float *x) { *x = 1.0f / sqrtf(*x); }\n')

    def images(modes):
        content = manifest("root", arch, modes, ["first"])
        content["modules"][0]["link"] = link
        project.build(content, "-j1")
        return {mode: image(project, "root", arch, mode, "first") for mode in modes}

    cold = images(["fast"]) | images(["deterministic"])
    assert images(MODES) == cold
    assert images(MODES[::-1]) == cold
