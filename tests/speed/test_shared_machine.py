"""A build keeps to what the machine and the build around it allow, and has a cache unasked."""

import os
import shlex
import subprocess

import pytest
from installed import need
from support import KBAKE, SCALE, scale_manifest

BUILD = ("build", "kbake.json", "-o", "a.kba", "--json")
# A worker notes how many are alive as it starts, and stays long enough for others to come.
PREFIX = """#!/bin/sh
echo $$ >>{0}/workers
sleep 0.3
xargs ps -o stat= -p <{0}/workers | grep -vc Z >>{0}/crowds
exec "$@"
"""
GIGABYTE = 10**9


@pytest.fixture
def matrix(project):
    need("sm_80")
    project.write("scale.cu", SCALE)
    project.write("kbake.json", scale_manifest(modes=["standard", "fast", "deterministic"]))
    return project


def test_the_default_cache_is_used_unless_it_is_turned_off(matrix):
    default = {"KBAKE_BUILD_CACHE": ""}
    assert matrix.json(*BUILD, "--no-cache", env=default)["compiled"] == 3
    assert not (matrix.dir / "xdg/kbake/build").exists()
    assert [matrix.json(*BUILD, env=default)["compiled"] for _ in range(2)] == [3, 0]
    assert (matrix.dir / "xdg/kbake/build/entries").is_dir()
    assert matrix.json(*BUILD, "--no-cache", env=default)["compiled"] == 3
    assert [matrix.json(*BUILD, env={"KBAKE_BUILD_CACHE": "own"})["compiled"] for _ in range(2)] == [3, 0]


def test_the_module_that_took_longest_starts_first(matrix):
    slow = "template <int N> __device__ float f(float x) { return sinf(f<N - 1>(x)); }\n"
    slow += "template <> __device__ float f<0>(float x) { return x; }\n"
    matrix.write("slow.cu", slow + "__global__ void k(float *x) { *x = f<60>(*x); }")
    matrix.write("long.cu", f"// {'.' * 5000}\n__global__ void k() {{}}")
    modules = [{"name": name, "sources": f"{name}.cu", "compiler": "rtc"} for name in ("long", "slow")]
    firsts = []
    for arch in ("sm_80", "sm_86"):
        matrix.write("kbake.json", {"name": "test", "archs": [arch], "modules": modules})
        firsts.append(matrix.run(*BUILD, "-j1", "--cache-dir", "cache").stderr.split()[1])
    assert firsts == ["long", "slow"]


def most_at_once(project):
    return max(map(int, (project.dir / "crowds").read_text().split()))


@pytest.fixture
def watched(matrix):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one core")
    matrix.write("prefix", PREFIX.format(matrix.dir)).chmod(0o755)
    matrix.env["KBAKE_PREFIX"] = str(matrix.dir / "prefix")
    return matrix


@pytest.mark.parametrize("tokens", [b"", b"x"])
def test_a_build_takes_its_further_jobs_from_the_job_server_and_returns_them(watched, tokens):
    os.mkfifo(watched.dir / "server")
    server = os.open(watched.dir / "server", os.O_RDWR)
    os.write(server, tokens)
    watched.run(*BUILD, env={"MAKEFLAGS": f" -j2 --jobserver-auth=fifo:{watched.dir}/server"})
    os.write(server, b".")
    assert os.read(server, 10) == tokens + b"."
    os.close(server)
    assert most_at_once(watched) == 1 + len(tokens)


def test_a_build_under_make_leaves_another_rule_its_job(watched):
    other = "other:\n\twhile [ ! -e done ]; do sleep 0.1; done\n"
    watched.write("Makefile", f"all: other ours\n{other}ours:\n\t+{KBAKE} {shlex.join(BUILD)}; touch done\n")
    watched.run("-j2", program="make")
    assert most_at_once(watched) == 1 and (watched.dir / "a.kba").exists()


@pytest.mark.parametrize(
    ("files", "jobs"),
    [
        ({"memory.max": "max"}, 2),
        ({"memory.max": 8 * GIGABYTE, "memory.stat": f"anon {7 * GIGABYTE}\nfile 0"}, 1),
        ({"cpu.max": "100000 100000"}, 1),
    ],
)
def test_the_default_job_count_fits_the_control_group(watched, files, jobs):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("no mount namespace")
    for name, text in files.items():
        watched.write(f"group/{name}", str(text))
    script = 'mount --bind group /sys/fs/cgroup && mount --bind cgroup /proc/$$/cgroup && exec "$@"'
    watched.write("cgroup", "0::/job/step\n")
    watched.run("-rm", "sh", "-c", script, "sh", KBAKE, *BUILD, program="unshare")
    assert min(most_at_once(watched), 2) == jobs
