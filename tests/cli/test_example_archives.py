"""The example manifests: every image is for its target and has its set's bounds."""

import pytest
from code_objects import CodeObject
from examples import example
from installed import need
from support import ROOT


@pytest.mark.parametrize(
    ("name", "archs"),
    [
        ("tracker", "sm_75 sm_80 sm_90 sm_100 sm_120 gfx906 gfx908 gfx90a gfx1030"),
        ("tracker-rocm6", "gfx942 gfx1100"),
    ],
)
def test_every_image_has_its_target_and_bounds(project, name, archs):
    manifest, content = ROOT / "manifests" / f"{name}.json", example(name)
    need(*archs.split())
    # For time, one module has every cell, and the others each mode and each set once.
    others = [module["name"] for module in content["modules"] if module["name"] != "cluster"]
    content["exclude"] = [
        {"profile": "online"},
        {"module": others, "mode": "fast", "bounds": "tuned"},
        {"module": others, "mode": "deterministic", "bounds": "default"},
    ]
    if "sort" in others:
        content["exclude"] += [{"module": "sort", "bounds": "tuned", "arch": ["sm_75", "sm_80", "sm_100"]}]
    project.build(content)
    project.run("verify", "a.kba", "--trust", "key.pub")

    variants = project.json("list", "a.kba")["variants"]
    axes = {(v["arch"], v["mode"], v["bounds"]) for v in variants}
    sets = ("default", "tuned")
    assert axes == {(a, m, s) for a in archs.split() for m in ("fast", "deterministic") for s in sets}
    tables = {
        (arch, s): project.json("bounds", manifest, "--arch", arch, "--bounds", s)["kernels"]
        for arch in archs.split()
        for s in sets
    }
    images = {}
    for v in variants:
        if v["key"] not in images:
            words = [f"--{axis}={v[axis]}" for axis in ("mode", "bounds", "profile")]
            words += ["--no-compile", "--generic"] if v["generic"] else ["--no-compile"]
            images[v["key"]] = CodeObject(project.image(v["module"], v["arch"], *words))
        found, table = images[v["key"]], tables[v["arch"], v["bounds"]]
        assert found.target == v["arch"]
        assert v["kernels"][0]["name"] in table
        for kernel in v["kernels"]:
            assert found.content(kernel["symbol"])
            if kernel["name"] in table:
                assert found.kernels[kernel["symbol"]] == table[kernel["name"]]["max_threads"], v
