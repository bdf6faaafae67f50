"""Several sources in one module, and the fallbacks that rest on linking."""

import shutil
import subprocess

import pytest
from code_objects import CodeObject
from one_module import HIPCC, HIPRTC, NVCC, NVRTC, build, build_error, code, every_linking_tool, with_tools

CALLER = """extern __device__ float helper(float x);
extern __constant__ float gain;
extern "C" __global__ void k(float *x) { x[threadIdx.x] = helper(x[threadIdx.x]) * gain; }
"""
HELPER = "__constant__ float gain;\n__device__ float helper(float x) { return sinf(x) + 1; }\n"
SOURCES = ["m.cu", "helper.cu"]
BOUND = {"default": {"k": [128, 2]}}


@pytest.fixture
def project(project):
    project.write("m.cu", CALLER)
    project.write("helper.cu", HELPER)
    return project


def unresolved(found):
    return {name for name in found.undefined() if not name.startswith((".nv.", "__U"))}


@every_linking_tool
@pytest.mark.parametrize("link", ["rdc", "lto"])
def test_sources_link_with_their_bounds_and_no_undefined_symbol(project, tool, link):
    build(project, tool, ["k"], {"sources": SOURCES, "link": link}, bounds=BOUND)
    found = code(project, tool)
    assert found.kernels == {"k": 128}
    assert not unresolved(found)
    assert ("_Z6helperf" in found.functions()) == (link == "rdc" and tool.cuda)


@with_tools(NVRTC, NVCC, HIPRTC, HIPCC)
def test_whole_compiles_several_sources_as_one(project, tool):
    project.write("m.cu", CALLER.replace("extern __constant__ float gain;", ""))
    build(project, tool, ["k"], {"sources": SOURCES[::-1]}, bounds=BOUND)
    assert code(project, tool).kernels == {"k": 128}


@with_tools(NVRTC, HIPCC)
@pytest.mark.parametrize("link", ["whole", "rdc", "lto"])
def test_a_missing_function_is_an_error_that_names_it(project, tool, link):
    project.write("m.cu", CALLER.replace("extern __constant__", "__constant__"))
    error = build_error(project, tool, ["k"], {"link": link})
    assert "helper" in error
    assert "list the file that defines it" in error


def test_a_name_that_two_sources_share_under_whole_points_to_lto(project):
    for name in SOURCES:
        project.write(name, "static __device__ int own() { return 1; }\n")
    assert 'try "lto"' in build_error(project, NVRTC, ["k"], {"sources": SOURCES})


def test_hip_links_for_a_target_with_features(project):
    tool = HIPCC._replace(arch="gfx90a:sramecc+:xnack-")
    build(project, tool, ["k"], {"sources": SOURCES, "link": "rdc", "compiler": "auto"}, bounds=BOUND)
    assert code(project, tool).kernels == {"k": 128}


@pytest.mark.parametrize("link", ["rdc", "lto"])
def test_an_object_that_no_value_reaches_is_compiled_once(project, link):
    sets = {f"s{threads}": {"k": threads} for threads in (64, 128, 256)}
    module = {"sources": SOURCES, "link": link, "fallback": []}
    build(project, NVRTC, ["k"], module, bounds=sets, env={"KBAKE_KEEP_TEMP": str(project.dir / "kept")})
    assert [len(list(project.dir.glob(f"kept/compile-*/kbake-main-{i}.cu"))) for i in (0, 1)] == [3, 1]


@with_tools(NVRTC, NVCC)
def test_a_newer_gpu_links_the_stored_ir_with_no_compiler(project, tool):
    build(project, tool, ["k"], {"sources": SOURCES, "link": "lto"}, archs=["sm_80"], bounds=BOUND)
    words = ("--nvrtc=none", "--nvcc=none", "-o", "out")
    assert project.resolve("m", "sm_120", *words)["origin"] == "lto"
    found = CodeObject((project.dir / "out").read_bytes())
    assert (found.target, found.kernels, found.functions()) == ("sm_120", {"k": 128}, {"k"})
    assert project.resolve("m", "sm_120", *words)["origin"] == "cache"


@pytest.mark.parametrize("link", ["whole", "rdc", "lto"])
def test_fallbacks_are_taken_in_order_and_ptx_needs_no_tool(project, link):
    project.write("m.cu", CALLER.replace("extern __constant__ float gain;", "").replace(" * gain", ""))
    module = {"sources": SOURCES, "link": link, "fallback": ["lto", "source", "ptx"]}
    build(project, NVRTC, ["k"], module, archs=["sm_80"], bounds=BOUND)
    assert project.resolve("m", "sm_90", "--no-cache")["origin"] == "lto"
    assert project.resolve("m", "sm_75", "--no-cache")["origin"] == "source"
    none = ("--nvrtc=none", "--nvcc=none", "--nvjitlink=none")
    assert project.resolve("m", "sm_90", *none, "-o", "out")["origin"] == "ptx"
    ptx = (project.dir / "out").read_text()
    assert ".maxntid 128" in ptx
    assert ".minnctapersm 2" in ptx
    assert ".extern .func" not in ptx


def test_ir_is_kept_for_the_oldest_and_newest_target(project):
    archs = ["sm_86", "sm_75", "sm_90", "sm_90a"]
    build(project, NVRTC, ["k"], {"sources": SOURCES, "link": "lto"}, archs=archs)
    assert sorted(f["arch"] for f in project.json("list", "a.kba")["fallbacks"]) == ["sm_75", "sm_90"]


def test_a_fallback_that_cannot_work_fails_the_build(project):
    only_90a = "#ifndef __CUDA_ARCH_FEAT_SM90_ALL\n#error needs sm_90a\n#endif\n"
    project.write("m.cu", only_90a + 'extern "C" __global__ void k() {}\n')
    error = build_error(project, NVRTC, ["k"], {"fallback": ["ptx"]}, archs=["sm_90a"])
    assert "needs sm_90a" in error
    assert "ptx" in error


@with_tools(NVRTC, NVCC)
@pytest.mark.parametrize("link", ["rdc", "lto"])
def test_the_device_runtime_lets_a_kernel_launch_another(project, tool, link):
    source = """__global__ void child(int *x) { *x = 1; }
extern "C" __global__ void k(int *x) { child<<<1, 1>>>(x); }
"""
    project.write("m.cu", source)
    build(project, tool, ["k"], {"link": link, "libraries": ["cudadevrt"]}, bounds=BOUND)
    found = code(project, tool)
    assert (found.kernels["k"], found.kernels["_Z5childPi"]) == (128, 0)
    assert not [name for name in found.undefined() if "__cudaCDP2" in name]


@pytest.mark.parametrize("link", ["rdc", "lto"])
def test_a_static_library_is_linked_and_stored(project, link):
    if not shutil.which("nvcc"):
        pytest.skip("no nvcc on PATH")
    command = ["nvcc", "-lib", "-rdc=true", "-arch=sm_90", "helper.cu", "-o", "libhelper.a"]
    subprocess.run(command, cwd=project.dir, check=True)
    build(project, NVRTC, ["k"], {"link": link, "libraries": ["libhelper.a"]})
    assert "_Z6helperf" in code(project, NVRTC).functions()
    (project.dir / "libhelper.a").unlink()
    project.write("other.h", "#define KBAKE_LB_k 64\n")
    assert CodeObject(project.image("m", "sm_90", "--bounds-file", "other.h")).kernels == {"k": 64}
