"""What `build` says of time and bytes, and what `list` says of each variant."""

import re
import time

import pytest
from installed import need
from support import Project

# With 1024 threads in two blocks a thread has 32 registers, too few for 48 live values.
SOURCE = """extern "C" __global__ void busy(float *x, int rounds) {
    __shared__ float tile[300];
    float v[48];
#pragma unroll
    for (int i = 0; i < 48; i++) v[i] = x[threadIdx.x + 1024 * i];
#pragma unroll 1
    for (int r = 0; r < rounds; r++) {
#pragma unroll
        for (int i = 0; i < 48; i++) v[i] = v[i] * v[(i + 7) % 48] + v[(i + 19) % 48];
    }
    tile[threadIdx.x % 300] = v[0];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 48; i++) x[threadIdx.x + 1024 * i] = v[i] + tile[rounds];
}
"""
MANIFEST = {
    "name": "test",
    "archs": ["sm_80"],
    "bounds": {"roomy": {"busy": [64, 1]}, "tight": {"busy": [1024, 2]}},
    "modules": [{"name": "busy", "sources": ["busy.cu"], "kernels": ["busy"], "compiler": "rtc"}],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    need("sm_80")
    project = Project(tmp_path_factory.mktemp("costs"))
    project.write("busy.cu", SOURCE)
    start = time.monotonic()
    report = project.build(MANIFEST, "-j1")
    return project, report, time.monotonic() - start


def test_build_accounts_for_its_time(built):
    _, report, elapsed = built
    stages = report["seconds"]
    assert all(stages[stage] > 0 for stage in ("plan", "compile", "pack"))
    assert sum(stages.values()) <= elapsed
    assert 0 < report["modules"][0]["compile_seconds"] <= stages["compile"]


def test_build_accounts_for_its_bytes(built):
    project, report, _ = built
    sizes, variants = report["sizes"], project.json("list", "a.kba")["variants"]
    assert report["bytes"] == (project.dir / "a.kba").stat().st_size
    assert sizes["images"] == sum(variant["stored_bytes"] for variant in variants)
    assert sizes["images"] < sum(variant["bytes"] for variant in variants) <= sizes["uncompressed_code"]
    assert sizes["sources"] > 0 and sizes["index"] > 0 and sizes["ptx"] == sizes["lto"] == 0
    assert sizes["images"] + sizes["sources"] + sizes["index"] < report["bytes"]


def test_build_prints_both_for_people(built):
    text = built[0].run("build", "kbake.json", "-o", "b.kba", "--key", "key.key").stdout
    assert re.search(r"^busy \(cuda\) +2 +2 +0 +[\d.]+ s +[\d.]+ kB +rtc: nvrtc", text, re.MULTILINE)
    assert re.search(r"^time: plan .* compile .* pack", text, re.MULTILINE)
    assert re.search(r"^size: images .* sources .* index", text, re.MULTILINE)


def test_list_shows_registers_spills_shared_memory_and_size(built):
    project = built[0]
    variants = {variant["bounds"]: variant for variant in project.json("list", "a.kba")["variants"]}
    roomy, tight = (variants[name]["kernels"][0] for name in ("roomy", "tight"))
    assert roomy["registers"] > 48 and roomy["spill_bytes"] == 0
    assert tight["registers"] == 32 and tight["spill_bytes"] > 0
    rows = [line.split() for line in project.run("list", "a.kba").stdout.splitlines()]
    for name, variant in variants.items():
        kernel = variant["kernels"][0]
        assert kernel["shared_bytes"] == 300 * 4
        assert variant["bytes"] == len(project.image("busy", "sm_80", "--bounds", name))
        (row,) = (row for row in rows if name in row)
        assert str(variant["bytes"]) in row
        assert row[-3:] == [str(kernel[field]) for field in ("registers", "spill_bytes", "shared_bytes")]
