"""--shard, merge and split."""

import pytest
from installed import need
from release_support import KEY, MATRIX, TRUST, built_project, copy_of, flip, read, rebuild
from support import SCALE, scale_manifest


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    project = built_project(tmp_path_factory.mktemp("whole"), MATRIX)
    for i in (1, 2, 3):
        rebuild(project, f"{i}.kba", "--shard", f"{i}/3", *KEY)
    return project


@pytest.fixture
def built(whole, tmp_path):
    return copy_of(whole, tmp_path)


def merge(project, *inputs, status=0):
    return project.run("merge", *inputs, "-o", "b.kba", *TRUST, *KEY, status=status)


def refusal(project, *inputs):
    message = merge(project, *inputs, status=1).stderr
    assert not (project.dir / "b.kba").exists()
    assert not list(project.dir.glob(".kbake-tmp-*"))
    return message


def split(project, by):
    return project.json("split", "a.kba", "-o", "pieces", "--by", by, *TRUST, *KEY)["pieces"]


def test_shards_compiled_afresh_share_the_work_and_merge_to_the_whole(built):
    counts = [built.build(None, "--shard", f"{i}/3", output=f"{i}.kba") for i in (1, 2, 3)]
    plan = built.json("plan", "kbake.json")
    assert sum(each["compiled"] for each in counts) == plan["distinct"] == 8
    assert sum(each["variants"] for each in counts) == plan["variants"] == 12
    assert all(each["compiled"] for each in counts)
    merged = built.json("merge", "3.kba", "1.kba", "2.kba", "-o", "b.kba", *TRUST, *KEY)
    assert read(built, "b.kba") == read(built, "a.kba")
    assert merged == {"inputs": 3, "variants": 12, "bytes": len(read(built, "a.kba"))}


@pytest.mark.parametrize("count", [1, 2, 20])
def test_any_count_of_shards_merges_though_some_are_empty(built, count):
    names = [f"s{i}.kba" for i in range(1, count + 1)]
    for i, name in enumerate(names, 1):
        rebuild(built, name, "--shard", f"{i}/{count}", *KEY)
    merge(built, *names)
    assert read(built, "b.kba") == read(built, "a.kba")


def test_a_shard_given_twice_does_no_harm(built):
    merge(built, "1.kba", "2.kba", "2.kba", "3.kba")
    assert read(built, "b.kba") == read(built, "a.kba")


def test_missing_shards_are_named(built):
    assert "missing shard 2 of 3" in refusal(built, "1.kba", "3.kba", "3.kba")
    assert "missing shards 2-3 of 3" in refusal(built, "1.kba")
    rebuild(built, "other.kba", "--shard", "1/20", *KEY)
    assert "all the shards of one count" in refusal(built, "1.kba", "other.kba")


@pytest.mark.parametrize(
    ("fields", "source", "cause"),
    [
        ({"name": "other"}, SCALE, "its name is 'other'"),
        ({"version": "2"}, SCALE, "its version is '2'"),
        ({"generation": 7}, SCALE, "its generation is 7"),
        ({"modes": ["standard"]}, SCALE, "its matrix differs"),
        ({}, SCALE.replace("*=", "+="), "its sources"),
    ],
    ids=["name", "version", "generation", "matrix", "sources"],
)
def test_a_shard_of_another_build_is_named_with_the_difference(built, fields, source, cause):
    built.write("scale.cu", source)
    built.write("kbake.json", {**MATRIX, **fields})
    rebuild(built, "2.kba", "--shard", "2/3", *KEY)
    assert f"2.kba is of another build than 1.kba: {cause}" in refusal(built, "1.kba", "2.kba", "3.kba")


def test_shards_from_two_releases_of_a_compiler_conflict_or_warn(built):
    need("sm_70", "sm_110")
    used = built.json("list", "a.kba")["variants"][0]["compiler"]
    found = built.json("doctor")["compilers"]
    others = [
        each["path"] for each in found if each["name"] == "nvrtc" and each["version"] not in (used, None)
    ]
    built.build(None, "--shard", "2/3", "--nvrtc", others[0], output="old.kba")
    message = refusal(built, "1.kba", "2.kba", "3.kba", "old.kba")
    assert "old.kba conflicts with 2.kba: they hold different code for scale sm_" in message
    assert used in message
    assert "warning: module 'scale' was compiled for sm_" in merge(built, "1.kba", "old.kba", "3.kba").stderr


def test_an_altered_or_untrusted_shard_is_refused(built):
    built.run("keygen", "-o", "other")
    rebuild(built, "stranger.kba", "--shard", "2/3", "--key", "other.key")
    assert "stranger.kba: the signature is by key" in refusal(built, "1.kba", "stranger.kba", "3.kba")
    assert "not trusted" in refusal(built, "1.kba", "stranger.kba", "3.kba", "--allow-unsigned")
    flip(built, "2.kba", -1500)
    assert "2.kba: altered" in refusal(built, "1.kba", "2.kba", "3.kba")


