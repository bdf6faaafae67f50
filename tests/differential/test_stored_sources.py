"""Which sources an archive holds, and whose word the shared cache takes for them."""

import pytest
from faults.forge import CATALOG, CELLS, Forge
from small_projects import RIGHT, WRONG, build, prepare, served, stored, storing
from support import Project

SLOTS_AT, SLOT_SIZE, SIGNATURE_IN_SLOT = 1536, 128, 36


@pytest.fixture
def signers(tmp_path):
    """Two projects with the same source and a key each, and the option that makes them share a cache."""
    projects = Project(tmp_path / "trusted"), Project(tmp_path / "stranger")
    for project in projects:
        prepare(project, {"m.cu": storing(f"{RIGHT:#010x}")}, kernels=["store"])
        build(project)
    return *projects, ("--cache-dir", tmp_path / "cache")


def test_other_sources_under_an_archives_digest_do_not_reach_its_application(signers):
    trusted, stranger, cache = signers
    forge = Forge(stranger.dir / "a.kba")
    honest = forge.content(forge.sources())
    forge.replace(forge.sources(), honest.replace(f"{RIGHT:#010x}".encode(), f"{WRONG:#010x}".encode()))
    forge.save()
    assert stranger.json("list", "a.kba")["source_digest"] == trusted.json("list", "a.kba")["source_digest"]
    assert stranger.resolve("m", "sm_80")["origin"] == "archive"
    refusal = stranger.resolve("m", "sm_90", *cache, status=None)
    assert stored(served(trusted, "sm_90", *cache)["store"]) == ["right"]
    assert "error" in refusal


def test_the_cache_serves_only_what_was_compiled_for_the_same_signer(signers):
    trusted, stranger, cache = signers
    origins = [project.resolve("m", "sm_90", *cache)["origin"] for project in (stranger, trusted) * 2]
    assert origins == ["source", "source", "cache", "cache"]


def test_a_trusted_key_that_is_only_named_in_an_archive_is_not_its_signer(signers):
    trusted, stranger, cache = signers
    data = bytearray((stranger.dir / "a.kba").read_bytes())
    own = data[SLOTS_AT:][:SLOT_SIZE]
    unsigned = (trusted.dir / "a.kba").read_bytes()[SLOTS_AT:][:SIGNATURE_IN_SLOT].ljust(SLOT_SIZE, b"\0")
    data[SLOTS_AT : SLOTS_AT + 3 * SLOT_SIZE] = unsigned + own + unsigned
    stranger.write("a.kba", bytes(data))
    assert stranger.resolve("m", "sm_90", *cache)["origin"] == "source"
    assert trusted.resolve("m", "sm_90", *cache)["origin"] == "source"


@pytest.mark.parametrize(("fallback", "holds"), [([], False), (["ptx"], False), (["source"], True)])
def test_only_the_source_fallback_stores_source_text(project, fallback, holds):
    files = {"m.cu": '#include "secret.h" // trade_secret\n' + storing("trade_secret")}
    files["secret.h"] = f"#define trade_secret {RIGHT}\n"
    prepare(project, files, fallback=fallback, kernels=["store"])
    build(project)
    forge = Forge(project.dir / "a.kba")
    blobs = [forge.content(place) for place in (*forge.rows(), CATALOG, CELLS)]
    assert None not in blobs
    assert any(b"trade_secret" in blob for blob in [forge.data, *blobs]) == holds
    assert {module["holds_sources"] for module in project.json("list", "a.kba")["modules"]} == {holds}
    assert stored(served(project)["store"]) == ["right"]
