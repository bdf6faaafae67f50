"""How format1/ was made: `PYTHONPATH=tests python3 tests/compat/freeze.py FOLDER`.

It builds FOLDER/project with a key that is then thrown away, and records what each request is served. It
needs NVRTC, nvJitLink and hipRTC. Run it for a new format in a new folder: a frozen folder never changes.
format2/ is a wrapped program's, and its app.cu says how it was made."""

import hashlib
import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path

from support import Project


def requests():
    axes = ["sm_80", "sm_86", "sm_90", "gfx90a:xnack-"], ["standard", "deterministic"], ["default", "tuned"]
    for arch, mode, bounds in itertools.product(*axes):
        yield ["scale", arch, "--mode", mode, "--bounds", bounds]
    yield ["scale", "sm_80", "--profile", "offline"]
    yield ["scale", "sm_80", "--set", "factor=-4", "--set", "gains=[0.5, 2]"]
    yield ["scale", "sm_80", "--bounds-file", "tuned.h"]
    yield ["scale", "gfx90a", "--generic", "--set", "factor=9"]
    yield ["scale", "sm_80", "--set", "factor=9"]
    for module, arch in itertools.product(["linked", "portable"], ["sm_80", "sm_100"]):
        yield [module, arch]


def answer(project, request):
    """What must stay the same. Code that is made now depends on the compiler that is installed."""
    served = project.resolve(*request, "--no-cache", "-o", "image.bin")
    fields = ("name", "symbol", "max_threads", "min_blocks", "grid")
    kept = {field: served[field] for field in ("origin", "arch", "key")}
    kept["kernels"] = [[kernel[field] for field in fields] for kernel in served["kernels"]]
    if served["origin"] in ("archive", "ptx"):
        kept["sha256"] = hashlib.sha256((project.dir / "image.bin").read_bytes()).hexdigest()
    return kept


def freeze(folder):
    if (folder / "a.kba").exists():
        sys.exit(f"{folder} is frozen")
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        shutil.copytree(folder, scratch, dirs_exist_ok=True)
        project.run("build", "project/kbake.json", "-o", "a.kba", "--key", "key.key")
        lines = [json.dumps([request, answer(project, request)]) + "\n" for request in requests()]
        (folder / "answers.jsonl").write_text("".join(lines))
        for name in ("a.kba", "key.pub"):
            shutil.copy(project.dir / name, folder)


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
