"""A module that lists no kernels has them all, and rows find them by their C++ names."""

import pytest
from binding import Archive, KbakeError, isolated
from one_module import HIPCC, NVCC, NVRTC, build, build_error, code, every_tool, with_tools

FAMILY = """namespace a {
namespace { template <class T, int N> __global__ void __launch_bounds__(512, 2) hidden(T *p) { p[N] = 1; } }
template <class T> __global__ void __launch_bounds__(128) q(T *p) { *p = 1; }
template <> __global__ void q<int>(int *p) { *p = 2; }
template __global__ void q<char>(char *);
__global__ void __launch_bounds__(256, 3) q(double, double);
__global__ void q(double, double) {}
}
void host(float *f, int *i) {
    a::hidden<float, 1><<<1, 1>>>(f), a::hidden<int, 2><<<1, 1>>>(i), a::q<<<1, 1>>>(f);
}
"""
TWO = 'extern "C" __global__ void a(int *x) { *x = 1; }\nextern "C" __global__ void b(int *x) { *x = 2; }\n'


def bounds(project, tool, *words):
    kernels = project.resolve("m", tool.arch, *words)["kernels"]
    return {k["name"]: (k["max_threads"], k["min_blocks"]) for k in kernels}


@with_tools(NVCC, HIPCC)
def test_each_instance_gets_its_own_bound_and_the_others_keep_theirs(project, tool):
    project.write("m.cu", FAMILY)
    rows = {"hidden<int,2>": [64, 4], "q<float>": 32}
    build(
        project, tool, None, bounds={"none": {}, "some": rows, "rest": {"q<int>": 64, "q(double,double)": 96}}
    )
    blocks = 2 if tool.cuda else 1  # two waves for each of four execution units
    own = {"a::q": (256, 3), **dict.fromkeys(["a::q<char>", "a::q<float>", "a::q<int>"], (128, 1))}
    own |= dict.fromkeys(["a::hidden<float, 1>", "a::hidden<int, 2>"], (512, blocks))
    assert bounds(project, tool) == own
    changed = {"a::hidden<int, 2>": (64, 4), "a::q<float>": (32, 1)}
    assert bounds(project, tool, "--bounds", "some") == own | changed
    assert bounds(project, tool, "--bounds", "rest") == own | {"a::q<int>": (64, 1), "a::q": (96, 1)}


@with_tools(NVCC, HIPCC)
def test_split_finds_the_kernels_and_leaves_one_in_each_part(project, tool):
    project.write("m.cu", FAMILY)
    assert build(project, tool, None, {"split": True}, bounds={"default": {"hidden": 64}})["variants"] == 6
    for name, threads in (("hidden<int, 2>", 64), ("a::q<char>", 128), ("_ZN1a1qEdd", 256)):
        assert list(code(project, tool, "--kernel", name).kernels.values()) == [threads]


@every_tool
def test_parameters_have_their_offsets_and_sizes(project, tool):
    source = "struct Wide { double x[3]; };\n__global__ void k(char, Wide, short, int *) {}\n"
    source += "__global__ void none() {}\n"
    project.write("m.cu", source)
    build(project, tool, None)
    k, none = project.resolve("m", tool.arch)["kernels"]
    assert [(each["offset"], each["size"]) for each in k["parameters"]] == [(0, 1), (8, 24), (32, 2), (40, 8)]
    assert none["parameters"] == []


def test_a_bounds_file_that_changes_none_of_its_kernels_is_a_hit(project):
    project.write("m.cu", TWO)
    build(project, NVRTC, None, bounds={"default": {"a": 64}, "wide": {"a": 128}})
    for text, origin, threads in (
        ("other 32", "archive", 64),
        ("a 128", "archive", 128),
        ("a 96", "source", 96),
    ):
        project.write("tuned.h", f"#define KBAKE_LB_{text}\n")
        a, _ = project.resolve("m", "sm_90", "--bounds-file", "tuned.h")["kernels"]
        assert (a["origin"], a["max_threads"]) == (origin, threads)


