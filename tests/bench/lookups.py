"""Finding one entry of an archive, and one kernel of a module."""

import json
import random
from functools import partial

from measure import BIN, KBAKE, medians, run, run_json

SOURCE = 'extern "C" __global__ void scale(float *x) { *x *= KBAKE_CONST(factor); }\n'
MANIFEST = {
    "name": "synthetic",
    "archs": ["sm_80"],
    "profiles": {"default": {"factor": 0}},
    "modules": [{"name": "scale", "sources": ["scale.cu"], "kernels": ["scale"]}],
}
PROCESSES = 201


def lookup(folder, _args):
    """A fresh process opens a synthetic archive and resolves one entry of a hundred, or of a million."""
    (folder / "scale.cu").write_text(SOURCE)
    (folder / "scale.json").write_text(json.dumps(MANIFEST))
    run([KBAKE, "keygen", "-o", folder / "key"])
    pick = random.Random(1)

    def once(count):
        return run_json(
            [
                BIN / "kbake-bench-lookup",
                folder / f"{count}.kba",
                folder / "key.pub",
                pick.randrange(count),
                1,
            ]
        )

    counts = (100, 1_000_000)
    for count in counts:
        run(
            [
                BIN / "kbake-bench-synthetic",
                folder / "scale.json",
                count,
                folder / "key.key",
                folder / f"{count}.kba",
            ]
        )
    return medians({str(count): partial(once, count) for count in counts}, PROCESSES)


def names(folder, _args):
    """Finding a kernel by a short C++ name, among a hundred instances of a template or ten thousand."""
    run([KBAKE, "keygen", "-o", folder / "key"])
    ways = {}
    for count in (100, 10_000):
        source, manifest, archive = (folder / f"{count}.{ending}" for ending in ("cu", "json", "kba"))
        instances = "".join(f"template __global__ void ns::step<{i}>();\n" for i in range(count))
        source.write_text("namespace ns { template <int N> __global__ void step() {} }\n" + instances)
        module = {"name": "steps", "sources": [source.name], "compiler": "rtc"}
        manifest.write_text(json.dumps({"name": "steps", "archs": ["sm_80"], "modules": [module]}))
        run([KBAKE, "build", manifest, "-o", archive, "--key", folder / "key.key"])
        ways[str(count)] = partial(run_json, [BIN / "kbake-bench-names", archive, folder / "key.pub", count])
    return medians(ways, 21)
