"""The C interface, against the fake driver."""

import concurrent.futures
import ctypes as c
import os
import signal
import struct
import time

import pytest
from binding import Archive, KbakeError, check, isolated, library, loaded_libraries
from fake_gpu import Gpu
from installed import need
from support import SCALE, Project, scale_manifest

TABLES = """#include <kbake/kernel.h>
namespace geometry { static __constant__ float radii[4]; }
__device__ int counter;
extern "C" __global__ void left(float *x) {
    x[counter++] = geometry::radii[threadIdx.x] * KBAKE_CONST(factor);
}
extern "C" __global__ void right(float *x) {
    x[0] = geometry::radii[threadIdx.x] + KBAKE_CONST(field)[threadIdx.x];
}
"""


def build(folder, archs):
    need(*archs)
    project = Project(folder)
    project.write("scale.cu", SCALE)
    project.write("tables.cu", TABLES)
    manifest = scale_manifest(
        archs=archs,
        generation=5,
        bounds={"default": {"scale": [128, 2]}, "forced": {"scale": [128, 2, 77]}},
        profiles={"default": {"factor": 3, "field": {"type": "float", "value": [0.5, 1.5]}}},
    )
    manifest["modules"][0]["fallback"] = ["source", "ptx"]
    tables = {"sources": ["tables.cu"], "kernels": ["left", "right"]}
    manifest["modules"] += [
        {"name": "tables", "generic": True, **tables},
        {"name": "split", "split": True, **tables},
    ]
    project.build(manifest)
    return project


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    return build(tmp_path_factory.mktemp("cuda"), ["sm_80", "sm_86", "sm_90"])


@pytest.fixture(scope="module")
def hip(tmp_path_factory):
    return build(tmp_path_factory.mktemp("hip"), ["gfx90a", "gfx1030"])


BOTH = pytest.mark.parametrize(
    ("vendor", "devices", "targets"),
    [
        ("cuda", "sm_90,sm_89", [b"sm_90", b"sm_86"]),
        ("hip", "gfx90a:sramecc+:xnack-,gfx1030", [b"gfx90a", b"gfx1030"]),
    ],
)


@pytest.fixture
def of_vendor(request, vendor):
    return request.getfixturevalue(vendor)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@isolated
def test_a_hit_gives_a_kernel_with_its_bounds_and_runs_no_compiler(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path, "sm_90", {"prefix": "false"})
    module = gpu.load("scale")
    kernel = module.kernel("scale")
    assert (kernel.origin, kernel.report[0].target, kernel.report[0].steps) == ("archive", b"sm_90", b"")
    assert (kernel.block, kernel.min_blocks, kernel.grid) == (128, 2, 200)
    assert kernel.registers > 0
    assert kernel.report[0].seconds > 0
    assert not kernel.report[0].image
    kernel.launch(c.c_void_p(), shared=16)
    gpu.load("scale", bounds="forced").kernel("scale").launch(c.c_void_p())
    assert gpu.trace("launch") == [
        "launch scale grid 200 1 1 block 128 1 1 shared 16",
        "launch scale grid 77 1 1 block 128 1 1 shared 0",
    ]
    module.unload()
    assert gpu.trace("unload") == ["unload device 0 image intact"]
    assert "rtc" not in loaded_libraries()


@BOTH
@isolated
def test_each_device_has_its_own_image_and_handles(of_vendor, tmp_path, devices, targets):
    gpu = Gpu(of_vendor, tmp_path, devices)
    gpu.archive.prefetch("scale")
    modules = {}
    for device in (1, 0):
        gpu.switch_to(device)
        modules[device] = gpu.load("scale")
    assert [modules[device].kernel("scale").report[0].target for device in (0, 1)] == targets
    with pytest.raises(KbakeError, match="INVALID_CONTEXT"):
        modules[1].kernel("scale").launch(c.c_void_p())
    modules[1].unload()
    assert gpu.trace("unload") == ["unload device 1 image intact"]
    modules[0].kernel("scale").launch(c.c_void_p())


