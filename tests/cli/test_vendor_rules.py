"""Where CUDA and ROCm have rules of their own: occupancy, releases, and versions of code."""

import re
import subprocess

import pytest
from installed import find, need
from one_module import HIPCC, HIPRTC, NVCC, NVRTC, Tool, build, build_error, code, manifest_for, with_tools

EMPTY = 'extern "C" __global__ void k(float *x) { *x = 1; }\n'
HUNGRY = """(float *x) {
    float v[100];
    _Pragma("unroll") for (int i = 0; i < 100; i++) v[i] = x[i * 64 + threadIdx.x];
    for (int n = 0; n < x[0]; n++)
        _Pragma("unroll") for (int i = 0; i < 100; i++) v[i] += v[(i + 7) % 100] * v[(i + 19) % 100];
    _Pragma("unroll") for (int i = 0; i < 100; i++) x[i * 64 + threadIdx.x] = v[i];
}
"""


def shared_library(project, name, source, *flags):
    path = project.dir / name
    path.parent.mkdir(exist_ok=True)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", path, project.write("stub.c", source), *flags], check=True
    )
    return path


@pytest.mark.parametrize("macro", ["", "KBAKE_BOUNDS(k)"])
def test_a_part_of_a_wave_counts_as_a_whole_one(project, macro):
    project.write("m.cu", f'#include <kbake/kernel.h>\nextern "C" __global__ void {macro} k{HUNGRY}')
    sets = {"half": {"k": [32, 24]}, "whole": {"k": [64, 24]}, "loose": {"k": [64, 12]}}
    build(project, HIPRTC, ["k"], bounds=sets)
    used = {
        name: project.resolve("m", "gfx90a", "--bounds", name)["kernels"][0]["registers"] for name in sets
    }
    assert used["half"] == used["whole"] < used["loose"]


@pytest.mark.parametrize(
    ("arch", "bound", "warning"),
    [
        ("gfx906", [128, 17], "holds 16 such blocks"),
        ("gfx906", [128, 16], None),
        ("gfx906", [64, 40], None),
        ("gfx1030", [64, 33], "holds 32 such blocks"),
        ("gfx90a", [256, 1, 2**24], "cannot launch a grid of 16777216 blocks of 256 threads on gfx90a"),
        ("sm_90", [256, 1, 2**24], None),
    ],
)
def test_the_plan_knows_the_limits_on_barriers_and_grids(project, arch, bound, warning):
    project.write("m.cu", EMPTY)
    project.write("kbake.json", manifest_for(Tool("", arch, "rtc"), ["k"], bounds={"a": {"k": bound}}))
    warnings = project.json("plan", "kbake.json")["warnings"]
    assert [warning in each for each in warnings] == [True] if warning else warnings == []


@pytest.mark.parametrize(
    ("arch", "generic"),
    [
        ("gfx1170", "gfx11-7-generic"),
        ("gfx1171", "gfx11-7-generic"),
        ("gfx1250", "gfx12-5-generic"),
        ("gfx1251", "gfx12-5-generic"),
    ],
)
def test_the_newest_processors_are_planned_with_their_wave(project, arch, generic):
    project.write("m.cu", EMPTY)
    project.write(
        "kbake.json", manifest_for(HIPRTC, ["k"], archs=[arch, generic], bounds={"a": {"k": [32, 65]}})
    )
    warnings = project.json("plan", "kbake.json")["warnings"]
    assert [each.endswith("holds 64 such blocks") for each in warnings] == [True, True]


@with_tools(NVRTC, NVCC)
@pytest.mark.parametrize("attribute", ["__maxnreg__(40)", "__block_size__((64, 1, 1))"])
def test_a_bound_that_cuda_forbids_beside_an_attribute_is_explained(project, tool, attribute):
    project.write("m.cu", EMPTY.replace(" k(", f" {attribute} k("))
    error = build_error(project, tool, ["k"], bounds={"a": {"k": 64}})
    assert f"note: {attribute.split('(')[0]} " in error and "row from the bounds set" in error


def test_a_linker_older_than_the_compiler_is_passed_over(project):
    need("sm_70")
    real = find("libnvJitLink.so.12")
    source = "int nvJitLinkVersion(unsigned *major, unsigned *minor) { *major = 12, *minor = 4; return 0; }"
    flags = ("-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}")
    old = shared_library(project, "old/libnvJitLink.so.12.4", source, *flags)
    project.write("m.cu", EMPTY)
    volta = Tool("nvrtc", "sm_70", "rtc")
    build(project, volta, ["k"], {"link": "lto"}, env={"KBAKE_NVJITLINK": f"{old}:{real}"})
    compiler = project.resolve("m", "sm_70")["compiler"]
    assert re.fullmatch(r"nvrtc (12\.\d+)\S*, nvjitlink \1\S*", compiler, re.IGNORECASE)
    words = ("build", "kbake.json", "-o", "b.kba", "--key", "key.key", "--nvjitlink", old)
    assert "or a later 12.x, which the compiler's code needs" in project.run(*words, status=1).stderr


