"""A matrix of the tracker's kernels, as a manifest for kbake and as one command per variant for its peers."""

import itertools
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import KBAKE, ROOT, run, run_all

NVIDIA = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]
AMD = ["gfx906", "gfx908", "gfx90a", "gfx1030"]
EIGHT_BOUNDS = list(itertools.product([64, 128, 256, 512], [1, 2]))
PIPELINE = ["cluster", "scan", "fit", "reduce"]

NVCC_MODES = {
    "fast": "--use_fast_math",
    "deterministic": "--fmad=false --ftz=false --prec-div=true --prec-sqrt=true",
}
HIPCC_MODES = {
    "fast": "-ffast-math -fgpu-flush-denormals-to-zero -munsafe-fp-atomics",
    "deterministic": "-ffp-contract=off -fno-fast-math -fno-gpu-flush-denormals-to-zero"
    " -fhip-fp32-correctly-rounded-divide-sqrt",
}
INSTANCES = {"scan": "scan<int>"}
PROFILE = {
    "layers": 10,
    "shape_correction": False,
    "resolution": {"type": "float", "value": 0.005},
    "field": {"type": "float", "value": [0.4, 2.4, -2.4, 0.1]},
}
PROFILE_AS_SOURCE = """#define KBAKE_CONST_layers 10
#define KBAKE_CONST_shape_correction false
#define KBAKE_CONST_resolution 0.005f
#define KBAKE_CONST_field bench_field
static constexpr __attribute__((device)) float bench_field[4] = {0.4f, 2.4f, -2.4f, 0.1f};
"""


@dataclass(frozen=True)
class Variant:
    kernel: str
    arch: str
    mode: str
    bound: tuple

    @property
    def bounds(self):
        return set_name(self.bound)

    def __str__(self):
        return f"{self.kernel}-{self.arch}-{self.mode}-{self.bounds}"


def set_name(bound):
    return f"t{bound[0]}b{bound[1]}"


def source(kernel):
    return ROOT / "kernels" / "tracker" / f"{kernel}.cu"


class Workload:
    """Has a folder of its own below `parent`, with a key pair."""

    def __init__(self, parent, kernels, archs, bounds=EIGHT_BOUNDS):
        self.dir = Path(tempfile.mkdtemp(dir=parent))
        self.kernels, self.archs, self.bounds = kernels, archs, bounds
        self.variants = [Variant(*each) for each in itertools.product(kernels, archs, NVCC_MODES, bounds)]
        self.archive, self.key, self.trust = (self.dir / name for name in ("a.kba", "key.key", "key.pub"))
        run([KBAKE, "keygen", "-o", self.dir / "key"])
        (self.dir / "tracker").symlink_to(source("fit").parent)

    def kbake(self, compiler, *words, profiles=1, **defaults):
        """The command that builds the whole matrix."""
        manifest = {
            "name": "bench",
            "archs": self.archs,
            "defaults": defaults,
            "modes": list(NVCC_MODES),
            "bounds": {set_name(bound): dict.fromkeys(self.kernels, bound) for bound in self.bounds},
            "profiles": {f"p{i}": {**PROFILE, "layers": PROFILE["layers"] + i} for i in range(profiles)},
            "modules": [
                {
                    "name": kernel,
                    "sources": [f"tracker/{kernel}.cu"],
                    "kernels": [{"name": kernel, "expression": INSTANCES.get(kernel, kernel)}],
                    "compiler": compiler,
                }
                for kernel in self.kernels
            ],
        }
        path = self.dir / f"{compiler}-{profiles}.json"
        path.write_text(json.dumps(manifest))
        return [KBAKE, "build", path, "-o", self.archive, "--key", self.key, "--quiet", *words]

    def text(self, variant):
        """A translation unit that needs no kbake but its header."""
        lines = [
            f"#define KBAKE_LB_{variant.kernel} {variant.bound[0]}, {variant.bound[1]}",
            f"#define KBAKE_DETERMINISTIC {int(variant.mode == 'deterministic')}",
            PROFILE_AS_SOURCE,
            f'#include "{source(variant.kernel)}"',
        ]
        if variant.kernel in INSTANCES:
            lines.append(f"void *instance = (void *)({INSTANCES[variant.kernel]});")
        return "\n".join(lines) + "\n"

    def path(self, variant, suffix):
        return self.dir / f"{variant}.{suffix}"

    def options(self, variant):
        modes = NVCC_MODES if variant.arch.startswith("sm_") else HIPCC_MODES
        return ["-std=c++17", f"-I{ROOT / 'kernels' / 'include'}", *modes[variant.mode].split()]

    def peer(self, variant, output="cubin"):
        """The nvcc or hipcc command for one variant."""
        path = self.path(variant, "cu")
        if not path.exists():
            path.write_text(self.text(variant))
        if variant.arch.startswith("sm_"):
            start = ["nvcc", f"-{output}", f"-arch={variant.arch}"]
        else:
            start = ["hipcc", "--genco", "-O3", f"--offload-arch={variant.arch}"]
        return [*start, *self.options(variant), path, "-o", self.path(variant, output)]

    def peers(self):
        return [self.peer(variant) for variant in self.variants]

    def extract(self):
        """Writes each image of the archive to a file, and gives the paths by variant."""
        paths = {variant: self.path(variant, "image") for variant in self.variants}
        resolve = [KBAKE, "resolve", self.archive, "--trust", self.trust, "--no-compile"]
        run_all(
            [
                *resolve,
                "--module",
                v.kernel,
                "--arch",
                v.arch,
                "--mode",
                v.mode,
                "--bounds",
                v.bounds,
                "-o",
                path,
            ]
            for v, path in paths.items()
        )
        return paths


def fatbinary(output, images):
    """The command that packs cubins, given by variant, as `nvcc --compress-mode=size` does."""
    inputs = [f"--image3=kind=elf,sm={v.arch.removeprefix('sm_')},file={path}" for v, path in images.items()]
    return ["fatbinary", "-64", f"--create={output}", "--compress-all", "--compress-mode=size", *inputs]
