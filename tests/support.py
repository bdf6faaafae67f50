"""Runs kbake on projects that a test writes."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KBAKE_TEST_BUILD", ROOT / "build"))
KBAKE = BUILD / "bin" / "kbake"

# A kernel with a bound and a constant that compiles in a few hundredths of a second.
SCALE = """#include <kbake/kernel.h>
extern "C" __global__ void KBAKE_BOUNDS(scale) scale(float *x) { x[threadIdx.x] *= KBAKE_CONST(factor); }
"""


def scale_manifest(**fields):
    return {
        "name": "test",
        "archs": ["sm_80"],
        "bounds": {"default": {"scale": 128}},
        "profiles": {"default": {"factor": 3}},
        "modules": [{"name": "scale", "sources": ["scale.cu"], "kernels": ["scale"], "compiler": "rtc"}],
        **fields,
    }


class Project:
    """A folder with the key pair key.key and key.pub, and a disk cache of its own."""

    def __init__(self, folder):
        self.dir = Path(folder)
        self.dir.mkdir(parents=True, exist_ok=True)
        self.env = {"XDG_CACHE_HOME": str(self.dir / "xdg")}
        self.run("keygen", "-o", "key")

    def write(self, name, content):
        """Writes text, bytes, or anything else as JSON."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content, indent=2)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, *words, status=0, env=None, program=KBAKE):
        """Runs kbake here, and checks its exit status unless that is None."""
        result = subprocess.run(
            [str(program), *map(str, words)],
            cwd=self.dir,
            env={**os.environ, **self.env, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
            check=False,
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def build(self, manifest=None, *words, output="a.kba", **options):
        """Builds kbake.json, first writing it if `manifest` is given."""
        if manifest is not None:
            self.write("kbake.json", manifest)
        return self.json("build", "kbake.json", "-o", output, "--key", "key.key", *words, **options)

    def build_scale(self, *words, **fields):
        self.write("scale.cu", SCALE)
        return self.build(scale_manifest(**fields), *words)

    def resolve(self, module, arch, *words, archive="a.kba", **options):
        where = (archive, "--trust", "key.pub", "--module", module, "--arch", arch)
        return self.json("resolve", *where, *words, **options)

    def image(self, module, arch, *words, **options):
        self.resolve(module, arch, *words, "-o", "image.bin", **options)
        return (self.dir / "image.bin").read_bytes()