def test_hiprtc_is_asked_for_its_release_whatever_its_file_is_called(project):
    need("gfx942")
    real = find("libhiprtc.so.6")
    flags = ("-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}")
    wheel = shared_library(project, "wheel/libhiprtc.so.7", "int unused;", *flags)
    project.write("m.cu", EMPTY)
    build(project, HIPRTC, ["k"], env={"KBAKE_HIPRTC": str(wheel)})
    assert project.resolve("m", "gfx90a")["compiler"].startswith("hiprtc 6.3.")


def test_a_runtime_that_cannot_be_opened_gives_the_linkers_reason(project):
    source = "void absent_call(void); void hipInit(void) { absent_call(); }"
    library = shared_library(project, "lib/libamdhip64.so.7", source)
    for name in ("libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"):
        library.with_name(name).symlink_to(library)
    drivers = project.json("doctor", status=None, env={"LD_LIBRARY_PATH": str(library.parent)})["drivers"]
    (problem,) = [each["problem"] for each in drivers if each["vendor"] == "hip"]
    assert "cannot be used" in problem and "absent_call" in problem


def test_selection_and_cover_go_by_the_code_object_version(project):
    need("gfx942")
    project.write("m.cu", EMPTY)
    env = {"KBAKE_HIPRTC": str(find("libhiprtc.so.6"))}
    build(project, HIPRTC, ["k"], {"code_object_version": 6, "fallback": []}, env=env)
    assert code(project, HIPRTC).elf["e_ident"]["EI_ABIVERSION"] == 4
    assert project.json("list", "a.kba")["variants"][0]["code_object_version"] == 6
    assert project.resolve("m", "gfx90a", "--driver", "6.3")["code_object_version"] == 6
    cover = ("cover", "a.kba", "--trust", "key.pub", "--arch", "gfx90a")
    assert project.json(*cover)["least_drivers"] == {"hip": "6.3"}
    (gap,) = project.json(*cover, "--driver", "6.2", status=1)["missing"]
    assert "its code object version, 6, needs HIP 6.3 or later, not 6.2" in gap["reason"]


def test_the_link_keeps_the_version_that_is_asked_for(project):
    project.write("m.cu", EMPTY)
    build(project, HIPCC, ["k"], {"code_object_version": 4, "link": "rdc"}, env={"KBAKE_KEEP_TEMP": "kept"})
    kept = [path.read_bytes() for path in project.dir.glob("kept/link*/**/*") if path.is_file()]
    assert any(b"-amdhsa-code-object-version=4" in text for text in kept)


def test_a_compiler_too_old_for_the_version_is_passed_over(project):
    need("gfx942")
    project.write("m.cu", EMPTY)
    build(project, HIPRTC, ["k"], {"code_object_version": 5})
    assert code(project, HIPRTC).elf["e_ident"]["EI_ABIVERSION"] == 3
    words = ("build", "kbake.json", "-o", "b.kba", "--hiprtc", find("libamdhip64.so.5"))
    assert re.search("with code object version 5, no .* 5.3 or later", project.run(*words, status=1).stderr)


def test_doctor_claims_no_target_that_is_dropped_or_unknown(project):
    need("gfx942")
    result = project.run("doctor", "--arch", "gfx940;3.5;sm_91;80", status=1)
    assert "no compiler reaches sm_35, sm_91\n" in result.stderr
    assert "11.8 was the last for it" in result.stdout and "tables lack it" in result.stdout


def test_a_target_that_no_module_is_for_is_a_warning(project):
    project.write("m.cu", EMPTY)
    project.write("kbake.json", manifest_for(NVRTC, ["k"], {"archs": ["cuda"]}, archs="80;gfx90a"))
    (warning,) = project.json("plan", "kbake.json")["warnings"]
    assert "nothing is built for gfx90a" in warning


def test_a_version_that_does_not_exist_is_an_error(project):
    project.write("m.cu", EMPTY)
    assert "expected a number such as 4, 5 or 6" in build_error(
        project, HIPRTC, ["k"], {"code_object_version": "v5"}
    )


def test_cudas_texture_objects_build_for_hip(project):
    source = """#include <cuda_runtime.h>
    extern "C" __global__ void k(cudaTextureObject_t t, float *x) { *x = tex1Dfetch<float>(t, threadIdx.x); }
    void host(cudaTextureObject_t *t, cudaResourceDesc *r) {
        cudaTextureDesc d = {};
        d.filterMode = cudaFilterModePoint, r->resType = cudaResourceTypeLinear;
        cudaCreateTextureObject(t, r, &d, nullptr);
    }"""
    project.write("m.cu", source)
    build(project, HIPCC, None, archs=["gfx906"])
    assert [k["name"] for k in project.resolve("m", "gfx906")["kernels"]] == ["k"]
