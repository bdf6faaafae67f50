"""The C interface, on the real HIP runtime."""

import ctypes as c
import json
import math
import struct

import pytest
from binding import Archive, KbakeError, isolated
from hip_runtimes import runtime_of
from support import BUILD

TABLES = """#include <kbake/kernel.h>
namespace geometry { static __constant__ int radii[2]; }
__device__ int counter = 5;
extern "C" __global__ void KBAKE_BOUNDS(k) k(int *out) {
    if (threadIdx.x + blockIdx.x == 0) {
        out[0] = geometry::radii[1] * KBAKE_CONST(factor) + counter++;
        out[1] = blockDim.x, out[2] = gridDim.x;
    }
}
"""


def manifest(module=None, **fields):
    return {
        "name": "test",
        "archs": ["gfx90a"],
        "profiles": {"default": {"factor": 3}},
        "modules": [{"name": "m", "sources": ["m.cu"], "compiler": "rtc", **(module or {})}],
        **fields,
    }


def start(project, runtime, source, module=None, **fields):
    project.write("m.cu", source)
    project.build(manifest(module, **fields), "--hiprtc", runtime.compiler)
    return runtime.start()


def read(hip, pointer, layout):
    data = c.create_string_buffer(struct.calcsize(layout))
    assert hip.hipDeviceSynchronize() == 0
    assert hip.hipMemcpyDtoH(data, pointer, c.c_size_t(len(data))) == 0
    return struct.unpack(layout, data.raw)


def result_of(hip, kernel, layout, *values, **launch):
    pointer, size = c.c_void_p(), c.c_size_t(struct.calcsize(layout))
    assert hip.hipMalloc(c.byref(pointer), size) == 0
    assert (
        hip.hipMemcpyHtoD(pointer, struct.pack(layout, *values) if values else bytes(size.value), size) == 0
    )
    kernel.launch_with(pointer, **launch)
    return read(hip, pointer, layout)


@isolated
def test_a_hit_launches_with_its_bounds_and_runs_no_compiler(project, runtime):
    bounds = {"default": {"k": [128, 2]}, "forced": {"k": [64, 2, 5]}}
    hip = start(project, runtime, TABLES, bounds=bounds)
    archive = Archive(project, prefix="false")
    kernel = archive.load("m").kernel("k")
    assert (kernel.origin, kernel.report[0].target, kernel.report[0].steps) == ("archive", b"gfx90a", b"")
    assert kernel.report[0].code_object_version == {"5.2": 4, "6.3": 5}[runtime.release]
    assert kernel.registers > 0
    assert result_of(hip, kernel, "3i") == (5, 128, 8)
    forced = archive.load("m", bounds="forced")
    assert result_of(hip, forced.kernel("k"), "3i") == (5, 64, 5)
    forced.unload()
    assert result_of(hip, kernel, "3i", grid=(2,), block=(32,)) == (6, 32, 2)


@pytest.mark.parametrize(("generic", "origin"), [(1, "archive"), (0, "source")])
@isolated
def test_variables_go_by_readable_name_and_constants_arrive(project, runtime, generic, origin):
    hip = start(project, runtime, TABLES, {"generic": True})
    module = Archive(project).load("m", generic=generic, constants="factor=-8")
    module.set("geometry::radii", struct.pack("2i", 1, 100))
    assert module.kernel("k").origin == origin
    assert result_of(hip, module.kernel("k"), "3i")[0] == -795
    assert read(hip, module.variable("counter")[0], "i") == (6,)
    with pytest.raises(KbakeError, match="has 4 bytes"):
        module.set("counter", b"12345678")


@isolated
def test_a_managed_variable_is_one_variable_that_host_and_kernel_share(project, runtime):
    source = """__managed__ int counts[5] = {1, 2, 3, 4, 5};
    extern "C" __global__ void k(int *out) { *out = counts[4], counts[0] = 77; }"""
    hip = start(project, runtime, source, {"compiler": "auto", "code_object_version": 4})
    assert [each["name"] for each in project.json("list", "a.kba")["variants"][0]["variables"]] == ["counts"]
    module = Archive(project).load("m")
    address, size = module.variable("counts")
    assert size == 20
    assert result_of(hip, module.kernel("k"), "i", grid=(1,), block=(1,)) == (5,)
    assert read(hip, address, "5i") == (77, 2, 3, 4, 5)


