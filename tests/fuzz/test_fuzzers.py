"""Runs each fuzzer from real files, for a fixed number of seeded runs.

KBAKE_TEST_FUZZ_SECONDS=N runs each for N seconds with a new seed instead."""

import json
import os
import re
import sys

import pytest
from support import ROOT

sys.path.insert(0, str(ROOT / "tests" / "faults"))
import instrumented
from forge import CATALOG, CELLS, Forge
from rig import Rig

SECONDS = os.environ.get("KBAKE_TEST_FUZZ_SECONDS")
MANIFEST = {
    "archs": ["sm_80", "AMPERE"],
    "modes": ["fast", {"name": "ftz", "cuda": ["--ftz=true"]}],
    "bounds": {"default": {"scale": {"default": [128, 2], "sm_80": 64}}, "file": "bounds.h"},
    "profiles": {"default": {"factor": 3, "gains": {"type": "float", "value": [0.5, "-inf"]}}},
}
MODULE = {"defines": {"A": 1, "B": {"threads": "scale"}}, "generic": True, "split": True}
MODULE |= {"fallback": ["ptx", "source"]}
BOUNDS = "#pragma once\n// fit\n#define N 64\n#define KBAKE_LB_scale N, 2, 100\n#define GPUCA_PAR_TILE 4\n"


def archives(rig):
    rig.write("bounds.h", BOUNDS)
    return [rig.make(), rig.make(MODULE, **MANIFEST)]


def records(rig):
    archives(rig)
    forge = Forge(rig.dir / "a.kba")
    places = [CATALOG, CELLS, forge.sources(), next(filter(forge.content, forge.code()))]
    return [bytes([kind]) + forge.content(place) for kind, place in enumerate(places)]


def bounds(rig):
    table = {
        "CORE": {"WARP_SIZE": {"default": 32}},
        "LB": {"fit": {"default": [256, 2], "MI100": "GPUCA_WARP_SIZE"}},
    }
    sheet = (
        'Architecture,default,AMPERE\nCORE:,,\nWARP_SIZE,32,\nLB:,,\nfit,256,"[128, 2]"\nPAR:,,\nTILE,4,8\n'
    )
    examples = [path.read_bytes() for path in sorted((ROOT / "manifests" / "bounds").iterdir())]
    return [BOUNDS, BOUNDS.encode("utf-16"), json.dumps(table), sheet, sheet.replace(",", ";"), *examples]


def manifests(rig):
    rig.write("bounds.h", BOUNDS)
    more = {
        "exclude": [{"arch": "sm_80", "mode": "fast"}],
        "compilers": [{"archs": ["sm_70"], "nvrtc": "none"}],
    }
    kernels = {
        "kernels": [{"name": "scale", "expression": "scale", "deterministic": True}],
        "hip": {"link": "rdc"},
    }
    return [json.dumps(each) for each in (rig.manifest(), rig.manifest(MODULE | kernels, **MANIFEST, **more))]


def targets(rig):
    return [
        "sm_90a",
        "SM_100f",
        "9.0",
        "compute_80",
        "gfx90a:sramecc+:xnack-",
        "gfx11-generic",
        "MI100",
        "cuda13",
    ]


def constants(rig):
    return ["int=-12; bool=true, uint64=0xffffffffffffffff", "float=0x1.8p-1f\ndoubles=[1e-320, nan, -inf]"]


def code_objects(rig):
    rig.write("scale.cu", "namespace n { __constant__ int c; }\n__global__ void scale(int *x) { *x = n::c; }")
    rig.make(archs=["sm_90", "gfx90a"])
    images = [rig.image("scale", arch) for arch in ("sm_90", "gfx90a")]
    return [*images, images[1][images[1].index(b"AMDGPU\0\0") + 8 :][:1500]]


def sources(rig):
    odd = """#define K(n) template <class T> __global__ void __launch_bounds__(64) n(T *x)
#include HEADER
namespace ns { static __device__ int v[2] = {1, 2}; K(scan) { auto s = R"x(})x"; '}'; } /* { */ }
template __global__ void ns::scan<float>(float *); \\
"""
    examples = [(ROOT / "kernels" / "tracker" / name).read_text() for name in ("scan.cu", "reduce.cu")]
    return [
        (rig.dir / "scale.cu").read_text(),
        odd,
        *(re.sub(r"CONST\(\w+", "CONST(factor", x) for x in examples),
    ]


def recordings(rig):
    types = {"blockDim.x": "unsigned", "n": "int8", "s.gain": "float", "alignof(p)": "uint8"}
    values = [
        dict(zip(types, (64, n, gain, 16), strict=True)) for n, gain in enumerate((0.5, "nan:0x7fc00001"))
    ]
    counts = {"launches": 2, "nanoseconds": 900}
    entry = {"module": "m", "kernel": "k", "signature": "k()", "sources": "00", "types": types, **counts}
    entry |= {"specialised": ["n=1"], "cases": [{"values": each, **counts} for each in values]}
    return [json.dumps({"kbake_recording": 1, "kernels": [entry, entry, entry | {"exact": True}]})]


def layouts(rig):
    return [
        "namespace a { enum class E : char { x }; typedef struct { int i, *p; E e; } P; } using T = a::P;",
        "template <class A, int N> struct R { A at[N * 2 + 1]; A b; }; typedef R<R<float2, 1>, 2> T;",
        "struct B {}; struct alignas(16) T : public B { int f() { } union { long u; }; private: T *t; };",
    ]


@pytest.mark.parametrize(
    ("fuzzer", "seeds", "runs"),
    [
        ("archive", archives, 4000),
        ("records", records, 10000),
        ("bounds", bounds, 4000),
        ("manifest", manifests, 5000),
        ("target", targets, 3000),
        ("constants", constants, 10000),
        ("code_object", code_objects, 5000),
        ("source", sources, 2000),
        ("recording", recordings, 3000),
        ("layout", layouts, 10000),
    ],
)
def test_no_input_crashes_leaks_or_hangs(tmp_path, fuzzer, seeds, runs):
    rig = Rig(tmp_path)
    program = instrumented.program("asan", f"fuzz_{fuzzer}")
    for index, seed in enumerate(seeds(rig)):
        rig.write(f"corpus/{index}", seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={runs}"]
    limits = ["-timeout=60", "-malloc_limit_mb=1100", "-print_final_stats=1"]
    result = rig.run(*length, *limits, "corpus", program=program, status=None)
    assert result.returncode == 0, f"the input is in {tmp_path}\n{result.stderr[-4000:]}"
    executed = int(re.search(r"number_of_executed_units: (\d+)", result.stderr)[1])
    assert executed >= (1 if SECONDS else runs)
    print(f"{fuzzer}: {executed} runs")
