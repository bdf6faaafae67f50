"""Launches from Python and C++, on the real HIP runtime. tests/gpu/ has the frameworks themselves."""

import ctypes as c
import importlib
import struct
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import pytest
from binding import isolated
from hip_runtimes import runtime_of
from installed import need
from manual import follow, page
from support import ROOT, Project

SOURCE = """typedef unsigned long Count;
enum Side { LEFT, RIGHT };
struct Pair { int a; float b; };
__constant__ int table[2];
extern "C" __global__ void all(double *__restrict__ out, float f, double d, short s, Count n, bool b,
                               Pair p, Side side) {
    out[0] = f, out[1] = d, out[2] = s, out[3] = n, out[4] = b, out[5] = p.a, out[6] = p.b, out[7] = side;
}
namespace more {
template <class T, int N> __global__ void shape(T *out, const T (*)[N]) {
    out[0] = gridDim.x + 10 * gridDim.y + 100 * blockDim.x + 1000 * blockDim.z + 10000 * table[1];
}
template __global__ void shape<double, 2>(double *, const double (*)[2]);
}
"""
GOOD = (0.5, 1e100, -7, 2**40, True, struct.pack("if", 3, 0.25), c.c_int(1))
VALUES = (0.5, 1e100, -7, 2**40, 1, 3, 0.25, 1)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project, runtime = Project(tmp_path_factory.mktemp("launches")), runtime_of(6)
    project.write("m.cu", SOURCE)
    modules = [{"name": "m", "sources": "m.cu", "compiler": "rtc"}]
    project.build({"name": "test", "archs": ["gfx90a"], "modules": modules}, "--hiprtc", runtime.compiler)
    return project


class Gpu:
    def __init__(self, kbake, project):
        self.hip = runtime_of(6).start()
        self.np = importlib.import_module("numpy")  # only now, as it would bring an older libstdc++
        self.module = kbake.open(project.dir / "a.kba", trusted_key_file=project.dir / "key.pub").load("m")
        self.out = c.c_void_p()
        assert self.hip.hipMalloc(c.byref(self.out), c.c_size_t(64)) == 0

    def read(self, count=8):
        data = (c.c_double * 8)()
        assert self.hip.hipDeviceSynchronize() == 0
        assert self.hip.hipMemcpyDtoH(data, self.out, c.c_size_t(64)) == 0
        assert self.hip.hipMemset(self.out, 0, c.c_size_t(64)) == 0
        return tuple(data)[:count]


class WithInterface:
    def __init__(self, address, stream=None):
        self.__cuda_array_interface__ = {"data": (address, False), "version": 3, "stream": stream}


class WithDlpack:
    """NumPy makes the capsule, and never reads the memory."""

    def __init__(self, address, place=(10, 0)):
        self.view, self.place = sys.modules["numpy"].frombuffer((c.c_double * 8).from_address(address)), place

    def __dlpack__(self, stream):
        self.stream = stream
        return self.view.__dlpack__()

    def __dlpack_device__(self):
        return self.place


@isolated
def test_every_kind_of_value_reaches_the_kernel(kbake, built):
    gpu = Gpu(kbake, built)
    kernel, np = gpu.module["all"], gpu.np
    assert (kernel.parameter_kinds, kernel.device) == ("pffiub?i", 0)
    record = np.array((3, 0.25), "i4,f4")[()]
    sized = (
        np.float32(0.5),
        np.float64(1e100),
        np.int16(-7),
        np.uint64(2**40),
        np.True_,
        record,
        np.int32(1),
    )
    address = gpu.out.value
    for array in (address, gpu.out, WithInterface(address), WithDlpack(address)):
        for values in (GOOD, sized):
            kernel(1, 1, [array, *values])
            assert gpu.read() == VALUES
    kernel(1, 1, (address, 2, 3, -(2**15), 2**64 - 1, 0, *GOOD[-2:]))
    assert gpu.read(5) == (2, 3, -(2**15), 2.0**64, 0)


@isolated
def test_wrong_arguments_launch_nothing(kbake, built):
    gpu = Gpu(kbake, built)
    good, np = (gpu.out.value, *GOOD), gpu.np
    wrong = [
        (0, 1.5, "argument 1 is a floating-point number; its parameter is a pointer of 8 bytes"),
        (0, np.zeros(8), "argument 1 is in host memory"),
        (0, WithDlpack(gpu.out.value, (10, 1)), "is on device 1, and the kernel was loaded on device 0"),
        (0, [1], "is a list"),
        (1, np.float64(1), "has 8 bytes"),
        (1, np.int32(1), "is an integer"),
        (1, 1e39, "out of range"),
        (1, None, "is None"),
        (2, WithInterface(gpu.out.value), "is an array"),
        (3, 2**15, "out of range"),
        (3, -(2**15) - 1, "out of range"),
        (3, 1.0, "is a floating-point number"),
        (4, -1, "out of range"),
        (4, 2**64, "out of range"),
        (5, 2, "out of range"),
        (6, b"1234", "argument 7 has 4 bytes, and its parameter 8"),
        (6, 1, "needs a size"),
    ]
    calls = [((1, 1, (*good[:at], value, *good[at + 1 :])), said) for at, value, said in wrong]
    calls += [((1, 1, good[:-1]), "it takes 8 arguments, not 7"), ((1, 1, gpu.out.value), "one tuple")]
    calls += [((grid, 1, good), "the grid is") for grid in (-1, 1.5, (), (1, 1, 1, 1), 2**32)]
    for call, said in [*calls, ((1, 0, good), "the block is")]:
        with pytest.raises(kbake.ArgumentError, match=said):
            gpu.module["all"](*call)
    gpu.module["all"]((4, 0), 1, good)
    assert gpu.read() == (0,) * 8


