"""A damaged archive gives the right code or an error."""

import io
import json
import tarfile

import instrumented
import pytest
from forge import CATALOG, Forge
from rig import RESOLVE

VERIFY = ("verify", "a.kba", "--trust", "key.pub")


def spoil(rig, *places):
    forge = Forge(rig.dir / "a.kba")
    for place in places:
        forge.data[forge.span(place).stop - 1] ^= 1
    rig.write("a.kba", bytes(forge.data))


@pytest.mark.parametrize("how", ["flip", "cut"])
@pytest.mark.parametrize(("build", "step"), [("plain", 1), ("asan", 13)])
def test_damage_at_any_offset_gives_the_right_code_or_an_error(rig, how, build, step):
    size = len(rig.make(archs=["sm_80", "sm_90"]))
    program = instrumented.program(build, "faults_damage")
    counts = json.loads(rig.run(how, step, "a.kba", "sm_80", "sm_90", program=program).stdout)
    assert counts["offsets"] == len(range(0, size, step))
    assert counts["right"] and counts["refused"]


def extra_member():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as tar:
        tar.addfile(tarfile.TarInfo("extra"))
    return stream.getvalue()[:512]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda data: data + b"\0", id="a trailing zero"),
        pytest.param(lambda data: data + data, id="a second archive"),
        pytest.param(lambda data: data[:-1024] + extra_member() + data[-1024:], id="an extra member"),
        pytest.param(lambda data: data[:-1024] + extra_member() + data[-512:], id="a member in the padding"),
    ],
)
def test_verify_notices_additions(rig, change):
    rig.write("a.kba", change(rig.make()))
    assert "a.kba: altered" in rig.run(*VERIFY, status=1).stderr


@pytest.mark.parametrize("step", ["source", "lto"])
def test_damaged_code_is_warned_of_and_made_again(rig, step):
    rig.make({"fallback": [step], "link": "lto" if step == "lto" else "whole"})
    intact = rig.cold_image()
    forge = Forge(rig.dir / "a.kba")
    spoil(rig, *(row for row in forge.code() if intact in (forge.content(row) or b"")))
    result = rig.run(*RESOLVE, "--json", "-o", "image.bin")
    assert "warning" in result.stderr and "altered" in result.stderr
    assert json.loads(result.stdout)["origin"] == step
    assert (rig.dir / "image.bin").read_bytes() == intact
    rig.run(*VERIFY, status=1)


def test_damaged_lto_ir_is_warned_of_and_the_sources_serve(rig):
    rig.make({"link": "lto"})
    spoil(rig, *Forge(rig.dir / "a.kba").code())
    result = rig.run(*RESOLVE[:-1], "sm_90", "--json")
    assert json.loads(result.stdout)["origin"] == "source"
    assert "warning" in result.stderr and "altered" in result.stderr


def test_damaged_sources_are_never_compiled(rig):
    rig.make()
    spoil(rig, *Forge(rig.dir / "a.kba").rows())
    message = rig.run(*RESOLVE, status=1).stderr
    assert "archive: " in message and "source: " in message and message.count("altered") >= 2


def test_a_damaged_catalog_is_an_error_even_with_a_warm_cache(rig):
    rig.make()
    rig.run(*RESOLVE, "--set", "factor=5")
    spoil(rig, CATALOG)
    assert "altered" in rig.run(*RESOLVE, "--set", "factor=5", status=1).stderr


def test_blobs_beyond_4_gib_are_served(rig):
    rig.make()
    intact, compiled = rig.cold_image(), rig.cold_image("--set", "factor=5")
    forge = Forge(rig.dir / "a.kba")
    for index, place in enumerate([CATALOG, *forge.rows()]):
        span = forge.span(place)
        forge.point(place, forge.append(bytes(forge.data[span]), forge.raw_size(place), (5 + index) << 30))
        forge.data[span] = bytes(span.stop - span.start)
    forge.save()
    try:
        assert forge.path.stat().st_size > 1 << 32
        assert rig.cold_image("--no-compile") == intact
        assert rig.cold_image("--set", "factor=5") == compiled
    finally:
        forge.path.unlink()