@isolated
def test_fast_mode_keeps_infinities_and_nans(project, runtime):
    source = """#include <kbake/kernel.h>
    extern "C" __global__ void k(float *x) { x[0] = KBAKE_CONST(limit) * x[1], x[2] = isnan(x[2]); }"""
    profiles = {"default": {"limit": {"type": "float", "value": "inf"}}}
    hip = start(project, runtime, source, modes=["fast"], profiles=profiles)
    kernel = Archive(project).load("m").kernel("k")
    assert result_of(hip, kernel, "3f", 0, -2, math.nan, grid=(1,), block=(1,)) == (-math.inf, -2, 1)


@isolated
def test_launches_that_hip_cannot_make_are_refused_with_the_cause(project, runtime):
    start(project, runtime, TABLES)
    kernel = Archive(project).load("m").kernel("k")
    with pytest.raises(KbakeError, match="more than the 4294967295 threads of a grid"):
        kernel.launch_with(grid=(2**24,), block=(256,))
    with pytest.raises(KbakeError, match="HIP has no clusters"):
        kernel.launch_with(grid=(2,), cluster=(2,))


@isolated
def test_an_image_too_new_for_the_runtime_is_passed_over(project):
    project.write("m.cu", TABLES)
    project.build(manifest(), "--hiprtc", runtime_of(6).compiler)
    hip = runtime_of(5).start()
    kernel = Archive(project, ignore_environment=1).load("m").kernel("k")
    assert b"its code object version, 5, needs HIP 5.3 or later, not 5.2" in kernel.report[0].steps
    assert (kernel.origin, result_of(hip, kernel, "3i")[0]) == ("source", 5)


@isolated
def test_a_new_compiler_can_build_for_an_old_runtime(project):
    project.write("m.cu", TABLES)
    project.build(manifest({"code_object_version": 4}), "--hiprtc", runtime_of(6).compiler)
    hip = runtime_of(5).start()
    kernel = Archive(project).load("m").kernel("k")
    assert (kernel.origin, result_of(hip, kernel, "3i")[0]) == ("archive", 5)


@isolated
def test_a_rejected_image_leads_to_the_next_and_leaves_no_error_behind(project, runtime):
    hip = start(project, runtime, TABLES, archs=["gfx90a:xnack+", "gfx90a"])
    kernel = Archive(project).load("m", target="gfx90a:xnack+").kernel("k")
    assert hip.hipPeekAtLastError() == 0
    assert b"gfx90a:xnack+: the HIP runtime could not load it" in kernel.report[0].steps
    assert (kernel.report[0].target, result_of(hip, kernel, "3i")[0]) == (b"gfx90a", 5)


def test_doctor_and_native_see_the_device(project, runtime):
    env = runtime.env("gfx908")
    (driver,) = [each for each in project.json("doctor", env=env)["drivers"] if each["vendor"] == "hip"]
    assert (driver["release"], driver["gpus"][0]["arch"].split(":")[0]) == (runtime.release, "gfx908")
    project.write("m.cu", TABLES)
    project.build(manifest(archs="native"), env=env)
    assert [each["arch"] for each in project.json("list", "a.kba")["variants"]] == ["gfx908"]


def test_launches_are_timed(project, runtime):
    project.write("m.cu", 'extern "C" __global__ void m(int *) {}')
    project.build(manifest(), "--hiprtc", runtime.compiler)
    env = {**runtime.env(), "KBAKE_TIMING_FILE": "times"}
    project.run("load", "m", "launch", 3, program=BUILD / "tests/tune/timed_app", env=env)
    lines = [json.loads(line) for line in (project.dir / "times").read_text().splitlines()]
    assert [(each["name"], each["count"]) for each in lines if each["kind"] == "kernel"] == [("m", 3)]


def test_an_unknown_instruction_stops_the_program(project, runtime):
    project.write("m.cu", 'extern "C" __global__ void m(int *) { asm volatile("v_sad_u8 v0, v0, v0, v0"); }')
    project.build(manifest(), "--hiprtc", runtime.compiler)
    env = {**runtime.env(), "KBAKE_TIMING_FILE": "times"}
    result = project.run("load", "m", "launch", 1, program=BUILD / "tests/tune/timed_app", env=env, status=-6)
    assert "unknown instruction:\tv_sad_u8" in result.stderr
