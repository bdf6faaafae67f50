"""Every kind of launch, on the real driver. The kernels need sm_90 or later."""

import ctypes as c
import struct

import launch_kinds
import pytest
from binding import Archive, KbakeError, isolated
from support import Project

ONE = (1, 1, 1)


@pytest.fixture(scope="module", params=["toolchain", "rtc"])
def kinds(request, tmp_path_factory, gpu_target):
    return launch_kinds.build(Project(tmp_path_factory.mktemp("kinds")), gpu_target, compiler=request.param)


def zeros(size=40):
    driver, pointer = c.CDLL("libcuda.so.1"), c.c_void_p()
    assert driver.cuMemAlloc_v2(c.byref(pointer), c.c_size_t(size)) == 0
    assert driver.cuMemsetD8_v2(pointer, 0, c.c_size_t(size)) == 0
    return pointer


def seen(launch, *arguments, **options):
    """The grid, block and cluster that the kernel saw, and its sum."""
    pointer, data = zeros(), c.create_string_buffer(40)
    launch(pointer, *arguments, **options)
    assert c.CDLL("libcuda.so.1").cuMemcpyDtoH_v2(data, pointer, c.c_size_t(40)) == 0
    values = struct.unpack("10I", data.raw)
    return values[0:3], values[3:6], values[6:9], values[9]


@isolated
def test_kernels_with_shapes_of_their_own_launch_with_the_defaults(kinds):
    module = Archive(kinds).load("m")
    count = module.kernel("plain").grid
    assert {
        name: seen(module.kernel(name).launch)[:3] for name in ("shaped", "clustered", "both", "any_cluster")
    } == {
        "shaped": ((count, 1, 1), (16, 4, 2), ONE),
        "clustered": ((count // 8 * 4, 2, 1), (256, 1, 1), (4, 2, 1)),
        "both": ((count // 2 * 2, 1, 1), (32, 2, 1), (2, 1, 1)),
        "any_cluster": ((count, 1, 1), (256, 1, 1), ONE),
    }


@isolated
def test_a_launch_can_choose_its_cluster(kinds):
    module = Archive(kinds).load("m")
    for name, cluster in [("plain", (2, 2, 1)), ("any_cluster", (8, 1, 1)), ("plain", (16, 1, 1))]:
        assert seen(module.kernel(name).launch_with, cluster=cluster)[2] == cluster


@isolated
def test_dynamic_shared_memory_reaches_the_devices_limit(kinds):
    kernel = Archive(kinds).load("m").kernel("roomy")
    with pytest.raises(KbakeError, match="the device has room for") as error:
        seen(kernel.launch, c.c_uint(1), shared=1 << 20)
    most = int(str(error.value).split("room for ")[1].split()[0])
    for size in (1024, 46 << 10, 64 << 10, most, 1024):
        assert seen(kernel.launch, c.c_uint(size // 4), shared=size)[3] == 42


@isolated
def test_a_cooperative_grid_is_one_that_fits_and_synchronises(kinds):
    kernel = Archive(kinds).load("m").kernel("together")
    for options in ({}, {"shared_bytes": 60 << 10}, {"cluster": (4,)}):
        grid, _, _, total = seen(kernel.launch_with, zeros(), cooperative=1, **options)
        assert total == grid[0] > 64
        assert (grid[0] == kernel.grid) == (not options) or "cluster" in options
    with pytest.raises(KbakeError, match="COOPERATIVE_LAUNCH_TOO_LARGE"):
        seen(kernel.launch_with, zeros(), cooperative=1, grid=(100_000,))


@isolated
def test_a_kernel_with_a_cap_on_its_registers_runs(project, gpu_target):
    project.write("m.cu", 'extern "C" __global__ void __maxnreg__(32) k(unsigned *out) { out[9] = 42; }')
    project.build({"name": "cap", "archs": [gpu_target], "modules": [{"name": "m", "sources": ["m.cu"]}]})
    assert seen(Archive(project).load("m").kernel("k").launch)[3] == 42
