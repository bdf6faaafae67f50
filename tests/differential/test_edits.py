"""A bound or a split reaches the kernel that it names, however that is written, and changes nothing else."""

import pytest
from machine_code import CUDA_CLUSTER_SHAPE, kernels_of
from plain_compilers import compile_plainly
from small_projects import HUNGRY, RIGHT, WRONG, build, prepare, served, stored, storing
from support import Project

# Each @ is where the source has the first of a pair of bounds, and its twin the second.
SOURCE = f"""
namespace left {{ inline namespace v2 {{ __global__ void @ step(float *x) {HUNGRY} }} }}
namespace right {{ inline namespace v2 {{ __global__ void @ step(float *x) {HUNGRY} }} }}
namespace other {{ inline namespace v2 {{ __global__ void @ step(float *x) {HUNGRY} }} }}
#define CRAMPED __global__ @ void
CRAMPED freed(float *x) {HUNGRY}
#define PAIRED __attribute__((cluster_dims(1, 2, 1))) @
__global__ void PAIRED paired(float *x) {{ *x = 1; }}
"""
BOUNDS = [("", "128, 16"), ("", "128, 2"), ("512", "512"), ("128, 16", "128"), ("256", "192")]
ROWS = {"tight": [128, 16], "loose": [128, 2], "freed": 128, "paired": 192}
EXPRESSIONS = {"tight": "left::step", "loose": "right::step", "unnamed": "other::step"}


def with_bounds(side):
    marks = [f"__launch_bounds__({pair[side]})" if pair[side] else "" for pair in BOUNDS]
    return "".join(text + mark for text, mark in zip(SOURCE.split("@"), [*marks, ""], strict=True))


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twin")
    (folder / "twin.cu").write_text(with_bounds(1))
    return compile_plainly(folder, "twin.cu", "sm_90")


@pytest.fixture(scope="module", params=["auto", "toolchain"])
def bounded(request, tmp_path_factory):
    """The kernels by name, and what kbake reports of them."""
    project = Project(tmp_path_factory.mktemp("bounded"))
    kernels = [{"name": name, "expression": expression} for name, expression in EXPRESSIONS.items()]
    kernels += ["freed", "paired"]
    prepare(project, {"m.cu": with_bounds(0)}, "sm_90", ROWS, compiler=request.param, kernels=kernels)
    build(project)
    return served(project, "sm_90"), {k["name"]: k for k in project.resolve("m", "sm_90")["kernels"]}


def test_a_namesake_keeps_its_own_threads(bounded):
    kernels, _ = bounded
    assert [kernels[name].threads for name in EXPRESSIONS] == [128, 128, 512]


def test_namesakes_each_get_their_own_blocks(bounded):
    kernels, _ = bounded
    assert kernels["tight"].registers <= 32 < kernels["loose"].registers


def test_a_bound_without_blocks_removes_those_in_a_macro(bounded):
    kernels, reports = bounded
    assert kernels["freed"].registers > 32
    assert (reports["freed"]["max_threads"], reports["freed"]["min_blocks"]) == (128, 1)


def test_a_cluster_shape_stays_when_the_bound_beside_it_is_replaced(bounded):
    paired = bounded[0]["paired"]
    assert paired.threads == 192
    assert paired.attributes.get(CUDA_CLUSTER_SHAPE) == [bytes([1, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0])]


def test_each_kernel_equals_the_one_bounded_by_hand(bounded, twin):
    kernels, reports = bounded
    assert {reports[name]["symbol"]: kernel for name, kernel in kernels.items()} == twin


@pytest.mark.parametrize("compiler", ["auto", "toolchain"])
def test_on_hip_a_bound_replaces_one_that_a_macro_writes(project, compiler):
    source = """#define ENTRY(name) extern "C" __global__ __launch_bounds__(512, 2) void run_##name(int *out)
        ENTRY(small) { *out = 1; }
        ENTRY(large) { *out = 2; }
    """
    kernels = ["run_small", "run_large"]
    prepare(project, {"m.cu": source}, "gfx90a", {"run_small": 128}, compiler=compiler, kernels=kernels)
    build(project)
    assert {n: k.threads for n, k in served(project, "gfx90a").items()} == {
        "run_small": 128,
        "run_large": 512,
    }


@pytest.mark.parametrize("module", [{"kernels": ["store"]}, {}], ids=["listed", "unlisted"])
def test_a_define_driven_by_the_threads_of_no_kernel_is_an_error(project, module):
    defines = {"WIDTH": {"threads": "stroe"}}
    prepare(project, {"m.cu": storing("WIDTH")}, bounds={"store": 96}, defines=defines, **module)
    assert "stroe" in project.run("build", "kbake.json", "-o", "a.kba", "-j1", status=1).stderr


def test_a_define_driven_by_the_expression_of_a_renamed_kernel_never_gets_other_threads(project):
    module = {
        "kernels": [{"name": "renamed", "expression": "store"}],
        "defines": {"WIDTH": {"threads": "store"}},
    }
    prepare(project, {"m.cu": storing(f"{RIGHT} - 96 + WIDTH")}, bounds={"renamed": 96}, **module)
    result = project.build(None, "-j1", status=None)
    if "error" in result:
        assert "'store'" in result["error"]
    else:
        assert stored(served(project)["renamed"]) == ["right"]


def test_a_variable_that_a_deterministic_kernel_shares_is_a_warning(project):
    source = """__device__ float tally, unshared;
        __global__ void add(float *x) { tally += *x; unshared = *x; }
        __global__ void fetch(float *x) { *x = tally; }
    """
    prepare(project, {"m.cu": source}, kernels=["add", {"name": "fetch", "deterministic": True}])
    warnings = str(project.build(None, "-j1", "--cache-dir", "build-cache")["warnings"])
    assert "tally" in warnings
    assert "unshared" not in warnings
    result = project.run(
        "build",
        "kbake.json",
        "-o",
        "b.kba",
        "--key",
        "key.key",
        "--strict",
        "--cache-dir",
        "build-cache",
        status=1,
    )
    assert "tally" in result.stderr


@pytest.mark.parametrize("arch", ["sm_80", "gfx90a"])
@pytest.mark.parametrize("module", [{"kernels": ["put_a", "put_b"]}, {}], ids=["listed", "unlisted"])
def test_each_part_holds_one_of_the_kernels_that_a_macro_writes(project, arch, module):
    source = f"#define PUT(name, value) {storing('value', 'put_##name')}PUT(a, {RIGHT}) PUT(b, {WRONG})\n"
    prepare(project, {"m.cu": source}, arch, split=True, **module)
    build(project)
    for name, value in [("put_a", "right"), ("put_b", "wrong")]:
        part = kernels_of(project.image("m", arch, "--kernel", name, "--no-compile"))
        assert {symbol: stored(kernel) for symbol, kernel in part.items()} == {name: [value]}
