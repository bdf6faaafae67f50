"""Indexes of one to three levels, on archives from the benchmarks' generator."""

import json
import struct

import pytest
from support import BUILD, SCALE, scale_manifest

DEPTH_AT = 512 + 12
LEAF_ROWS, UPPER_ROWS = 40, 60


@pytest.mark.parametrize(
    ("count", "depth"),
    [
        (1, 0),
        (LEAF_ROWS, 0),
        (LEAF_ROWS + 1, 1),
        (LEAF_ROWS * UPPER_ROWS, 1),
        (LEAF_ROWS * UPPER_ROWS + 1, 2),
    ],
)
def test_every_key_finds_its_own_image_and_no_other_key_finds_one(project, count, depth):
    project.write("scale.cu", SCALE)
    project.write("kbake.json", scale_manifest())
    project.run("kbake.json", count, "key.key", "a.kba", program=BUILD / "bin" / "kbake-bench-synthetic")
    assert struct.unpack_from("<I", (project.dir / "a.kba").read_bytes(), DEPTH_AT) == (depth,)

    lookup = BUILD / "bin" / "kbake-bench-lookup"
    assert json.loads(project.run("a.kba", "key.pub", 0, count, program=lookup).stdout)["found"] == count
    for absent in range(count, count + 20):
        assert (
            "KBAKE_ERROR_NO_VARIANT"
            in project.run("a.kba", "key.pub", absent, 1, program=lookup, status=1).stderr
        )
