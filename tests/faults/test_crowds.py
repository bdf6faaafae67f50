"""Many processes and threads on one cache."""

import json

import instrumented
import pytest
from rig import RESOLVE

FACTORS = range(4, 8)
ROOM_FOR_TWO_IMAGES = 9000


def run_processes(rig, factors, env):
    rig.make()
    expected = {factor: rig.cold_image("--set", f"factor={factor}") for factor in factors}
    asked = [factors[number % len(factors)] for number in range(64)]
    started = [
        rig.start(*RESOLVE, "--set", f"factor={factor}", "--json", "-o", f"{number}.bin", env=env)
        for number, factor in enumerate(asked)
    ]
    outputs = [process.communicate(timeout=600) for process in started]
    assert [errors for _, errors in outputs] == [""] * 64
    for number, factor in enumerate(asked):
        assert (rig.dir / f"{number}.bin").read_bytes() == expected[factor]
    rig.assert_tidy()
    return [json.loads(output)["origin"] for output, _ in outputs]


def test_64_processes_compile_a_variant_once(rig):
    assert sorted(run_processes(rig, [5], {})) == ["cache"] * 63 + ["source"]


@pytest.mark.parametrize("locks", ["real-locks", "local-locks"])
def test_64_processes_share_a_cache_that_is_too_small(rig, locks):
    env = {"KBAKE_CACHE_MAX_BYTES": str(ROOM_FOR_TWO_IMAGES)}
    env |= rig.fault(locks, rig.cache) if locks == "local-locks" else {}
    assert run_processes(rig, FACTORS, env).count("source") >= len(FACTORS)
    assert 0 < sum(entry.stat().st_size for entry in rig.entries()) <= ROOM_FOR_TWO_IMAGES


@pytest.mark.parametrize("build", ["plain", "asan", "tsan"])
def test_64_threads_share_handles_and_a_cache_that_is_too_small(rig, build):
    rig.make({"split": True})
    program = instrumented.program(build, "faults_crowd")
    env = {"KBAKE_CACHE_MAX_BYTES": str(ROOM_FOR_TWO_IMAGES), "KBAKE_JOBS": "4"}
    result = rig.run(64, 2, 9, "a.kba", program=program, env=env)
    counts = json.loads(result.stdout)
    assert counts["warnings"] == 0, result.stderr
    assert counts["archive"] and counts["cache"] and counts["source"] >= 4
    assert sum(entry.stat().st_size for entry in rig.entries()) <= ROOM_FOR_TWO_IMAGES
    rig.assert_tidy()


@pytest.mark.parametrize("build", ["asan", "tsan"])
def test_the_builder_on_many_threads_makes_the_same_code_under_sanitizers(rig, build):
    fields = {"archs": ["sm_80", "sm_90"], "profiles": {f"p{n}": {"factor": n} for n in FACTORS}}
    rig.make({"link": "lto", "fallback": ["lto", "ptx"]}, **fields)
    expected = rig.cold_image()
    program = instrumented.program(build, "kbake_program", "kbake")
    for compiled in (8, 0):
        assert rig.build(None, "-j", 4, "--cache-dir", rig.cache, program=program)["compiled"] == compiled
        assert rig.cold_image("--no-compile") == expected
    for shard in (1, 2):
        rig.build(
            None, "--shard", f"{shard}/2", "--cache-dir", rig.cache, output=f"{shard}.kba", program=program
        )
    rig.run(
        "merge", "1.kba", "2.kba", "-o", "b.kba", "--trust", "key.pub", "--key", "key.key", program=program
    )
    rig.run("verify", "b.kba", "--trust", "key.pub", program=program)
    rig.run("list", "b.kba", program=program)
    assert rig.resolve("scale", "sm_100", archive="b.kba", program=program)["origin"] == "lto"