def test_a_row_for_no_kernel_is_a_warning_and_one_for_several_an_error(project):
    project.write("m.cu", "namespace x { __global__ void k() {} }\nnamespace y { __global__ void k() {} }\n")
    assert "'x::kk'" in build(project, NVRTC, None, bounds={"default": {"x::kk": 64}})["warnings"][0]
    error = build_error(project, NVRTC, None, bounds={"default": {"k": 64}})
    assert "x::k()" in error and "y::k()" in error


def test_a_define_must_read_the_bound_that_its_kernel_gets(project):
    project.write(
        "m.cu",
        "template <int> __global__ void k(int *x) { *x = N; }\ntemplate __global__ void k<1>(int *);\n",
    )
    module = {"defines": {"N": {"threads": "kk"}}}
    assert "names no kernel" in build_error(project, NVRTC, None, module, bounds={"default": {"k": 64}})
    module = {"defines": {"N": {"threads": "k"}}}
    error = build_error(project, NVRTC, None, module, bounds={"default": {"k": 64, "k<1>": 32}})
    assert "reads 64 threads from 'k', but kernel 'k<1>' is bounded to 32" in error


SIZED = """namespace ns {
template <int> __global__ void k(int *x) { __shared__ int s[N]; s[*x] = 1; __syncthreads(); *x = s[x[1]]; }
template __global__ void k<1>(int *);
__global__ void other(int *x) { __shared__ int s[N]; s[*x] = 1; __syncthreads(); *x = s[x[1]]; }
}
"""


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("kernels", [None, [{"name": "one", "expression": "ns::k<1>"}, "ns::other"]])
def test_a_define_follows_its_kernel_whichever_name_a_row_has(project, kernels, split):
    project.write("m.cu", SIZED)
    project.write("tuned.h", "#define KBAKE_LB_k 96\n")
    module = {"defines": {"N": {"threads": "k<1>"}}, "split": split}
    build(project, NVRTC, kernels, module, bounds={"none": {}, "own": {"k<1>": 64}})
    for words, threads in (((), 256), (("--bounds", "own"), 64), (("--bounds-file", "tuned.h"), 96)):
        k, other = project.resolve("m", "sm_90", *words)["kernels"]
        assert (k["max_threads"], k["shared_bytes"], other["shared_bytes"]) == (
            threads,
            4 * threads,
            4 * threads,
        )


@isolated
def test_the_library_finds_each_of_many_instances(project):
    lines = [f"template __global__ void ns::step<{i}>(int *);" for i in range(100)]
    project.write(
        "m.cu", "namespace ns { template <int N> __global__ void step(int *) {} }\n" + "\n".join(lines)
    )
    build(project, NVRTC, None)
    module = Archive(project).resolve("m", target="sm_90")
    assert sorted(module.names()) == sorted(f"ns::step<{i}>" for i in range(100))
    for i in range(100):
        symbol = f"_ZN2ns4stepILi{i}EEEvPi"
        for name in (f"step< {i} >", f"::ns::step<{i}u>(int*)", symbol):
            assert module.kernel(name).symbol.decode() == symbol
    assert [list(each) for each in module.kernel("step<7>").parameters[:1]] == [[0, 8]]
    with pytest.raises(KbakeError, match=r"ARGUMENT.*ambiguous(.|\n)*and 80 more"):
        module.kernel("step")


@pytest.mark.parametrize("split", [False, True])
def test_a_row_may_leave_out_an_inner_namespace(project, split):
    inner = "inline namespace v1 { namespace detail { __global__ void k(int *x) { *x = 1; } } }"
    project.write("m.cu", f"namespace a {{ {inner} }}\nnamespace b {{ {inner} }}\n")
    module = {"name": "m", "sources": ["m.cu"], "compiler": "rtc", "split": split}
    rows = {"a::k": 64, "b::detail::k": 128}
    project.build(
        {"name": "t", "archs": ["sm_90"], "bounds": {"default": rows}, "modules": [module]}, "--strict"
    )
    found = [kernel for variant in project.json("list", "a.kba")["variants"] for kernel in variant["kernels"]]
    assert {k["name"]: k["max_threads"] for k in found} == {"a::v1::detail::k": 64, "b::v1::detail::k": 128}
