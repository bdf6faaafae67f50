"""The Python module, with no GPU."""

import gc
import os
import pickle
import signal
import sys
import threading
import time

import pytest
from binding import isolated
from installed import find, need
from manual import follow, page, python_blocks


@pytest.fixture
def archive(kbake, project, monkeypatch):
    need("sm_80", "sm_90")
    project.build_scale()
    monkeypatch.chdir(project.dir)
    return kbake.open("a.kba", trusted_key_file="key.pub", no_cache=True)


def test_the_manuals_first_example_runs(kbake, project):
    need("sm_80", "sm_90")
    follow(project, page("python.md"))
    project.run("-c", python_blocks(page("python.md"))[0], program=sys.executable)


def test_a_kernel_has_its_report_and_outlives_its_archive(kbake, project, archive):
    data, keys = (project.dir / "a.kba").read_bytes(), (project.dir / "key.pub").read_text()
    module = kbake.open(data, trusted_keys=keys).resolve("scale", target="sm_86")
    assert list(module) == ["scale"]
    kernel = module["scale"]
    del data, module
    gc.collect()
    assert kernel.image == project.image("scale", "sm_80")
    assert (kernel.max_threads, kernel.parameter_sizes, kernel.parameter_kinds) == (128, (8,), "p")
    assert (kernel.origin, kernel.report.target, kernel.function) == ("archive", "sm_80", 0)
    assert [(info.name, info.generation) for info in archive.info] == [("test", 0)]


def test_constants_come_as_a_dictionary_or_as_text(project, archive):
    kernels = [
        archive.resolve("scale", target="sm_80", constants=c)["scale"] for c in ({"factor": 5}, "factor=5")
    ]
    assert [kernel.origin for kernel in kernels] == ["source"] * 2
    assert kernels[0].image == kernels[1].image == project.image("scale", "sm_80", "--set", "factor=5")


def test_a_prefetch_is_taken(archive):
    archive.prefetch("scale", target="sm_90")
    while not archive.ready("scale", target="sm_90"):
        time.sleep(0.01)
    assert archive.resolve("scale", target="sm_90")["scale"].origin == "source"
    assert not archive.ready("scale", target="sm_90")


@pytest.mark.parametrize(
    ("choice", "kind", "said"),
    [
        ({"mode": "fats"}, LookupError, "unknown mode 'fats'"),
        ({"mode": "determinstic"}, LookupError, "did you mean 'deterministic'"),
        ({"mod": "fast"}, TypeError, "there is no option 'mod'"),
        ({"mode": 3}, TypeError, "takes a text"),
        ({"device": -1}, TypeError, "out of range"),
        ({"device": 2**31}, TypeError, "out of range"),
        ({"constants": {"factor": "1; x=2"}}, TypeError, "a constant is a number"),
        ({"constants": {"factor=1; x": 2}}, TypeError, "not a constant's name"),
    ],
)
def test_a_wrong_choice_raises_kbakes_message(kbake, archive, choice, kind, said):
    with pytest.raises(kind, match=said) as caught:
        archive.resolve("scale", target="sm_80", **choice)
    assert isinstance(caught.value, kbake.Error)


def test_an_untrusted_archive_raises_its_status(kbake, project, archive):
    project.run("keygen", "-o", "other")
    with pytest.raises(kbake.Error, match="not trusted") as caught:
        kbake.open(project.dir / "a.kba", trusted_key_file=project.dir / "other.pub")
    assert pickle.loads(pickle.dumps(caught.value)).status == "KBAKE_ERROR_UNTRUSTED"


def test_the_librarys_warnings_are_pythons(kbake, project, archive):
    trust = {"trusted_key_file": project.dir / "key.pub", "source_digest": "0" * 64, "accept_outdated": True}
    with pytest.warns(RuntimeWarning, match="other sources"):
        kbake.open(project.dir / "a.kba", **trust).resolve("scale", target="sm_80")


def test_other_threads_run_during_a_compile(kbake, project, archive):
    """The compile goes on only once this thread has written to the pipe."""
    os.mkfifo(project.dir / "pipe")
    script = f'#!/bin/sh\ncat {project.dir}/pipe >/dev/null\nexec "$@"\n'
    project.write("wait", script).chmod(0o755)
    options = {"trusted_key_file": project.dir / "key.pub", "prefix": project.dir / "wait", "no_cache": True}
    slow, found = kbake.open(project.dir / "a.kba", compile_timeout=60, **options), []
    thread = threading.Thread(target=lambda: found.append(slow.resolve("scale", target="sm_90")))
    thread.start()
    with open(project.dir / "pipe", "w"):
        (project.dir / "pipe").unlink()
        project.write("pipe", "")
    thread.join()
    assert found[0]["scale"].origin == "source"


def test_a_forked_worker_loads_anew_and_is_refused_old_modules(kbake, archive):
    module = archive.resolve("scale", target="sm_80")
    archive.prefetch("scale", target="sm_90")
    while not archive.ready("scale", target="sm_90"):
        time.sleep(0.01)

    @isolated
    def worker():
        signal.alarm(100)
        os.chdir("/")
        assert archive.resolve("scale", target="sm_90")["scale"].origin == "source"
        assert os.getcwd() == "/"
        with pytest.raises(kbake.Error, match="before a fork"):
            module["scale"]

    worker()
    assert module["scale"].origin == "archive"


@pytest.mark.parametrize("folder", ["cu13", "cuda_nvrtc"])
def test_it_finds_the_nvrtc_that_pip_installed(project, archive, folder):
    """Only that of CUDA 12 reaches the target."""
    need("sm_70")
    (project.dir / "site/nvidia").mkdir(parents=True)
    (project.dir / "site/nvidia" / folder).symlink_to(find("libnvrtc.so.12").parent.parent)
    program = (
        "import sys, kbake; sys.path.append('site')\n"
        "module = kbake.open('a.kba', trusted_key_file='key.pub').resolve('scale', target='sm_70')\n"
        "print(module['scale'].report.compiler)"
    )
    assert "nvrtc 12" in project.run("-c", program, program=sys.executable, env={"KBAKE_TOOLKITS": ""}).stdout
