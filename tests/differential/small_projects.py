"""Projects of one module, "m", whose kernels store a literal that tells which text was compiled."""

import plain_compilers
from machine_code import kernels_of

RIGHT, WRONG = 0x600DC0DE, 0x0BADC0DE
# A body that wants more than 32 registers.
HUNGRY = """{
    float sums[40];
    _Pragma("unroll") for (int i = 0; i < 40; i++) sums[i] = x[32 * i + threadIdx.x];
    for (int round = 0; round < (int)x[0]; round++) {
        _Pragma("unroll") for (int i = 0; i < 40; i++) sums[i] *= sums[39 - i] + sums[(i + 3) % 40];
    }
    _Pragma("unroll") for (int i = 0; i < 40; i++) x[32 * i + threadIdx.x] = sums[i];
}
"""


def storing(value, name="store"):
    return f'extern "C" __global__ void {name}(int *out) {{ *out = {value}; }}\n'


def setting(value, macro="VALUE"):
    return f"#define {macro} {value}\n"


def prepare(project, files, /, arch="sm_80", bounds=None, top=None, **module):
    """Writes the files and a manifest. A folder `library` is installed, and `include` is the project's."""
    project.env |= plain_compilers.choice(arch)
    for name, text in files.items():
        project.write(name, text)
    own = {"name": "m", "sources": ["m.cu"]}
    if (project.dir / "include").exists():
        own["include_dirs"] = ["include"]
    if (project.dir / "library").exists():
        own["system_include_dirs"] = [str(project.dir / "library")]
    manifest = {"name": "test", "archs": [arch], "modules": [own | module], **(top or {})}
    project.write("kbake.json", manifest | ({"bounds": {"default": bounds}} if bounds else {}))


def build(project, *words, **options):
    return project.build(None, "-j1", "--strict", *words, **options)


def served(project, arch="sm_80", *words, module="m", **options):
    """The compiled kernels, by the names that kbake gives them."""
    answer = project.resolve(module, arch, *words, "-o", "image.bin", **options)
    found = kernels_of((project.dir / "image.bin").read_bytes())
    return {kernel["name"]: found[kernel["symbol"]] for kernel in answer["kernels"]}


def stored(kernel):
    """Which of RIGHT and WRONG a kernel holds."""
    return [name for name, value in [("right", RIGHT), ("wrong", WRONG)] if kernel.holds(value)]
