"""Kills and full disks at each call that changes a file, and compilers that crash or hang."""

import shutil
import signal
import sys

import instrumented
import pytest
from rig import BUILD_A, RESOLVE, wait_until
from support import KBAKE, ROOT

MISS = (*RESOLVE, "--set", "factor=5")
TOOLCHAIN = {"compiler": "toolchain"}
VERSION = 'case $1 in --version) echo "release 13.0, V13.0.88"; exit;; esac\n'
HANG = VERSION + 'sleep 600 &\ntouch "$(dirname "$0")/hanging"\nwait'


def each_point(rig, fault, **where):
    """The environment for each point at which the fault can strike, and then for one past the last."""
    for first in range(1, 1000):
        yield rig.fault(fault, first=first, **where)
        if not rig.mark.exists():
            assert first > 5
            return
    pytest.fail("the calls never end")


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_build_that_is_struck_at_any_point_leaves_a_whole_archive(rig, fault):
    new = rig.make(version="2")
    old = rig.make(version="1")
    rig.manifest(version="2")
    archive, words = rig.dir / "a.kba", (*BUILD_A, "-j", 1, "--cache-dir", rig.cache)
    for env in each_point(rig, fault, within=rig.dir if fault == "full" else ""):
        shutil.rmtree(rig.cache, ignore_errors=True)
        archive.write_bytes(old)
        result = rig.run(*words[:3], archive, *words[4:], env=env, status=None)
        if fault == "kill":
            assert result.returncode == (-signal.SIGKILL if rig.mark.exists() else 0)
            assert archive.read_bytes() in (old, new)
        else:
            assert archive.read_bytes() == (old if result.returncode else new)
            assert result.returncode == 0 or (result.returncode == 1 and "No space left" in result.stderr)
            rig.assert_tidy()
        wait_until(lambda: not rig.processes(), "the workers have ended")
        rig.run(*words)
        assert archive.read_bytes() == new
        assert len(rig.temporaries()) <= 1  # A run that starts no worker does not sweep TMPDIR.
    rig.assert_tidy()


def test_an_application_that_is_killed_at_any_point_of_a_miss_harms_no_other(rig):
    rig.make()
    expected = rig.cold_image("--set", "factor=5")
    for env in each_point(rig, "kill"):
        shutil.rmtree(rig.cache, ignore_errors=True)
        result = rig.run(*MISS, env=env, status=None)
        assert result.returncode == (-signal.SIGKILL if rig.mark.exists() else 0)
        wait_until(lambda: not rig.processes(), "the workers have ended")
        assert rig.image("scale", "sm_80", "--set", "factor=5") == expected
        assert len(rig.temporaries()) <= 2
    rig.assert_tidy()


@pytest.mark.parametrize(("fault", "cause"), [("kill", "signal 9"), ("full", "No space left")])
def test_a_worker_that_is_struck_at_any_point_fails_its_variant_with_the_cause(rig, fault, cause):
    rig.make()
    expected = rig.cold_image("--set", "factor=5")
    for env in each_point(rig, fault, worker=True):
        shutil.rmtree(rig.cache, ignore_errors=True)
        result = rig.run(*MISS, env=env, status=None)
        assert result.returncode == 0 or (result.returncode == 1 and cause in result.stderr), result.stderr
        rig.assert_tidy()
        assert rig.image("scale", "sm_80", "--set", "factor=5") == expected


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param(VERSION + "ulimit -c 0; kill -SEGV $$", "crashed with signal 11", id="crashes"),
        pytest.param(VERSION + "kill -KILL $PPID; sleep 600", "crashed with signal 9", id="ends its worker"),
        pytest.param(HANG, "did not finish in 2 seconds", id="hangs"),
        pytest.param("sleep 600", "did not finish in 2 seconds", id="hangs when asked its version"),
        pytest.param(VERSION + "exec yes", "did not finish in 2 seconds", id="prints without end"),
        pytest.param(VERSION + "exit 3", "status 3", id="fails in silence"),
        pytest.param(VERSION + "exit 0", "output", id="writes nothing"),
        pytest.param(
            VERSION + 'for out; do :; done; echo junk >"$out"', "did not preprocess", id="writes junk"
        ),
        pytest.param(
            VERSION + 'for out; do :; done; echo kbake_tail >"$out"; : >.kbake/kbake-main-0.ptx',
            "not code for the target",
            id="writes no code",
        ),
    ],
)
def test_a_bad_compiler_fails_its_variant_and_nothing_else(rig, body, cause):
    old = rig.make()
    env = {"KBAKE_NVCC": rig.script("nvcc", body)}
    env |= {"KBAKE_COMPILE_TIMEOUT": "2"} if "seconds" in cause else {}
    rig.manifest(TOOLCHAIN)
    assert cause in rig.run(*BUILD_A, "--cache-dir", rig.cache, env=env, status=1).stderr
    assert (rig.dir / "a.kba").read_bytes() == old
    rig.assert_tidy()


