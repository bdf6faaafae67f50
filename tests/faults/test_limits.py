"""Input past a limit is refused under a cap on memory and processor time, and stored paths stay in place."""

import os

import pytest
from forge import CATALOG, Forge, frame, number, string, tool
from rig import BUILD_A, RESOLVE
from support import KBAKE

PLAN = ("plan", "kbake.json")


def capped(rig, *words, status=1):
    """The message of a run with 512 MiB of address space and 20 seconds of processor time."""
    caps = rig.script("capped", 'ulimit -v 524288; ulimit -t 20; exec "$@"')
    result = rig.run(KBAKE, *words, program=caps, status=status, env={"MALLOC_ARENA_MAX": "1"})
    assert "out of memory" not in result.stderr
    return result.stderr


def test_a_matrix_of_a_billion_cells(rig):
    rig.manifest(
        modes=[{"name": f"m{i}", "cuda": [f"--maxrregcount={i}"]} for i in range(1000)],
        bounds={f"b{i}": {"scale": i + 1} for i in range(1000)},
        profiles={f"p{i}": {"factor": i} for i in range(1000)},
    )
    assert "1000000000 cells" in capped(rig, *BUILD_A)


@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_json_nested_a_million_deep(rig, opening):
    rig.write("kbake.json", opening * 1_000_000)
    assert "kbake.json:1" in capped(rig, *PLAN)


@pytest.mark.parametrize("role", ["manifest", "commands", "table"])
def test_json_that_is_too_large_for_the_memory_says_so(rig, role):
    rig.write(
        "big.json",
        "[" + "{}," * 3_000_000 + "{}]" if role != "table" else '{"a":[' + "{}," * 3_000_000 + "{}]}",
    )
    rig.manifest(**({"commands": "big.json"} if role == "commands" else {"bounds": {"a": "big.json"}}))
    caps = rig.script("capped", 'ulimit -v 262144; exec "$@"')
    result = rig.run(
        KBAKE, "plan", "big.json" if role == "manifest" else "kbake.json", program=caps, status=1
    )
    assert "big.json: out of memory: the file is too large" in result.stderr


@pytest.mark.parametrize("role", ["manifest", "bounds file", "key", "source"])
@pytest.mark.parametrize("kind", ["sparse", "endless"])
def test_a_file_that_is_too_large(rig, role, kind):
    rig.make()
    huge = rig.write("huge", "")
    os.truncate(huge, 1 << 36)
    name = "huge" if kind == "sparse" else "/dev/zero"
    rig.manifest({"sources": [name]})
    words = {
        "manifest": ("plan", name),
        "bounds file": (*RESOLVE, "--bounds-file", name),
        "key": (*RESOLVE, "--trust", name),
        "source": PLAN,
    }[role]
    message = capped(rig, *words)
    huge.unlink()
    assert name in message and ("limit" in message or (role, kind) == ("source", "endless"))


def doubling(count):
    return "".join(f"#define M{i} M{i + 1}, M{i + 1}\n".replace("M", "KBAKE_LB_m") for i in range(count))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(
            "".join(f"#define KBAKE_LB_k{i} 32\n" for i in range(100_001)), "limit", id="many lines"
        ),
        pytest.param("#define KBAKE_LB_scale KBAKE_LB_scale\n", "itself", id="a cycle"),
        pytest.param(doubling(15) + "#define KBAKE_LB_m15 1\n", "bounds.h:1", id="doubling macros"),
    ],
)
def test_a_bounds_file_past_a_limit(rig, text, cause):
    rig.make()
    rig.write("bounds.h", text)
    assert cause in capped(rig, *RESOLVE, "--bounds-file", "bounds.h")


@pytest.mark.parametrize("opening", ["{", "(", "<", "namespace a {", "template <", "#if 1\n", "__global__ "])
def test_a_source_that_nests_without_end_is_left_to_the_compiler(rig, opening):
    rig.write("scale.cu", (rig.dir / "scale.cu").read_text() + opening * 200_000)
    rig.manifest()
    capped(rig, *PLAN, status=0)