@isolated
def test_variables_go_by_readable_name_and_the_generic_variant_gets_its_constants(cuda, tmp_path):
    module = Gpu(cuda, tmp_path).load("tables", generic=1, constants="factor=-8")
    assert (module.kernel("left").origin, module.kernel("left").report[0].target) == ("archive", b"sm_90")
    assert c.string_at(*module.variable("kbake_constant_factor")) == struct.pack("i", -8)
    assert c.string_at(*module.variable("kbake_constant_field")) == struct.pack("2f", 0.5, 1.5)
    module.set("geometry::radii", b"0123456789abcdef")
    assert c.string_at(*module.variable("radii")) == b"0123456789abcdef"
    with pytest.raises(KbakeError, match="has 4 bytes"):
        module.set("counter", b"12345678")
    with pytest.raises(KbakeError, match="did you mean 'counter'"):
        module.variable("conter")


@isolated
def test_a_split_module_loads_each_kernel_when_asked_and_into_its_own_context(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path, "sm_90,sm_90")
    module = gpu.load("split", device=1)
    assert gpu.trace("load") == []
    gpu.switch_to(0)
    module.kernel("right")
    assert gpu.trace("load") == ["load elf device 1"]
    module.set("radii", b"ab")
    assert [c.string_at(module.variable("radii", kernel)[0], 2) for kernel in ("left", "right")] == [
        b"ab",
        b"ab",
    ]
    with pytest.raises(KbakeError, match="2 copies"):
        module.variable("radii")


@pytest.mark.parametrize("prefetched", [False, True])
@pytest.mark.parametrize(
    ("reject", "origin", "target"),
    [(2, "source", b"sm_86"), ("elf", "ptx", b"sm_80"), (1, "archive", b"sm_80")],
)
@isolated
def test_an_image_that_the_driver_rejects_leads_to_the_next_step(
    cuda, tmp_path, reject, origin, target, prefetched
):
    gpu = Gpu(cuda, tmp_path, "sm_86", reject=reject if reject == "elf" else reject + prefetched)
    if prefetched:
        gpu.archive.prefetch("scale")
        wait_until(lambda: gpu.archive.ready("scale"))
    kernel = gpu.load("scale").kernel("scale")
    assert (kernel.origin, kernel.report[0].target) == (origin, target)
    assert (
        b"archive: sm_86: the CUDA driver could not load it: ERROR_NO_BINARY_FOR_GPU"
        in kernel.report[0].steps
    )


@isolated
def test_ptx_that_is_newer_than_the_driver_names_both_versions(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path, "sm_120", {"nvrtc": "none"}, reject="ptx", version=12040)
    with pytest.raises(KbakeError, match=r"nvrtc \d+\.\d+.* as PTX \d\.\d; the driver is of release 12\.4"):
        gpu.load("scale")


@isolated
def test_a_compiler_newer_than_the_driver_is_passed_over(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path, "sm_75", version=11080)
    with pytest.raises(KbakeError, match="release 11 or earlier, which the driver needs"):
        gpu.load("tables")


@isolated
def test_a_launch_over_the_bound_is_refused(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path)
    kernel, dims = gpu.load("scale").kernel("scale"), c.c_uint * 3
    check(library().kbake_launch_3d(c.byref(kernel), dims(2, 3, 4), dims(8, 4, 4), 0, None, None))
    with pytest.raises(KbakeError, match="bounded to 128 threads"):
        check(library().kbake_launch_3d(c.byref(kernel), dims(1, 1, 1), dims(8, 4, 5), 0, None, None))
    assert gpu.trace("launch") == ["launch scale grid 2 3 4 block 8 4 4 shared 0"]


