"""cover, diff, doctor and list."""

import json

import pytest
from installed import need
from release_support import (
    KEY,
    MATRIX,
    TRUST,
    built_project,
    copy_of,
    flip,
    need_programs,
    rebuild,
    tool,
)
from support import BUILD, SCALE, scale_manifest

NO_COMPILERS = {
    f"KBAKE_{name}": "none" for name in ("NVRTC", "NVJITLINK", "NVCC", "HIPRTC", "HIPCC", "CC", "OPENCL")
}

# Holds 96 values at once, which 1024 threads leave no registers for.
HUNGRY = """#include <kbake/kernel.h>
extern "C" __global__ void KBAKE_BOUNDS(scale) scale(volatile float *x) {
    __shared__ volatile float tile[KBAKE_MAX_THREADS(scale)];
    float held[96];
    _Pragma("unroll") for (int i = 0; i < 96; i++) held[i] = x[i];
    tile[threadIdx.x] = held[0];
    _Pragma("unroll") for (int i = 0; i < 96; i++) x[i] = held[95 - i] * tile[i];
}
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return built_project(tmp_path_factory.mktemp("original"), MATRIX)


@pytest.fixture
def built(original, tmp_path):
    return copy_of(original, tmp_path)


def gaps(project, *words, archive="a.kba"):
    result = project.json("cover", archive, *TRUST, *words, status=1)
    assert not result["ok"]
    return {(each["module"], each["arch"], each["mode"], each["bounds"]) for each in result["missing"]}


def test_cover_checks_the_whole_matrix_with_no_compiler_or_setting(built):
    result = built.json("cover", "a.kba", *TRUST, env={**NO_COMPILERS, "KBAKE_MODE": "deterministic"})
    assert result == {"ok": True, "checked": 12, "missing": [], "least_drivers": {}}


def test_cover_counts_compatible_images_but_not_ptx_or_the_cache(built):
    assert built.json("cover", "a.kba", *TRUST, "--arch", "sm_86", "--arch", "sm_89")["checked"] == 12
    point = ("--mode", "fast", "--bounds", "wide")
    assert built.resolve("scale", "sm_120", *point)["origin"] == "ptx"
    assert gaps(built, "--arch", "sm_120", "--arch", "sm_90", *point) == {("scale", "sm_120", "fast", "wide")}
    point = ("--mode", "deterministic", "--bounds", "wide")
    assert [built.resolve("scale", "sm_90", *point)["origin"] for _ in range(2)] == ["source", "cache"]
    assert gaps(built, "--arch", "sm_90", *point) == {("scale", "sm_90", "deterministic", "wide")}


def test_cover_finds_exclusions_and_absent_shards(built):
    rebuild(built, "1.kba", "--shard", "1/2", *KEY)
    rebuild(built, "2.kba", "--shard", "2/2", *KEY)
    assert len(gaps(built, archive="1.kba")) + len(gaps(built, archive="2.kba")) == 12
    built.run("cover", "1.kba", "2.kba", *TRUST)
    built.build(
        {**MATRIX, "exclude": [{"arch": "sm_90", "mode": "fast", "bounds": "wide"}]}, "--cache-dir", "cache"
    )
    assert gaps(built) == {("scale", "sm_90", "fast", "wide")}
    result = built.run("cover", "a.kba", *TRUST, status=1)
    assert "no image that runs on sm_90" in result.stdout
    assert "1 of 12 variants are not prebuilt" in result.stderr


def test_cover_checks_every_part_of_a_split_module(project):
    need("sm_80")
    project.write("scale.cu", SCALE + 'extern "C" __global__ void zero(float *x) { *x = 0; }\n')
    module = {"name": "scale", "sources": ["scale.cu"], "kernels": ["scale", "zero"], "split": True}
    project.build(scale_manifest(modules=[module]), "--shard", "1/2")
    assert project.resolve("scale", "sm_80", "--kernel", "scale", "--no-compile")["origin"] == "archive"
    assert gaps(project) == {("scale", "sm_80", "standard", "default")}


def test_cover_expects_one_vendors_module_of_the_other_only_when_asked(project):
    need("sm_80", "gfx90a")
    project.write("scale.cu", SCALE)
    both = {"name": "scale", "sources": ["scale.cu"], "kernels": ["scale"]}
    project.build(
        scale_manifest(archs=["sm_80", "gfx90a"], modules=[both, {**both, "name": "nv", "archs": ["cuda"]}])
    )
    assert project.json("cover", "a.kba", *TRUST)["checked"] == 3
    assert project.json("cover", "a.kba", *TRUST, "--arch", "cuda")["checked"] == 2
    assert project.json("cover", "a.kba", *TRUST, "--arch", "gfx90a")["checked"] == 1
    assert gaps(project, "--arch", "gfx90a", "--module", "nv") == {("nv", "gfx90a", "standard", "default")}


def test_cover_fails_for_an_absent_vendor_and_a_misspelt_name(built):
    assert len(gaps(built, "--arch", "gfx90a")) == 6
    assert "no hip target" in built.run("cover", "a.kba", *TRUST, "--arch", "hip", status=1).stderr
    for option, name in (
        ("--mode", "fats"),
        ("--module", "scael"),
        ("--bounds", "wdie"),
        ("--arch", "sm90x"),
    ):
        assert name in built.run("cover", "a.kba", *TRUST, option, name, status=1).stderr


def test_cover_fails_on_damaged_code(built):
    need_programs("tar")
    listing = tool(built, "tar", "tRf", "a.kba", env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"})
    pack = next(int(line.split()[1].rstrip(":")) for line in listing.splitlines() if line.endswith(" pack"))
    sources = built.build(None, "--cache-dir", "cache")["sizes"]["sources"]
    flip(built, "a.kba", 512 * (pack + 1) + sources + 100)
    assert built.json("cover", "a.kba", *TRUST, status=1)["status"] == "KBAKE_ERROR_ALTERED"


def test_diff_check_ignores_signatures_alone(built):
    rebuild(built, "b.kba")
    result = built.json("diff", "a.kba", "b.kba", "--check")
    assert result["same"]
    assert list(result["changes"]) == ["key_ids"]
    assert result["added"] == result["removed"] == result["changed"] == []
    built.run("diff", "a.kba", "b.kba", *TRUST, status=1)
    rebuild(built, "b.kba", "--generation", "2")
    assert "generation 0 -> 2" in built.run("diff", "a.kba", "b.kba", "--check", status=1).stdout


def test_diff_lists_added_and_removed_variants(built):
    built.build({**MATRIX, "modes": ["standard", "deterministic"]}, "--cache-dir", "cache", output="b.kba")
    result = built.json("diff", "a.kba", "b.kba")
    assert [each["mode"] for each in result["added"] if each["form"] == "image"] == ["deterministic"] * 6
    assert [each["mode"] for each in result["removed"] if each["form"] == "image"] == ["fast"] * 6
    assert result["changed"] == []
    text = built.run("diff", "a.kba", "b.kba").stdout
    assert "+ scale sm_90 deterministic wide default\n" in text
    assert "- scale sm_80 fast same default\n" in text


def test_diff_tells_an_edited_comment_from_edited_code(project):
    need("sm_80")
    project.build_scale()
    for source, changed in ((SCALE + "// note\n", 0), (SCALE.replace("*=", "+="), 1)):
        project.write("scale.cu", source)
        project.build(output="b.kba")
        result = project.json("diff", "a.kba", "b.kba")
        assert "source_digest" in result["changes"]
        assert [each["code_changed"] for each in result["changed"]] == [True] * changed
        assert result["unchanged"] == 1 - changed


def test_diff_shows_registers_spills_and_shared_memory(project):
    need("sm_80")
    project.write("scale.cu", HUNGRY)
    project.build(scale_manifest())
    project.build(scale_manifest(bounds={"default": {"scale": 1024}}), output="b.kba")
    (variant,) = project.json("diff", "a.kba", "b.kba")["changed"]
    kernel = variant["kernels"]["scale"]
    assert kernel["registers"]["old"] > 96
    assert kernel["registers"]["new"] <= 64
    assert kernel["spill_bytes"]["old"] == 0 < kernel["spill_bytes"]["new"]
    assert kernel["shared_bytes"] == {"old": 512, "new": 4096}
    assert variant["changes"]["bytes"]["new"] == len(project.image("scale", "sm_80", archive="b.kba"))
    assert "shared_bytes 512 -> 4096" in project.run("diff", "a.kba", "b.kba").stdout


def test_diff_shows_a_change_of_compiler(project):
    need("sm_80")
    need("sm_80", compiler="toolchain")
    project.build_scale(modules=[{"name": "scale", "sources": ["scale.cu"]}])
    project.build(None, "--nvrtc", "none", output="b.kba")
    change = project.json("diff", "a.kba", "b.kba")["changed"][0]["changes"]["compiler"]
    assert (change["old"].split()[0], change["new"].split()[0]) == ("nvrtc", "nvcc")


def test_doctor_names_the_compiler_that_a_build_uses(built):
    report = built.json("doctor", "--arch", "sm_80")
    used = built.json("list", "a.kba")["variants"][0]["compiler"]
    assert [(each["arch"], each["rtc"], each["advice"]) for each in report["targets"]] == [
        ("sm_80", used, None)
    ]
    assert used in [each["version"] for each in report["compilers"]]
    assert [each["vendor"] for each in report["drivers"]] == ["cuda", "hip"]
    assert [each["vendor"] for each in report["other_drivers"]] == ["cpu", "opencl"]
    assert report["other_drivers"][0]["devices"][0]["arch"].startswith("x86-64")
    assert all(bool(each["gpus"]) != bool(each["problem"]) for each in report["drivers"])


@pytest.mark.parametrize(
    ("vendor", "archs"), [("cuda", ["sm_90", "sm_80"]), ("hip", ["gfx90a:xnack-", "gfx1100"])]
)
def test_doctor_lists_every_gpu_of_a_fake_driver(project, vendor, archs):
    env = {**NO_COMPILERS, "LD_LIBRARY_PATH": str(BUILD / "fake"), "FAKE_GPU_DEVICES": ",".join(archs)}
    (driver,) = [each for each in project.json("doctor", env=env)["drivers"] if each["vendor"] == vendor]
    assert [(each["device"], each["arch"]) for each in driver["gpus"]] == list(enumerate(archs))
    assert driver["release"] == {"cuda": "13.0", "hip": "6.3"}[vendor]
    assert f"GPU 1: {archs[1]}, 100 multiprocessors" in project.run("doctor", env=env).stdout


def test_doctor_outlives_a_driver_that_crashes(project):
    source = project.write("crash.c", "__attribute__((constructor)) void start(void) { __builtin_trap(); }")
    project.run("-shared", "-fPIC", source, "-o", "libcuda.so.1", program="cc")
    report = project.json("doctor", env={**NO_COMPILERS, "LD_LIBRARY_PATH": str(project.dir)})
    assert "crashed" in report["drivers"][0]["problem"]


def test_doctor_says_what_to_install(project):
    env = {**NO_COMPILERS, "KBAKE_NVRTC": "/absent/libnvrtc.so.13"}
    report = project.json("doctor", env=env)
    advice = {each["arch"]: each["advice"] for each in report["targets"]}
    assert "CUDA Toolkit" in advice["sm_70"]
    assert "or earlier" in advice["sm_70"]
    assert "ROCm" in advice["gfx90a"]
    assert [each["problem"] for each in report["compilers"]] == ["it is not there"]
    result = project.run("doctor", "--arch", "sm_90", env=env, status=1)
    assert "Targets not reached\n  sm_90\n    install" in result.stdout
    assert "no compiler reaches sm_90" in result.stderr


def test_list_shows_the_variants_the_signer_and_the_shard(built):
    listing = built.json("list", "a.kba", *TRUST)
    assert len(listing["variants"]) == 12
    assert listing["key_ids"] == [built.json("verify", "a.kba", *TRUST)["signatures"][0]["key_id"]]
    assert (listing["verified"], listing["shard"]) == (True, None)
    narrowed = built.json("list", "a.kba", "--arch", "sm_90")
    assert [each["kernels"][0]["max_threads"] for each in narrowed["variants"]] == [128, 128, 256] * 2
    assert not narrowed["verified"]
    rebuild(built, "1.kba", "--shard", "1/3", *KEY)
    assert built.json("verify", "1.kba", *TRUST)["shard"] == "1/3"
    assert ", shard 1/3, " in built.run("verify", "1.kba", *TRUST).stdout
    rebuild(built, "2.kba", "--shard", "2/3")
    assert built.json("list", "2.kba")["shard"] == "2/3"
    assert "; unsigned\n" in built.run("list", "2.kba").stdout


def test_tar_lists_an_archive_and_extracts_its_manifest(built):
    need_programs("tar")
    assert tool(built, "tar", "tf", "a.kba").split() == [
        "header",
        "signatures",
        "index",
        "pack",
        "manifest.json",
    ]
    assert json.loads(tool(built, "tar", "xOf", "a.kba", "manifest.json"))["archs"] == MATRIX["archs"]


def test_an_occupancy_warning_says_when_a_miss_log_brought_the_bound(built):
    built.write("greedy.h", "#define KBAKE_LB_scale 1024, 4\n")
    built.resolve(
        "scale", "sm_90", "--bounds-file", "greedy.h", "--miss-log", "misses", "--no-compile", status=1
    )
    (warning,) = built.json("plan", "kbake.json", "--misses", "misses")["warnings"]
    assert "(from a miss log): kernel 'scale' cannot reach" in warning
