"""Which code a GPU gets, with the host code's own list of targets in mind."""

import re

import pytest
from gpus import EVERYTHING, OTHER, Program, only

THRUST = """#include "gpu.cuh"
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

int main() {
    thrust::device_vector<int> keys(100000);
    thrust::sequence(keys.rbegin(), keys.rend(), -50000);
    thrust::sort(keys.begin(), keys.end());
    printf("%d %d ", (int)keys[1], thrust::reduce(keys.begin(), keys.end()));
    return report(cudaGetLastError(), allocate(), 0);
}
"""
CUB = """#include "gpu.cuh"
#include <cub/util_device.cuh>

int main() {
    int *out = allocate();
    cub::detail::EmptyKernel<void><<<1, 1>>>();
    return report(cudaGetLastError(), out, 1);
}
"""
# The kernel is named after the list of targets, as CUB's are.
ARCH_LIST = """#include "gpu.cuh"
template <int... N> struct list {};
template <int N> __device__ int made_for = N;
template <class List> __global__ void named(int *out) {
#ifdef __CUDA_ARCH__
    *out = made_for<__CUDA_ARCH__>;
#endif
}
int main() {
    int *out = allocate();
    named<list<__CUDA_ARCH_LIST__>><<<1, 1>>>(out);
    return report(cudaGetLastError(), out, 1);
}
"""
NESTED = """#include "gpu.cuh"
__global__ void child(int *out) { *out = 3; }
__global__ void parent(int *out) { child<<<1, 1>>>(out); }
int main() {
    int *out = allocate();
    parent<<<1, 1>>>(out);
    return report(cudaGetLastError(), out, 1);
}
"""


@pytest.fixture(scope="module")
def for_sm_80(tmp_path_factory, gpu):
    if gpu.arch.startswith("sm_8"):
        pytest.skip("it needs a GPU that cannot run code for sm_80")
    program = Program(tmp_path_factory.mktemp("sm_80"), gpu)
    program.compile("app.cu", "other.cu", "-o", "app", archs=["sm_80"])
    return program


@only("fake", "nvidia")
@pytest.mark.parametrize("step", ["source", "lto", "ptx"])
def test_a_program_for_sm_80_alone_runs_on_a_later_gpu_through_each_fallback(for_sm_80, step):
    program = for_sm_80
    program.bake("--cache-dir", "cache", defaults={"fallback": [step]})
    log = program.gives([EVERYTHING, OTHER], KBAKE_VERBOSE="1")
    assert log.count(f": {step} image for") == 2
    if program.gpu.kind == "fake":
        assert set(program.traced("image")) == {"compute_80" if step == "ptx" else "sm_90"}


@only("soft")
def test_a_hip_program_runs_on_a_gpu_that_it_was_not_built_for(program):
    program.wrap("hipcc", "-O2", "main.cpp", "other.cu", "-o", "app", env={"HCC_AMDGPU_TARGET": "gfx906"})
    program.bake()
    assert "archive image for gfx906" in program.gives([OTHER], KBAKE_VERBOSE="1", SOFT_GPU="gfx906")
    assert "source image for gfx90a" in program.gives([OTHER], KBAKE_VERBOSE="1")
    assert "cache image for gfx90a" in program.gives([OTHER], KBAKE_VERBOSE="1")


@only("nvidia")
def test_thrust_sorts_and_reduces(program):
    program.write("sort.cu", THRUST)
    program.compile("sort.cu", "-o", "app", archs=["sm_75", "sm_80"])
    program.bake(archs=[program.gpu.arch])
    program.gives(["-49999 -50000"], KBAKE_NO_COMPILE="1")


@only("fake")
def test_cubs_kernels_have_the_names_that_the_host_code_registers(program):
    program.write("empty.cu", CUB)
    program.compile("empty.cu", "-o", "app", archs=["sm_75", "sm_80"])
    program.bake(archs=["sm_90"])
    program.gives(["0"], KBAKE_NO_COMPILE="1")
    assert "_SM_750_800" in program.traced("launch")[0]


@only("fake")
def test_a_gpu_gets_the_program_that_the_host_code_expects_there(program):
    program.write("list.cu", ARCH_LIST)
    program.compile("list.cu", "-o", "app", archs=["sm_80", "sm_86"])
    program.bake(archs=["sm_80", "sm_90"])

    def arch_in(target):
        image = program.image("list", target, archive="app.kba")
        return sorted(set(map(int, re.findall(rb"made_forILi(\d+)E", image))))

    assert [arch_in(target) for target in ("sm_80", "sm_90", "sm_89")] == [[800], [860], [860]]
    assert "image for sm_89" in program.gives(["860"], FAKE_GPU_DEVICES="sm_89", KBAKE_VERBOSE="1")
    assert program.traced("launch") == ["_Z5namedI4listIJLi800ELi860EEEEvPi"]
    refusal = program.fails(FAKE_GPU_DEVICES="sm_86", KBAKE_NO_COMPILE="1")
    assert "only the program for sm_86 suits its host code" in refusal
    assert "host code of list.cu was compiled for no target" in program.fails(FAKE_GPU_DEVICES="sm_75")


@only("fake")
def test_different_gpus_in_one_process_each_get_their_image(program):
    program.compile("app.cu", "other.cu", "-o", "app", archs=["sm_80", "sm_90"])
    program.bake()
    program.gives(["1"] * 4, "devices", FAKE_GPU_DEVICES="sm_90,sm_86")
    assert program.traced("image") == ["sm_90", "sm_80"]


@only("fake", "nvidia")
def test_a_kernel_launches_another(program):
    program.write("nested.cu", NESTED)
    program.compile("-rdc=true", "nested.cu", "-o", "app")
    program.bake()
    program.gives(["3"])


@only("fake")
def test_a_command_with_no_options_has_the_compilers_target_and_the_real_static_runtime(program):
    program.wrap("nvcc", "main.cpp", "other.cu", "-o", "app")
    program.bake()
    default = re.search(
        r"-arch compute_(\d+)", program.run("--dryrun", "-c", "other.cu", program="nvcc").stderr
    )
    assert [each["arch"] for each in program.json("list", "app.kba")["variants"]] == [f"sm_{default[1]}"]
    result = program.start(status=1, LD_PRELOAD="", CUDA_VISIBLE_DEVICES="")
    assert result.stdout.count(" error ") == 1 and " error 0" not in result.stdout
    assert result.stderr.count("kbake: ") == 1