@isolated
def test_opening_prefetching_for_a_target_and_compiling_never_start_the_driver(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path)
    gpu.archive.prefetch(None, target="sm_75")
    assert gpu.archive.resolve("scale", target="sm_75").kernel("scale").origin == "source"
    gpu.archive.close()
    assert gpu.trace("init") == []


@isolated
def test_the_generic_variant_serves_while_the_specialised_one_compiles(cuda, tmp_path):
    gate = tmp_path / "gate"
    wait = f"sh -c 'until [ -e {gate} ]; do sleep 0.02; done; exec \"$@\"' sh"
    gpu = Gpu(cuda, tmp_path, options={"prefix": wait})
    gpu.archive.prefetch("tables", constants="factor=4")
    assert gpu.load("tables", constants="factor=4", generic=1).kernel("left").origin == "archive"
    assert not gpu.archive.ready("tables", constants="factor=4")
    gate.touch()
    wait_until(lambda: gpu.archive.ready("tables", constants="factor=4"))
    assert not gpu.archive.ready("tables", constants="factor=5")
    assert gpu.load("tables", constants="factor=4").kernel("left").origin == "source"


@isolated
def test_misses_compile_in_parallel_and_closing_cancels_them(cuda, tmp_path):
    hang = f"sh -c 'touch {tmp_path}/worker$$; sleep 600' sh"
    gpu = Gpu(cuda, tmp_path, "sm_75", {"prefix": hang, "jobs": 4})
    gpu.archive.prefetch(None)
    wait_until(lambda: len(list(tmp_path.glob("worker*"))) == 4)
    gpu.archive.close()
    assert not [path for path in tmp_path.glob("worker*") if os.path.exists(f"/proc/{path.name[6:]}")]


@isolated
def test_a_failed_prefetch_is_reported_by_the_load(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path, "sm_75", {"no_compile": 1})
    gpu.archive.prefetch("tables")
    wait_until(lambda: gpu.archive.ready("tables"))
    with pytest.raises(KbakeError, match="NO_VARIANT(.|\n)*forbidden"):
        gpu.load("tables")


@isolated
def test_threads_load_at_once(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path, "sm_90,sm_80")

    def work(index):
        gpu.switch_to(index % 2)
        module = gpu.load("scale")
        module.kernel("scale").launch(c.c_void_p())
        target = module.kernel("scale").report[0].target
        module.unload()
        return target

    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, range(200))) == [b"sm_90", b"sm_80"] * 100


@isolated
def test_variables_override_options_unless_the_application_forbids_it(cuda, tmp_path):
    os.environ.update(
        KBAKE_TARGET="sm_80", KBAKE_BOUNDS="forced", KBAKE_VERBOSE="1", KBAKE_LOG_FILE=str(tmp_path / "log")
    )
    gpu = Gpu(cuda, tmp_path)
    kernel = gpu.load("scale", bounds="default").kernel("scale")
    assert (kernel.report[0].target, kernel.grid) == (b"sm_80", 77)
    assert "archive image for sm_80" in (tmp_path / "log").read_text()
    assert Archive(cuda, ignore_environment=1).load("scale").kernel("scale").report[0].target == b"sm_90"
    os.environ["KBAKE_GENERIC"] = "maybe"
    with pytest.raises(KbakeError, match="KBAKE_GENERIC is 'maybe'"):
        gpu.load("scale")


