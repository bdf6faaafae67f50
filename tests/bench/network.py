"""Builds of the layers in network/, which need nvcc as real projects do."""

import json
import shutil

from measure import KBAKE, ROOT, medians, run, timed
from workload import NVIDIA

ROWS = {"attention": "attend", "linear": "project"}
BLOCKS = [64, 128, 256, 512]
CHOICES = ([75, 80, 100], [75])


def kbake(folder, archs, *words, **defaults):
    manifest = {
        "name": "network",
        "archs": archs,
        "defaults": defaults,
        "bounds": {f"t{block}": dict.fromkeys(ROWS.values(), block) for block in BLOCKS},
        "modules": [
            {"name": name, "sources": f"network/{name}.cu", "defines": {"BLOCK": {"threads": row}}}
            for name, row in ROWS.items()
        ],
    }
    path = folder / "kbake.json"
    path.write_text(json.dumps(manifest))
    return [KBAKE, "build", path, "-o", folder / "a.kba", "--key", folder / "key.key", "--quiet", *words]


def nvcc(folder, groups):
    """A command for each file, block and group of options."""
    return [
        [
            "nvcc",
            "-std=c++17",
            *options,
            f"-DBLOCK={block}",
            folder / f"network/{name}.cu",
            "-o",
            folder / f"{name}-{block}-{index}.o",
        ]
        for name in ROWS
        for block in BLOCKS
        for index, options in enumerate(groups)
    ]


def sharing(archs, virtual):
    """Each target from the highest of the virtual architectures below it."""
    numbers = [int(arch.removeprefix("sm_")) for arch in archs]
    return [f"-gencode=arch=compute_{max(v for v in virtual if v <= n)},code=sm_{n}" for n in numbers]


def network(folder, args):
    """Builds of two files of templates with nvcc, for four bounds sets: cold, and after a comment's edit."""
    archs = NVIDIA[-args.targets :]
    shutil.copytree(ROOT / "tests/bench/network", folder / "network")
    run([KBAKE, "keygen", "-o", folder / "key"])
    ways = {
        "nvcc": lambda: timed(nvcc(folder, [["-cubin", f"-arch={arch}"] for arch in archs])),
        "kbake": lambda: timed([kbake(folder, archs)]),
    }
    for each in CHOICES:
        ways[f"nvcc {each}"] = lambda v=each: timed(nvcc(folder, [["-fatbin", *sharing(archs, v)]]))
        ways[f"kbake {each}"] = lambda v=each: timed([kbake(folder, archs, virtual_archs=v)])
    results = medians(ways, args.repeats)
    cached = kbake(folder, archs, "--cache-dir", folder / "cache", virtual_archs=CHOICES[-1])
    run(cached)
    header = folder / "network/common.cuh"
    header.write_text("// One more line.\n" + header.read_text())
    return {"variants": len(ROWS) * len(BLOCKS) * len(archs), **results, "comment": timed([cached])}
