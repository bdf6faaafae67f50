"""The disk cache's size limit, its command, and whose folders it trusts."""

import pytest
from binding import Archive, isolated
from installed import need


@pytest.fixture(autouse=True)
def built(project):
    need("sm_80")
    project.build_scale()


def origin(project, factor, *words, **options):
    return project.resolve("scale", "sm_80", "--set", f"factor={factor}", *words, **options)["origin"]


def test_the_entry_used_longest_ago_is_evicted(project):
    origin(project, 10)
    base = project.json("cache")["bytes"]
    origin(project, 11)
    limit = ("--cache-max-bytes", project.json("cache")["bytes"] * 2 - base + 1000)
    assert [origin(project, n, *limit) for n in (12, 10, 13)] == ["source", "cache", "source"]
    assert project.json("cache")["bytes"] <= limit[1]
    assert [origin(project, n) for n in (10, 13, 11)] == ["cache", "cache", "source"]


def test_clearing_removes_entries_and_nothing_else(project):
    origin(project, 10, "--cache-dir", "c")
    bystander = project.write("c/entries/notes.txt", "mine")
    before = project.json("cache", "--cache-dir", "c")
    after = project.json("cache", "--cache-dir", "c", "--clear")
    assert before["entries"] == after["removed"] > 0
    assert (after["entries"], after["bytes"]) == (0, 0)
    assert bystander.exists()
    assert origin(project, 10, "--cache-dir", "c") == "source"


def test_a_folder_that_others_can_write_needs_the_applications_consent(project):
    origin(project, 10, "--cache-dir", "c")
    (project.dir / "c").chmod(0o777)
    result = project.resolve(
        "scale", "sm_80", "--set", "factor=10", "--cache-dir", "c", env={"KBAKE_SHARED_CACHE": "1"}
    )
    assert result["origin"] == "source"
    assert "others can write" in result["steps"][1]
    assert origin(project, 10, "--cache-dir", "c", "--shared-cache") == "cache"


@isolated
def test_an_unusable_cache_is_warned_of_once(project):
    archive = Archive(project, cache_dir=project.write("a file", ""))
    for factor in (10, 11):
        assert (
            archive.resolve("scale", target="sm_80", constants=f"factor={factor}").kernel("scale").origin
            == "source"
        )
    assert len(archive.messages) == 1
    assert "without the disk cache" in archive.messages[0]