@isolated
def test_each_refusal_has_its_own_status(cuda):
    good = (cuda.dir / "a.kba").read_bytes()
    signatures, generation = 1536, 512 + 16
    cuda.run("keygen", "-o", "other")
    cases = {
        "UNSIGNED": {"data": good[:signatures] + bytes(1024) + good[signatures + 1024 :]},
        "UNTRUSTED": {"trusted_key_file": "other.pub"},
        "ALTERED": {"data": good[:generation] + b"\x09" + good[generation + 1 :]},
        "FORMAT": {"path": "scale.cu"},
        "IO": {"path": "absent.kba"},
        "POLICY: .* generation 5": {"min_generation": 6},
        "POLICY: .* not 'other'": {"name": "other"},
        "ARGUMENT: no trusted key": {"trusted_key_file": None},
        "ARGUMENT: the options' size": {"size": 8},
        "VERSION": {"later_fields": (c.c_uint8 * 256)(*[0] * 255, 1)},
    }
    for status, options in cases.items():
        with pytest.raises(KbakeError, match=f"KBAKE_ERROR_{status}"):
            Archive(cuda, **options)
    keys = (cuda.dir / "other.pub").read_text() + (cuda.dir / "key.pub").read_text()
    archive = Archive(
        cuda, data=good, size=0, trusted_key_file=None, trusted_keys=keys, name="test", min_generation=5
    )
    assert archive.resolve("scale", target="sm_80").kernel("scale").origin == "archive"


@isolated
def test_a_driver_with_no_device_is_an_error_that_says_so(cuda, tmp_path):
    with pytest.raises(KbakeError, match="KBAKE_ERROR_DRIVER: no GPU"):
        Gpu(cuda, tmp_path, "").load("scale", target="sm_90")


@pytest.mark.parametrize(("vendor", "device"), [("cuda", "sm_90"), ("hip", "gfx90a")])
@pytest.mark.parametrize("error", [2, 700, 999], ids=["out of memory", "illegal address", "unknown"])
@isolated
def test_an_error_that_is_not_the_images_fails_the_load_and_spoils_nothing(
    of_vendor, tmp_path, device, error
):
    misses = tmp_path / "misses"
    of_vendor.resolve("scale", device, "--set", "factor=5", "--cache-dir", tmp_path / "cache")
    gpu = Gpu(of_vendor, tmp_path, device, {"miss_log": misses}, reject=2, error=error)
    for options in ({}, {"constants": "factor=5"}):
        with pytest.raises(KbakeError, match="KBAKE_ERROR_DRIVER: .* could not load it"):
            gpu.load("scale", **options)
    assert not misses.exists()
    assert gpu.load("scale").kernel("scale").origin == "archive"
    assert gpu.load("scale", constants="factor=5").kernel("scale").origin == "cache"


@isolated
def test_the_log_callback_may_ask_for_the_kernel_that_it_hears_of(cuda, tmp_path):
    signal.alarm(60)
    gpu = Gpu(cuda, tmp_path, options={"verbose": 1})
    module, heard = gpu.load("split"), []
    gpu.archive.on_message = lambda _text: heard.append(module.kernel("left").name)
    assert module.kernel("left").name == b"left"
    assert heard == [b"left"]


@isolated
def test_an_error_that_kbake_has_handled_is_not_left_for_the_application(hip, tmp_path):
    gpu = Gpu(hip, tmp_path, "gfx90a", reject=1)
    assert gpu.load("scale").kernel("scale").origin == "source"
    assert gpu.driver.hipGetLastError() == 0


@isolated
def test_a_device_with_an_unknown_name_works_once_a_target_is_named(hip, tmp_path):
    gpu = Gpu(hip, tmp_path, "gfx1250-strict")
    with pytest.raises(KbakeError, match="the device is a gfx1250-strict, .* KBAKE_TARGET"):
        gpu.load("scale")
    os.environ["KBAKE_TARGET"] = "gfx1030"
    gpu.load("scale").kernel("scale").launch(c.c_void_p())
    assert gpu.trace("launch") == ["launch scale grid 200 1 1 block 128 1 1 shared 0"]


@isolated
def test_the_advice_for_an_old_driver_names_releases_that_it_can_use(cuda, tmp_path):
    gpu = Gpu(cuda, tmp_path, "sm_75", {"nvrtc": "none", "nvcc": "none"}, version=12040)
    with pytest.raises(KbakeError, match="release 12.0 to 12.x") as error:
        gpu.load("tables")
    assert "or later" not in str(error.value)