def test_unsigned_shards_are_taken_only_on_request(built):
    for i in (1, 2, 3):
        rebuild(built, f"{i}.kba", "--shard", f"{i}/3")
    shards = ("1.kba", "2.kba", "3.kba")
    assert "1.kba: the archive is unsigned (--allow-unsigned" in refusal(built, *shards)
    built.run("merge", *shards, "-o", "b.kba", *KEY, status=2)
    built.run("merge", *shards, "-o", "b.kba", "--allow-unsigned", *KEY)
    assert read(built, "b.kba") == read(built, "a.kba")
    built.run("merge", *shards, "-o", "b.kba", "--allow-unsigned")
    rebuild(built, "unsigned.kba")
    assert read(built, "b.kba") == read(built, "unsigned.kba")


def test_merge_does_not_write_over_a_key(built):
    before = read(built, "key.key")
    built.run("merge", "a.kba", "-o", "key.key", *TRUST, *KEY, status=1)
    assert read(built, "key.key") == before


@pytest.mark.parametrize("shard", ["0/3", "4/3", "3", "1/0", "a/b", "-1/3"])
def test_a_malformed_shard_number_is_wrong_usage(built, shard):
    assert "--shard takes I/N" in rebuild(built, "b.kba", f"--shard={shard}", status=2).stderr


def test_pieces_serve_as_a_folder_and_merge_back(built):
    pieces = split(built, "target")
    assert [(each["path"], each["archs"], each["variants"]) for each in pieces] == [
        ("pieces/a-sm_80.kba", ["sm_80"], 6),
        ("pieces/a-sm_90.kba", ["sm_90"], 6),
    ]
    for arch in ("sm_80", "sm_86", "sm_90"):
        words = ("scale", arch, "--bounds", "wide", "--no-compile")
        assert built.image(*words, archive="pieces") == built.image(*words)
    merge(built, *(each["path"] for each in pieces))
    assert read(built, "b.kba") == read(built, "a.kba")
    assert "no input is for sm_80" in merge(built, "pieces/a-sm_90.kba", status=1).stderr


def test_a_piece_alone_keeps_its_fallbacks_and_sources(built):
    split(built, "target")
    alone = {"archive": "pieces/a-sm_90.kba"}
    assert built.resolve("scale", "sm_120", **alone)["origin"] == "ptx"
    assert built.resolve("scale", "sm_90", "--set", "factor=5", **alone)["origin"] == "source"
    assert "(it has sm_90)" in built.resolve("scale", "sm_80", **alone)["steps"][0]


def test_split_refuses_a_shard_and_warns_of_older_pieces(built):
    words = ("-o", "pieces", *TRUST, *KEY)
    assert "merge the shards first" in built.run("split", "1.kba", "--by", "target", *words, status=1).stderr
    built.run("split", "a.kba", "--by", "colour", *words, status=2)
    split(built, "target")
    assert (
        "a-sm_80.kba is not from this split" in built.run("split", "a.kba", "--by", "vendor", *words).stderr
    )


def test_two_vendors_split_by_vendor_then_by_target_and_merge_back(project):
    need("sm_80", "gfx90a")
    project.write("scale.cu", SCALE)
    project.build(scale_manifest(archs=["gfx90a:xnack-", "sm_80", "gfx908"]))
    pieces = {each["name"]: each["archs"] for each in split(project, "vendor")}
    assert pieces == {"cuda": ["sm_80"], "hip": ["gfx90a:xnack-", "gfx908"]}
    project.run("split", "pieces/a-hip.kba", "-o", "amd", "--by", "target", *TRUST, *KEY)
    assert project.resolve("scale", "gfx90a:xnack-", archive="amd:pieces/a-cuda.kba")["origin"] == "archive"
    merge(project, "amd/a-hip-gfx908.kba", "pieces/a-cuda.kba", "amd/a-hip-gfx90a_xnack-.kba")
    assert read(project, "b.kba") == read(project, "a.kba")


def test_linked_generic_split_and_missed_variants_survive_shards_and_pieces(project):
    need("sm_80")
    project.write("scale.cu", SCALE + 'extern "C" __global__ void zero(float *x) { *x = 0; }\n')
    module = {"sources": ["scale.cu"], "kernels": ["scale", "zero"]}
    modules = [
        {**module, "name": "linked", "link": "lto", "fallback": ["lto"]},
        {**module, "name": "parts", "split": True, "generic": True},
    ]
    project.build(scale_manifest(archs=["sm_80", "sm_90"], modules=modules), "--cache-dir", "cache")
    project.resolve("parts", "sm_120", "--set", "factor=9", "--miss-log", "misses")
    rebuild(project, "a.kba", "--misses", "misses", *KEY)
    for i in (1, 2):
        rebuild(project, f"{i}.kba", "--misses", "misses", "--shard", f"{i}/2", *KEY)
    merge(project, "1.kba", "2.kba")
    assert read(project, "b.kba") == read(project, "a.kba")

    pieces = split(project, "target")
    assert [each["name"] for each in pieces] == ["sm_80", "sm_90", "sm_120"]
    alone = {"archive": "pieces/a-sm_120.kba"}
    assert (
        project.resolve("parts", "sm_120", "--set", "factor=9", "--no-cache", **alone)["origin"] == "archive"
    )
    assert project.resolve("linked", "sm_120", **alone)["origin"] == "lto"
    merge(project, *(each["path"] for each in pieces))
    assert read(project, "b.kba") == read(project, "a.kba")