@isolated
def test_shapes_variables_and_threads(kbake, built):
    gpu = Gpu(kbake, built)
    gpu.module.set_variable("table", gpu.np.array([0, 5], "i4"))
    assert gpu.module.variable("table").size == 8
    with ThreadPoolExecutor() as pool:
        pool.submit(gpu.module["shape"], (2, 3), [4, 1, 2], (gpu.out, None)).result()
    assert gpu.read(1) == (52432,)


@isolated
def test_an_arrays_framework_gives_the_stream(kbake, built):
    gpu, stream, asked = Gpu(kbake, built), c.c_void_p(), []
    assert gpu.hip.hipStreamCreate(c.byref(stream)) == 0

    class Array:
        data = types.SimpleNamespace(ptr=gpu.out.value, device_id=0)

    def current_stream(device):
        asked.append(device)
        return types.SimpleNamespace(ptr=stream.value)

    cuda = types.SimpleNamespace(get_current_stream=current_stream)
    sys.modules["cupy"] = types.SimpleNamespace(ndarray=Array, cuda=cuda)
    other = WithDlpack(gpu.out.value)
    gpu.module["shape"](1, 1, (Array(), other))
    assert (asked, other.stream, gpu.read(1)) == ([0], stream.value, (1111,))
    gpu.module["shape"](1, 1, (Array(), other), stream=0)
    assert (asked, other.stream) == ([0], 0)
    Array.data.device_id = 1
    with pytest.raises(kbake.ArgumentError, match="on device 1"):
        gpu.module["shape"](1, 1, (Array(), None))


def test_the_cxx_page_prints_what_it_shows(project):
    need("gfx90a", compiler="toolchain")
    preload = " ".join(f"{name}='{value}'" for name, value in runtime_of(5).env().items())
    changes = {
        '"sm_80", "sm_90"': '"gfx90a"',
        '"scale.cu"}': '"scale.cu", "compiler": "toolchain"}',
        "cuda_runtime_api": "hip/hip_runtime_api",
        "cudaM": "hipM",
        "nvcc -std=c++17": "g++ -std=c++17 -Wall -Wextra -Werror -Wno-unused-result -D__HIP_PLATFORM_AMD__",
        "-lkbake": "-lkbake -lamdhip64",
        "./app": f"{preload} ./app",
    }
    follow(project, page("cxx.md", **changes))


def test_a_wrong_typed_launch_does_not_compile(built):
    built.run("header", "kbake.json", "-o", "app.h", "--launches", "--hiprtc", runtime_of(6).compiler)
    start = SOURCE[: SOURCE.index("__constant__")] + '#include "app.h"\n#include <vector>\n'

    def compiles(call, compiler="g++"):
        body = f"void f(kbake::Module m, double *d, float *s) {{ using namespace kbake_test; {call}; }}"
        flags = ("-std=c++17", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror", "-fsyntax-only")
        file = built.write("call.cpp", start + body.replace("{ using", "{ (void)d, (void)s; using"))
        return (
            built.run(*flags, f"-I{ROOT}/loader/include", file, program=compiler, status=None).returncode == 0
        )

    good = "launch_m_all(m, {}, d, 1, 2, 3, 4, true, {1, 2}, LEFT);"
    good += "launch_m_more_shape_double_2(m, {{2, 3}, sizeof *d}, d, nullptr)"
    assert compiles(good) and compiles(good, "clang++")
    assert not compiles(good.replace("d, 1,", "s, 1,"))
    assert not compiles(good.replace(", LEFT", ""))
    assert not compiles('m["all"]({}, std::vector<int>())')


def typed_header(project, source):
    need("sm_80")
    project.write("k.cu", source)
    module = {"name": "k", "sources": "k.cu"}
    project.write("kbake.json", {"name": "app", "archs": ["sm_80"], "modules": [module]})
    return project.run("header", "kbake.json", "-o", "app.h", "--launches").stderr


def test_a_c_kernels_parameters_may_have_their_names_in_brackets(project):
    parameters = "float (*rows)[3], float (*const op)(float x), int (**__restrict__ more)[2], int (*)[2 * 2]"
    typed_header(project, f'extern "C" __global__ void k({parameters}) {{}}')
    call = "void f(kbake::Module m, float (*a)[N], float g(float))"
    call += "{ kbake_app::launch_k(m, {}, a, g, 0, 0); }"
    file = project.write("call.cpp", '#include "app.h"\n' + call)
    flags = ("-std=c++17", "-fsyntax-only", f"-I{ROOT}/loader/include", file)
    project.run("-DN=3", *flags, program="g++")
    project.run("-DN=4", *flags, program="g++", status=1)


def test_instances_do_not_take_each_others_functions_in_silence(project):
    source = "template <class T, int N> __global__ void k(float *) {}\n"
    for arguments in ("int, 1", "int, -1", "int *, 1"):
        source += f"template __global__ void k<{arguments}>(float *);\n"
    warnings = typed_header(project, source)
    assert warnings.count("warning") == 1 and "launch_k_k_int_1_2, since launch_k_k_int_1 " in warnings
    assert "-1" in (project.dir / "app.h").read_text().split("launch_k_k_int_minus1(")[1].split("}")[0]
