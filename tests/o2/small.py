"""One small module, and what its code says."""

import struct

from installed import need_for

STORE = 'extern "C" __global__ void k(int *p) { *p = VALUE; }\n'


def build(project, source, module=None, *words, status=0, **fields):
    """Builds the module "m" of m.cu. Gives the JSON, which for a failure has the `error`."""
    project.write("m.cu", source)
    own = {"name": "m", "sources": "m.cu", "compiler": "rtc", **(module or {})}
    manifest = {"name": "t", "archs": ["sm_80"], "modules": [own], **fields}
    need_for(manifest)
    return project.build(manifest, *words, status=status)


def served(project, *words, arch="sm_80", module="m"):
    """Where the code came from, and which of the numbers 111000 to 111999 it holds."""
    origin = project.resolve(module, arch, *words, "-o", "image.bin")["origin"]
    image = (project.dir / "image.bin").read_bytes()
    numbers = struct.iter_unpack("<I", image[: len(image) // 4 * 4])
    return origin, *sorted({number - 111000 for (number,) in numbers if 111000 <= number < 112000})