def test_a_compiler_that_crashes_in_an_application_gives_way_to_the_next_step(rig):
    rig.make(TOOLCHAIN | {"fallback": ["source", "ptx"]})
    env = {"KBAKE_NVCC": rig.script("nvcc", VERSION + "ulimit -c 0; kill -SEGV $$")}
    result = rig.resolve("scale", "sm_90", env=env)
    assert result["origin"] == "ptx" and "crashed with signal 11" in str(result["steps"])
    rig.assert_tidy()


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name
)
def test_a_hanging_compiler_and_its_children_end_with_the_builder(rig, number):
    old = rig.make()
    rig.manifest(TOOLCHAIN)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    builder = rig.start(*BUILD_A, env={"KBAKE_NVCC": rig.script("nvcc", HANG)})
    signal.signal(signal.SIGINT, previous)
    wait_until((rig.dir / "hanging").exists, "the compiler runs")
    assert len(rig.processes()) >= 3
    builder.send_signal(number)
    builder.communicate(timeout=120)
    assert builder.returncode == -number
    wait_until(lambda: not rig.processes(), "the compiler has ended")
    assert number == signal.SIGKILL or not rig.temporaries()
    assert (rig.dir / "a.kba").read_bytes() == old == rig.make()
    rig.assert_tidy()


def miss_with_sigchld_ignored(rig, env):
    """Through the library, since the kbake program restores the signal."""
    application = """import binding, signal, types
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
archive = binding.Archive(types.SimpleNamespace(dir=".", env={}))
try:
    print(archive.resolve("scale", target="sm_80", constants="factor=5").kernel("scale").origin)
except binding.KbakeError as error:
    print(error)
"""
    env = env | {"PYTHONPATH": str(ROOT / "tests")}
    env["LD_PRELOAD"] = env.get("LD_PRELOAD", "") + " libcrypto.so.3"  # where the shim can find it
    return rig.run("-c", application, program=sys.executable, env=env).stdout


def test_an_application_that_ignores_its_children_can_compile(rig):
    rig.make()
    assert miss_with_sigchld_ignored(rig, {}) == "source\n"
    rig.assert_tidy()


def test_a_worker_that_the_application_has_reaped_gets_no_signal(rig):
    rig.make()
    env = rig.fault("no-signals") | {"KBAKE_PREFIX": "true"}
    assert "crashed" in miss_with_sigchld_ignored(rig, env)
    assert not rig.mark.exists()
    rig.run(*MISS, env=env, status=1)
    assert rig.mark.exists()


def test_an_application_with_no_standard_streams_can_compile(rig):
    rig.make()
    expected = rig.cold_image("--set", "factor=5")
    closed = rig.script("closed", 'exec "$@" <&- 2>&-')
    rig.run(KBAKE, *MISS, "-o", "served.bin", program=closed)
    assert (rig.dir / "served.bin").read_bytes() == expected


@pytest.mark.parametrize("env", [{}, {"KBAKE_NO_COMPILE": "1"}], ids=["compiling", "looking"])
def test_an_application_may_exit_in_the_middle_of_a_prefetch(rig, env):
    rig.make()
    for microseconds in range(0, 20000, 1000):
        rig.run(microseconds, "a.kba", program=instrumented.program("plain", "faults_quit"), env=env)
    wait_until(lambda: not rig.processes(), "the workers have ended")
    rig.run(*RESOLVE, "--set", "factor=1000")
    rig.assert_tidy()


def test_too_few_file_descriptors_give_an_error_and_spoil_nothing(rig):
    rig.make()
    expected = rig.cold_image("--set", "factor=5")
    statuses = set()
    for most in range(4, 14):
        shutil.rmtree(rig.cache, ignore_errors=True)
        result = rig.run(KBAKE, *MISS, program=rig.script("few", f'ulimit -n {most}; exec "$@"'), status=None)
        statuses.add(result.returncode)
        assert result.returncode == 0 or "kbake: error" in result.stderr
        assert rig.image("scale", "sm_80", "--set", "factor=5") == expected
    assert statuses == {0, 1}
    rig.assert_tidy()
