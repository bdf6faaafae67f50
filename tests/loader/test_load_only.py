"""libkbake-load-only serves what is prebuilt, and nothing else."""

import ctypes as c
import functools
import json
import os

import pytest
from binding import Archive, KbakeError, isolated, library, loaded_libraries
from installed import need
from support import BUILD, SCALE, scale_manifest


def load_only(test):
    @isolated
    @functools.wraps(test)
    def run(*arguments, **keywords):
        os.environ["KBAKE_TEST_LIBRARY"] = "libkbake-load-only.so.0"
        library.cache_clear()
        test(*arguments, **keywords)
        assert "libkbake-load-only" in loaded_libraries()

    return run


@pytest.fixture
def built(project):
    need("sm_80")
    project.write("scale.cu", SCALE)
    manifest = scale_manifest()
    manifest["modules"][0] |= {"fallback": ["source", "ptx"], "generic": True}
    project.build(manifest)
    return project


@load_only
def test_a_hit_loads_and_launches(built):
    trace = built.write("trace", "")
    os.environ.update(FAKE_GPU_DEVICES="sm_86", FAKE_GPU_TRACE=str(trace))
    c.CDLL(str(BUILD / "fake/libcuda.so.1"))
    archive = Archive(built, nvrtc="unused")
    archive.prefetch("scale")
    for options in ({}, {"generic": 1, "constants": "factor=9"}):
        kernel = archive.load("scale", **options).kernel("scale")
        assert (kernel.origin, kernel.block) == ("archive", 128)
        kernel.launch(c.c_void_p())
    assert sum(line.startswith("launch") for line in trace.read_text().splitlines()) == 2


@load_only
def test_a_miss_says_why_and_is_logged_though_the_cache_and_ptx_could_serve(built):
    cache, log = built.dir / "cache", built.dir / "misses"
    assert built.resolve("scale", "sm_90", "--cache-dir", cache)["origin"] == "source"
    with pytest.raises(KbakeError, match="(?s)NO_VARIANT.*no image runs on sm_90.*load-only.*never compiles"):
        Archive(built, cache_dir=cache, miss_log=log).resolve("scale", target="sm_90")
    assert json.loads(log.read_text())["arch"] == "sm_90"


@load_only
def test_edited_sources_are_noticed(built):
    assert Archive(built, source_dir=built.dir).resolve("scale", target="sm_80").kernel("scale").block == 128
    built.write("scale.cu", SCALE.replace("*=", "+="))
    with pytest.raises(KbakeError, match="OUTDATED.*other sources.*load-only"):
        Archive(built, source_dir=built.dir).resolve("scale", target="sm_80")


@load_only
def test_it_says_that_it_does_not_record(built):
    archive = Archive(built, record_file="run.json")
    assert ["record" in message for message in archive.messages] == [True]
    assert not (built.dir / "run.json").exists()
