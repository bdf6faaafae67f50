"""What a launch asks of the driver, and what is refused before that. The GPU suite runs the same kernels."""

import ctypes as c

import launch_kinds
import pytest
from binding import KbakeError, isolated
from fake_gpu import Gpu
from installed import need
from support import Project


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    need("sm_90", compiler="toolchain")
    return launch_kinds.build(Project(tmp_path_factory.mktemp("kinds")), "sm_90")


def test_list_and_resolve_report_the_shapes(kinds):
    expected = {
        "plain": [None, None, False],
        "shaped": [[16, 4, 2], [1, 1, 1], True],
        "clustered": [None, [4, 2, 1], False],
        "both": [[32, 2, 1], [2, 1, 1], True],
    }
    fields = ("block_shape", "cluster_shape", "grid_counts_clusters")
    for listing in (kinds.resolve("m", "sm_90"), kinds.json("list", "a.kba")["variants"][0]):
        found = {k["name"]: [k[field] for field in fields] for k in listing["kernels"]}
        assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("name", "options", "launch", "attributes"),
    [
        ("shaped", {}, "grid 100 1 1 block 16 4 2", []),
        ("clustered", {}, "grid 48 2 1 block 256 1 1", []),
        ("both", {}, "grid 50 1 1 block 32 2 1", []),
        ("any_cluster", {}, "grid 100 1 1 block 256 1 1", ["cluster 1 1 1"]),
        ("any_cluster", {"cluster": (8,)}, "grid 96 1 1 block 256 1 1", ["cluster 8 1 1"]),
        ("plain", {"cluster": (16,), "grid": (32,)}, "grid 32 1 1 block 256 1 1", ["cluster 16 1 1"]),
        ("plain", {"grid": (2, 3), "block": (0, 5)}, "grid 2 3 1 block 1 5 1", []),
        ("together", {"cooperative": 1}, "grid 200 1 1 block 64 1 1", ["cooperation"]),
        ("together", {"cooperative": 1, "grid": (900,)}, "grid 900 1 1 block 64 1 1", ["cooperation"]),
        (
            "together",
            {"cooperative": 1, "cluster": (2,)},
            "grid 14 1 1 block 64 1 1",
            ["cooperation", "cluster 2 1 1"],
        ),
    ],
)
@isolated
def test_the_default_shapes_fit_the_kernel(kinds, tmp_path, name, options, launch, attributes):
    gpu = Gpu(kinds, tmp_path)
    gpu.load("m").kernel(name).launch_with(**options)
    assert gpu.trace("launch") == [f"launch {name} {launch} shared 0"]
    assert gpu.trace("with") == [f"with {each}" for each in attributes]


@isolated
def test_the_short_call_counts_blocks_and_takes_large_shared_memory(kinds, tmp_path):
    gpu = Gpu(kinds, tmp_path)
    module = gpu.load("m")
    module.kernel("clustered").launch(grid=24)
    module.kernel("roomy").launch(grid=1, shared=200_000)
    assert gpu.trace("launch") == [
        "launch clustered grid 12 2 1 block 256 1 1 shared 0",
        "launch roomy grid 1 1 1 block 256 1 1 shared 200000",
    ]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("shaped", {"block": (128,)}, "it takes only a block of 16 x 4 x 2"),
        ("clustered", {"cluster": (2,)}, "it takes only a cluster of 4 x 2 x 1"),
        ("clustered", {"grid": (8, 3)}, "a grid of 8 x 3 x 1 is not whole clusters of 4 x 2 x 1"),
        ("roomy", {"shared_bytes": 300_000}, r"the device has room for \d+ bytes .* not 300000"),
        ("plain", {"size": 8}, "size"),
    ],
)
@isolated
def test_a_launch_that_cannot_work_is_refused_with_the_cause(kinds, tmp_path, name, options, cause):
    gpu = Gpu(kinds, tmp_path)
    with pytest.raises(KbakeError, match=f"ARGUMENT: .*{cause}"):
        gpu.load("m").kernel(name).launch_with(**options)
    assert gpu.trace("launch") == []


@isolated
def test_a_device_without_clusters_says_so(project, tmp_path):
    project.build_scale()
    with pytest.raises(KbakeError, match="sm_80 has no clusters"):
        Gpu(project, tmp_path, "sm_80").load("scale").kernel("scale").launch_with(cluster=(2,))


@isolated
def test_a_cooperative_launch_on_hip_shrinks_its_default_grid(project, tmp_path):
    need("gfx90a")
    project.build_scale(archs=["gfx90a"], bounds={"default": {"scale": [64, 8]}})
    gpu = Gpu(project, tmp_path, "gfx90a")
    gpu.load("scale").kernel("scale").launch_with(c.c_void_p(), cooperative=1)
    assert gpu.trace(("with", "launch")) == [
        "with cooperation",
        "launch scale grid 200 1 1 block 64 1 1 shared 0",
    ]
