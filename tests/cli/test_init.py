"""`kbake init` writes a manifest that builds."""

import json

from one_module import run_build

KERNEL = "__global__ void k(float *x) { *x = 1; }\n"


def init_and_build(project, *words):
    """The modules that init wrote, and its warnings."""
    warnings = project.run("init", *words, "--arch", "sm_90").stderr
    manifest = json.loads((project.dir / "kbake.json").read_text())
    run_build(project, manifest)
    return manifest["modules"], warnings


def symbols(project, module):
    return {k["name"]: k["symbol"] for k in project.resolve(module, "sm_90")["kernels"]}


def test_it_finds_kernels_in_namespaces_templates_and_overloads(project):
    source = """
// __global__ void commented() {}
__global__ void declared_only();
extern "C" __global__ void plain() {}
namespace a { __global__ void twin() {} }
namespace b { __global__ void twin() {} }
template <class T, int N> __global__ void scan(T *) {}
template __global__ void scan<float, 4>(float *);
using Scan = decltype(scan<float,4>);
template __global__ void scan<int, 8>(int *);
template <class T> __global__ void unused(T *) {}
__global__ void scale(float *x /* in, out */, int n = 2) {}
__global__ void scale(double *__restrict__ x) {}
"""
    project.write("my src/all.cu", source)
    [module], _ = init_and_build(project, "my src/all.cu")
    assert "kernels" not in module
    assert sorted(symbols(project, "all").values()) == [
        "_Z4scanIfLi4EEvPT_",
        "_Z4scanIiLi8EEvPT_",
        "_Z5scalePd",
        "_Z5scalePfi",
        "_ZN1a4twinEv",
        "_ZN1b4twinEv",
        "plain",
    ]


def test_it_leaves_out_kernels_that_a_conditional_removes(project):
    source = """#ifndef GUARD
#define GUARD
#if 0
__global__ void never() {}
#endif
#ifdef EXTRA
__global__ void extra() {}
#else
__global__ void usual() {}
#endif
#if defined(GIVEN)
__global__ void given() {}
#else
__global__ void not_given() {}
#endif
#if __CUDA_ARCH__ > 700
__global__ void either(float) {}
#else
__global__ void either(double) {}
#endif
#endif
"""
    project.write("k.cu", source)
    init_and_build(project, "k.cu", "-D", "GIVEN")
    assert symbols(project, "k") == {"either": "_Z6eitherf", "given": "_Z5givenv", "usual": "_Z5usualv"}


def test_it_takes_the_options_that_nvcc_asks_for(project):
    source = "template <class F> __global__ void each(F f) { f(); }\n"
    project.write("k.cu", source + "void host(int *x) { each<<<1, 1>>>([=] __device__() { *x = 1; }); }\n")
    [module], _ = init_and_build(project, "k.cu")
    assert module["cuda"] == {"options": ["--extended-lambda"]}
    assert len(symbols(project, "k")) == 1


def test_a_file_that_does_not_compile_is_listed_with_its_error(project):
    project.write("k.cu", KERNEL.replace("1", "undeclared"))
    assert "undeclared" in project.run("init", "k.cu").stderr
    assert json.loads((project.dir / "kbake.json").read_text())["modules"][0]["sources"] == ["k.cu"]


def test_helpers_are_linked_and_headers_macros_and_constants_are_carried_over(project):
    project.write("include/helper.h", "__device__ float helper();\n")
    project.write("helper.cu", "#include <helper.h>\n__device__ float helper() { return SIZE; }\n")
    project.write("k.cu", "#include <helper.h>\n" + KERNEL.replace("1", "helper() * KBAKE_CONST(gain)"))
    [module], warnings = init_and_build(
        project, "k.cu", "helper.cu", "include/helper.h", "-Iinclude", "-DSIZE=4"
    )
    assert module["sources"] == ["k.cu", "helper.cu"]
    assert "'gain'" in warnings


def test_a_kernel_that_launches_another_gets_the_device_runtime(project):
    project.write("k.cu", KERNEL + "__global__ void parent(float *x) { k<<<1, 1>>>(x); }\n")
    [module], _ = init_and_build(project, "k.cu")
    assert module["libraries"] == ["cudadevrt"]


def test_paths_are_relative_to_the_manifest_and_module_names_differ(project):
    project.write("a/k.cu", KERNEL)
    project.write("b/k.cu", KERNEL)
    (project.dir / "out").mkdir()
    modules = project.json("init", "a/k.cu", "b/k.cu", "a/../a/k.cu", "-o", "out/m.json")["modules"]
    assert [(m["name"], m["sources"]) for m in modules] == [("k", ["../a/k.cu"]), ("k_2", ["../b/k.cu"])]
    assert project.json("plan", "out/m.json")["variants"] == 4


def test_hip_files_get_amd_targets(project):
    project.write("k.hip", KERNEL)
    assert project.json("init", "k.hip")["archs"] == ["gfx908", "gfx90a"]


def test_it_overwrites_nothing_and_says_when_there_is_no_kernel(project):
    project.write("k.cu", KERNEL)
    project.write("none.cu", "int x;\n")
    assert "no __global__ function" in project.run("init", "none.cu", status=1).stderr
    assert "absent.cu" in project.run("init", "absent.cu", status=1).stderr
    project.write("kbake.json", "mine")
    assert "already exists" in project.run("init", "k.cu", status=1).stderr
    assert (project.dir / "kbake.json").read_text() == "mine"


def test_a_build_folder_stands_for_its_commands(project):
    project.write("k.cu", "__global__ void k() {}")
    entry = {"directory": str(project.dir), "file": "k.cu", "command": "nvcc -arch=sm_80 -c k.cu"}
    project.write("build/compile_commands.json", [entry])
    assert project.json("init", "build")["commands"] == "build"
