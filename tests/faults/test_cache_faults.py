"""Whatever is wrong with the cache's folder, the application gets the right code."""

import fcntl
import hashlib
import json
import os
import signal
from contextlib import ExitStack

import instrumented
import pytest
from rig import BUILD_A, RESOLVE, wait_until

MISS = (*RESOLVE, "--set", "factor=5", "--json", "-o", "image.bin")


@pytest.fixture
def serve(rig):
    """Runs a miss, checks the image, and returns its origin and the warnings."""
    rig.make()
    expected = rig.cold_image("--set", "factor=5")

    def run(*words, **options):
        result = rig.run(*words, *MISS, **options)
        assert (rig.dir / "image.bin").read_bytes() == expected
        return json.loads(result.stdout)["origin"], result.stderr.splitlines()

    return run


def stall(rig):
    """Starts a miss that holds the cache's lock and never finishes."""
    holder = rig.start(
        *MISS, env={"KBAKE_PREFIX": rig.script("stall", "touch held; exec cat <&3 >/dev/null")}
    )
    wait_until((rig.dir / "held").exists, "the lock is held")
    return holder


def test_a_killed_holder_of_the_lock_delays_nobody(rig, serve):
    holder = stall(rig)
    waiter = rig.start(*MISS)
    holder.kill()
    holder.communicate()
    assert json.loads(waiter.communicate(timeout=120)[0])["origin"] == "source"
    assert serve() == ("cache", [])
    rig.assert_tidy()


@pytest.mark.parametrize("env", [{"KBAKE_COMPILE_TIMEOUT": "4"}, {"KBAKE_NO_CACHE_LOCK": "1"}])
def test_a_stopped_holder_of_the_lock_is_not_waited_for_without_end(rig, serve, env):
    holder = stall(rig)
    try:
        holder.send_signal(signal.SIGSTOP)
        assert serve(env=env) == ("source", [])
    finally:
        holder.kill()
        holder.communicate()


@pytest.mark.parametrize("fault", ["no-locks", "local-locks"])
def test_the_cache_works_without_locks(rig, serve, fault):
    env = rig.fault(fault, rig.cache)
    assert [serve(env=env), serve(env=env)] == [("source", []), ("cache", [])]
    assert rig.mark.exists()
    rig.assert_tidy()


@pytest.mark.parametrize("fault", ["unseen", "stale"])
def test_entries_that_cannot_be_seen_or_removed_are_misses_and_are_kept(rig, serve, fault):
    assert serve(env=rig.fault(fault, rig.cache) | {"KBAKE_CACHE_MAX_BYTES": "1"}) == ("source", [])
    assert serve(env=rig.fault(fault, rig.cache)) == ("source", [])
    assert rig.mark.exists()
    assert serve() == ("cache", [])


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data, other: b"", id="empty"),
        pytest.param(lambda data, other: data[:40], id="cut in the head"),
        pytest.param(lambda data, other: data[:-1], id="cut by a byte"),
        pytest.param(lambda data, other: data + b"\0", id="longer"),
        pytest.param(lambda data, other: data[:72] + bytes(len(data) - 72), id="zeros after a power cut"),
        pytest.param(lambda data, other: data[:40] + hashlib.sha256(b"x").digest() + b"x", id="no image"),
        pytest.param(lambda data, other: other, id="another key's"),
    ],
)
def test_a_damaged_entry_is_replaced(rig, serve, damage):
    rig.run(*RESOLVE, "--set", "factor=6")
    other = max((entry.read_bytes() for entry in rig.entries()), key=len)
    serve()
    for entry in rig.entries():
        entry.write_bytes(damage(entry.read_bytes(), other))
    assert [serve(), serve()] == [("source", []), ("cache", [])]


def test_files_that_cannot_be_found_by_their_names_neither_block_nor_pile_up(rig, serve):
    origin, warnings = serve(env=rig.fault("nameless", rig.cache))
    assert origin == "source" and len(warnings) == 1
    rig.assert_tidy()


def test_a_pipe_in_place_of_an_entry_does_not_block(rig, serve):
    serve()
    for entry in rig.entries():
        entry.unlink()
        os.mkfifo(entry, 0o600)
    assert [serve(), serve()] == [("source", []), ("cache", [])]


@pytest.mark.parametrize(
    ("fault", "cause"), [("full", "No space"), ("quota", "quota"), ("read-only", "Read-only")]
)
@pytest.mark.parametrize("used_before", [False, True])
def test_a_cache_that_cannot_be_written_is_warned_of_once(rig, serve, fault, cause, used_before):
    if used_before:
        rig.run(*RESOLVE, "--set", "factor=6")
    origin, warnings = serve(env=rig.fault(fault, rig.cache))
    assert origin == "source" and len(warnings) == 1
    assert "disk cache" in warnings[0] and cause in warnings[0]
    rig.assert_tidy()


def test_a_read_only_cache_still_serves(rig, serve):
    serve()
    assert serve(env=rig.fault("read-only", rig.cache)) == ("cache", [])


def test_the_disk_may_fill_at_any_point_of_a_miss(rig, serve):
    for first in range(1, 1000):
        rig.run("cache", "--clear")
        origin, warnings = serve(env=rig.fault("full", rig.cache, first))
        assert origin == "source" and len(warnings) <= 1
        rig.assert_tidy()
        if not rig.mark.exists():
            break
    assert first > 10


@pytest.mark.parametrize("home", ["", "/dev/null/home"])
def test_a_user_with_no_home_is_warned_once(serve, home):
    origin, warnings = serve(env={"HOME": home, "XDG_CACHE_HOME": "", "KBAKE_CACHE_DIR": ""})
    assert origin == "source" and len(warnings) == 1 and "disk cache" in warnings[0]


def test_a_cache_that_others_can_write_to_is_not_read(rig, serve):
    serve()
    (rig.cache / "entries").chmod(0o777)
    origin, warnings = serve()
    assert origin == "source" and "others can write" in warnings[0]


def test_an_unusable_tmpdir_is_passed_over(rig, serve):
    assert serve(env={"TMPDIR": str(rig.dir / "absent")}) == ("source", [])


def test_a_limit_on_file_size_does_not_end_the_application(rig, serve):
    """A write past the limit raises SIGXFSZ, which this application does not handle."""
    limited = rig.script("limited", 'ulimit -f 1; exec "$@"')
    rig.write("misses", "#" * 2048)
    words = (instrumented.program("plain", "faults_crowd"), 1, 1, 2, "a.kba")
    assert "File too large" in rig.run(*words, program=limited, status=1).stderr
    logging = {"KBAKE_MISS_LOG": "misses", "KBAKE_NO_COMPILE": "1"}
    assert "miss log" in rig.run(*words, program=limited, env=logging, status=1).stderr
    rig.assert_tidy()


def test_a_sweep_spares_the_files_of_live_processes_and_of_other_hosts(rig, serve):
    serve()
    held, foreign, old = (rig.write(f"cache/tmp/.kbake-tmp-{name}", "") for name in ("a.lock", "b", "c"))
    os.utime(old, (0, 0))
    with ExitStack() as stack:
        fcntl.flock(stack.enter_context(open(held)), fcntl.LOCK_EX)
        rig.run("cache")
    assert rig.temporaries() == [held, foreign]


def test_a_build_goes_on_when_its_cache_is_full(rig):
    expected = rig.make()
    (rig.dir / "a.kba").unlink()
    result = rig.run(*BUILD_A, "--cache-dir", rig.cache, env=rig.fault("quota", rig.cache))
    assert result.stderr.count("disk cache") == 1
    assert (rig.dir / "a.kba").read_bytes() == expected
