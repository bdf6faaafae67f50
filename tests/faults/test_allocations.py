"""Each allocation fails in its turn. With AddressSanitizer arenas are off, so each use of one is a turn."""

import json

import instrumented
import pytest

BOUNDS_FILE = {"KBAKE_BOUNDS_FILE": "bounds.h"}
MISS = {"KBAKE_CONSTANTS": "factor=5"}
NEWER_GPU = {"KBAKE_TARGET": "sm_90", "KBAKE_NO_CACHE": "1"}
COMPILE = MISS | {"KBAKE_NO_CACHE": "1", "KBAKE_MISS_LOG": "misses"}


@pytest.mark.parametrize(
    ("build", "step", "way", "env", "origin"),
    [
        ("asan", 1, "direct", BOUNDS_FILE | {"KBAKE_VERBOSE": "1"}, "archive"),
        ("asan", 1, "prefetch", {}, "archive"),
        ("asan", 1, "sources", {}, "archive"),
        ("asan", 1, "direct", MISS, "cache"),
        ("asan", 3, "direct", COMPILE, "source"),
        ("asan", 3, "direct", NEWER_GPU, "lto"),
        ("asan", 1, "direct", NEWER_GPU, "ptx"),
        ("plain", 1, "direct", COMPILE, "source"),
        ("plain", 1, "prefetch", MISS, "cache"),
    ],
)
def test_a_failed_allocation_gives_the_right_code_or_out_of_memory(rig, build, step, way, env, origin):
    rig.make({"fallback": [origin, "source"]} if origin in ("lto", "ptx") else {})
    rig.write("bounds.h", "#define KBAKE_LB_scale 128\n")
    program = instrumented.program(build, "faults_starve")
    result = rig.run(way, step, "a.kba", program=program, env={"KBAKE_TARGET": "sm_80", **env})
    counts = json.loads(result.stdout)
    assert counts["origin"] == origin and counts["refusals"] > 10
    rig.image("scale", "sm_80", "--set", "factor=7")  # It sweeps what there was no memory to remove.
    rig.assert_tidy()


@pytest.mark.parametrize("first", [1, 2, 3])
def test_a_hash_that_fails_is_not_taken_for_want_of_memory(rig, first):
    rig.make()
    failure = rig.resolve("scale", "sm_80", env=rig.fault("no-hashes", first=first), status=1)
    assert failure["status"] == "KBAKE_ERROR_CRYPTO"
    assert "OpenSSL" in failure["error"]
