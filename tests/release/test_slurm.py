"""build --slurm, against a real Slurm."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from local_slurm import local_slurm
from release_support import KEY, MATRIX, built_project, copy_of, read, wait_until
from support import KBAKE, SCALE


@pytest.fixture(scope="module")
def cluster():
    with local_slurm() as running:
        yield running


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return built_project(tmp_path_factory.mktemp("original"), MATRIX)


@pytest.fixture
def built(original, cluster, tmp_path):
    project = copy_of(original, tmp_path)
    project.env.update(cluster.env)
    yield project
    cluster.drain()


def on_slurm(project, *words, shards=2, **options):
    return project.build(None, "--slurm", "--slurm-shards", shards, *words, output="b.kba", **options)


def hook(project, lines):
    """The option that runs these lines in a task, before each of its compilers starts."""
    script = project.write("hook.sh", f"#!/bin/sh\ncd '{project.dir}'\n{lines}\nexec \"$@\"\n")
    script.chmod(0o755)
    return f"--prefix={script}"


def leftovers(project):
    return list(project.dir.glob("b.kba*"))


def test_the_array_gives_the_same_archive_with_the_sites_options_and_never_sees_the_key(built):
    spy = hook(built, "env > env.$SLURM_ARRAY_TASK_ID; cat b.kba.shards-*/job.sh > script")
    site = ("--slurm-option=--partition=build", "--slurm-option", "--job-name=two words")
    words = ("kbake.json", "-o", "b.kba", "--key", "env:SECRET", "--slurm", "--slurm-shards=3", *site, spy)
    result = built.json(
        "build", *words, env={"SECRET": read(built, "key.key").decode(), "SQUEUE_NAMES": "other"}
    )
    assert read(built, "b.kba") == read(built, "a.kba")
    assert (result["variants"], result["compiled"], result["reused"]) == (12, 8, 4)
    assert (result["slurm"]["shards"], result["slurm"]["resubmitted"]) == (3, 0)
    assert leftovers(built) == [built.dir / "b.kba"]
    assert b"--shard" in read(built, "script")
    for task in (1, 2, 3):
        seen = read(built, f"env.{task}").decode()
        assert f"SLURM_ARRAY_JOB_ID={result['slurm']['jobs'][0]}\n" in seen
        assert "SLURM_JOB_PARTITION=build\n" in seen
        assert "SLURM_JOB_NAME=two words\n" in seen
        assert "SECRET" not in seen + read(built, "script").decode()


def test_names_stay_text(built):
    folder = 'it\'s $(touch here) `touch here` "%j" \\ ;\n#SBATCH --hold'
    built.write(f"{folder}/scale.cu", SCALE)
    built.write(f"{folder}/kbake.json", MATRIX)
    built.run("build", f"{folder}/kbake.json", "-o", f"{folder}/b.kba", *KEY, "--slurm", "--slurm-shards=2")
    assert read(built, f"{folder}/b.kba") == read(built, "a.kba")
    assert not list(built.dir.rglob("here"))


def test_only_the_shard_that_was_killed_is_submitted_again(built):
    kill_once = hook(
        built,
        'echo "$SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID" >> ran\n'
        '[ "$SLURM_ARRAY_TASK_ID" = 2 ] && mkdir killed && kill -KILL "$SLURM_TASK_PID" && exit',
    )
    result = on_slurm(built, kill_once, "-j1")["slurm"]
    first, second = result["jobs"]
    assert set(read(built, "ran").decode().splitlines()) == {f"{first} 1", f"{first} 2", f"{second} 2"}
    assert result["resubmitted"] == 1
    assert read(built, "b.kba") == read(built, "a.kba")


def test_a_shard_that_keeps_failing_ends_the_build_with_its_log(built):
    fail = hook(built, 'echo "$SLURM_ARRAY_JOB_ID" >> ran; [ "$SLURM_ARRAY_TASK_ID" = 2 ] && exit 1')
    error = on_slurm(built, fail, "--slurm-retries=1", status=1)["error"]
    assert "shard 2 of 2 failed in Slurm's state FAILED:\nkbake: error" in error
    assert len(set(read(built, "ran").split())) == 2
    (folder,) = leftovers(built)
    assert Path(error.rsplit(" ", 1)[1]) == folder
    assert (folder / "1.kba").exists()
    assert folder.stat().st_mode & 0o077 == 0


def test_a_compile_error_is_shown_and_not_retried(built):
    built.write("scale.cu", SCALE.replace("x[threadIdx.x]", "undeclared"))
    words = ("build", "kbake.json", "-o", "b.kba", "--slurm", "--slurm-shards=1", "--nvcc=none")
    message = built.run(*words, status=1).stderr
    assert "undeclared" in message
    assert "submitted again" not in message


def test_an_option_that_sbatch_refuses_is_reported(built):
    assert "nowhere" in on_slurm(built, "--slurm-option=--partition=nowhere", status=1)["error"]
    assert not leftovers(built)


def start(project, *words):
    words = [KBAKE, "build", "kbake.json", "-o", "b.kba", *KEY, "--slurm", "--slurm-shards=2", *words]
    env = {**os.environ, **project.env}
    return subprocess.Popen(words, cwd=project.dir, env=env, stderr=subprocess.PIPE, text=True)


def test_an_interrupt_cancels_the_array(built, cluster):
    with start(built, hook(built, "touch running; sleep 600")) as process:
        wait_until((built.dir / "running").exists)
        process.send_signal(signal.SIGTERM)
        assert "interrupted" in process.communicate()[1]
    assert process.returncode == -signal.SIGTERM
    assert not cluster.ask("squeue", "--noheader")
    assert not leftovers(built)


def test_a_source_that_is_edited_while_the_array_is_queued_is_an_error(built, cluster):
    with start(built, "--slurm-option=--hold") as process:
        job = process.stderr.readline().split()[2]
        built.write("scale.cu", SCALE.replace("*=", "+="))
        cluster.ask("scontrol", "release", job)
        assert "not of the build that was planned here" in process.stderr.read()
    assert process.returncode == 1
    assert not (built.dir / "b.kba").exists()


def test_without_slurm_the_error_names_sbatch(original, tmp_path):
    project = copy_of(original, tmp_path)
    assert "sbatch is not on PATH" in on_slurm(project, env={"PATH": str(tmp_path)}, status=1)["error"]
    assert not leftovers(project)