def test_an_include_through_a_folder_that_links_to_itself_ends(rig):
    (rig.dir / "loop").symlink_to(".")
    rig.write("a.h", '#pragma once\n#include "loop/a.h"\n')
    rig.write("scale.cu", '#include "a.h"\n' + (rig.dir / "scale.cu").read_text())
    rig.manifest()
    capped(rig, *PLAN, status=0)


@pytest.fixture
def forge(rig):
    rig.make()
    return Forge(rig.dir / "a.kba")


@pytest.mark.parametrize(
    ("in_frame", "in_reference", "cause"),
    [
        (1 << 60, 1, "not of the size that it claims"),
        (0xFFFFFFFF, 0xFFFFFFFF, "limit"),
        (1, 1 << 30, "not of the size that it claims"),
        (1 << 30, 1 << 30, "not of the size that it claims"),
    ],
)
def test_a_signed_blob_that_claims_to_be_huge(rig, forge, in_frame, in_reference, cause):
    forge.point(forge.code()[0], forge.append(b"\0" + frame(b"x", in_frame), in_reference))
    forge.save()
    assert cause in capped(rig, *RESOLVE)


def test_a_catalog_that_claims_many_elements(rig, forge):
    """`kbake list` reads archives that nobody vouches for."""
    content = number(2) + bytes(4) + number(8_000_000) + bytes(8_000_000)
    stored = tool("zstd", "-c", f"--stream-size={len(content)}", data=content)
    forge.point(CATALOG, forge.append(b"\0" + stored, len(content)))
    forge.save()
    assert "malformed" in capped(rig, "list", "a.kba")


def test_a_long_chain_of_blobs(rig, forge):
    reference = forge.append(b"\0" + frame(b"x"), 1)
    for _ in range(5000):
        reference = forge.append(b"\1" + reference + frame(b"x"), 1)
    forge.point(forge.code()[0], reference)
    forge.save()
    assert "base is malformed" in capped(rig, *RESOLVE)


@pytest.mark.parametrize(
    ("field", "value", "cause"), [("depth", 1000, "malformed"), ("format", 3, "later kbake")]
)
def test_a_signed_header_past_a_limit(rig, forge, field, value, cause):
    forge.set(field, value)
    forge.save()
    assert cause in capped(rig, *RESOLVE)


def store_sources(rig, forge, *files):
    source = b'#include "%s"\n' % files[0][0] + (rig.dir / "scale.cu").read_bytes()
    records = [(b"scale.cu", source, b""), *files]
    forge.replace_sources(number(len(records)) + b"".join(string(x) for row in records for x in row))
    forge.save()


def test_sources_that_are_not_those_of_the_digest_are_never_compiled(rig, forge):
    forge.replace(forge.sources(), forge.content(forge.sources()).replace(b"*=", b"+="))
    forge.save()
    assert "not those that its catalog names" in rig.run(*RESOLVE, "--set", "factor=5", status=1).stderr


@pytest.mark.parametrize(
    "path", ["{dir}/out.h", "a/../../../out.h", "../" * 65 + "out.h", ".kbake/out.h", "a//b"]
)
def test_a_stored_path_that_could_leave_its_folder_is_refused(rig, forge, path):
    store_sources(rig, forge, (path.format(dir=rig.dir).encode(), b"", b""))
    assert "malformed" in rig.run(*RESOLVE, "--set", "factor=5", status=1).stderr
    assert not list(rig.dir.rglob("out.h"))


def test_a_stored_path_that_climbs_stays_in_the_private_folder(rig, forge):
    store_sources(rig, forge, (b"../../../out.h", b"", b""))
    assert rig.resolve("scale", "sm_90", "--keep-temp", "kept")["origin"] == "source"
    assert [path.relative_to(rig.dir).parts[0] for path in rig.dir.rglob("out.h")] == ["kept"]


def test_a_stored_twin_is_never_a_file_outside(rig, forge):
    rig.write("outside.h", "#error a file outside the copy was read\n")
    store_sources(rig, forge, (b"inside.h", b"", b"../../../outside.h"))
    assert "outside the copy" not in rig.run(*RESOLVE, "--set", "factor=5", status=None).stderr
