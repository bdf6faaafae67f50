"""No edit gives an old result: after each random one, every cache must agree with a cold compile.

KBAKE_TEST_SEEDS=N tries N seeds, and from 4 on takes in HIP and LTO."""

import os
import random
import shlex
import shutil

import pytest
from rig import BUILD_A, RESOLVE
from support import SCALE

SOURCE = """#include <kbake/kernel.h>
#include "first.h"
#include COMPUTED
#include <library/api.h>
#if __has_include("optional.h")
#include "optional.h"
#else
#define OPTIONAL 1
#endif
__device__ float other(float);
extern "C" __global__ void KBAKE_BOUNDS(scale) scale(float *x) {
    x[0] = other(x[0]) / x[1] * KBAKE_CONST(factor) + x[2];
    const int numbers[] = {FIRST, SECOND, BY_MACRO, LIBRARY, OPTIONAL, DEFINED, LINKED, %d};
    for (int i = 0; i < 8; i++) x[8 + i] = numbers[i];
}
"""


class Editor:
    """Every edit changes the code. Numbers have three digits, so that files keep their sizes."""

    def __init__(self, rig, seed, arch, link):
        self.rig, self.random = rig, random.Random(seed)
        self.numbers = iter(self.random.sample(range(100, 1000), 900))
        self.module = {
            "sources": ["scale.cu", "other.cu"],
            "link": link,
            "fallback": ["source"],
            "include_dirs": ["near", "far"],
            "system_include_dirs": [str(rig.dir / "opt"), str(rig.dir / "usr")],
            "defines": {"COMPUTED": '"computed.h"', "DEFINED": 1},
            "options": [],
        }
        self.fields = {"archs": [arch], "bounds": {"default": "bounds.h"}}
        self.flag = "--use_fast_math" if arch.startswith("sm_") else "-ffast-math"
        for folder in ("near", "opt/library"):
            (rig.dir / folder).mkdir(parents=True)
        self.write("first.h", '#include <second.h>\n#include "link.h"\n#define FIRST 100\n')
        self.write("usr/library/api.h", "#include <library/detail.h>\n")
        for edit in (self.source, self.other_source, self.nested_header, self.computed_header, self.link):
            edit()
        self.installed_header()
        self.bound()

    def write(self, name, text):
        """Keeps the file's inode and time, as `cp -p` or a fast editor would."""
        os.utime(self.rig.write(name, text), (1e9, 1e9))

    def define(self, macro, *places):
        """Edits the first of the files that exists, or else makes the last."""
        name = next((place for place in places if (self.rig.dir / place).exists()), places[-1])
        self.write(name, f"#define {macro} {next(self.numbers)}\n")

    def toggle(self, macro, name):
        if (self.rig.dir / name).exists():
            (self.rig.dir / name).unlink()
        else:
            self.define(macro, name)

    def source(self):
        self.write("scale.cu", SOURCE % next(self.numbers))

    def other_source(self):
        self.write("other.cu", f"__device__ float other(float x) {{ return x + {next(self.numbers)}; }}\n")

    def nested_header(self):
        self.define("SECOND", "near/second.h", "far/second.h")

    def shadowing_header(self):
        self.toggle("SECOND", "near/second.h")

    def computed_header(self):
        self.define("BY_MACRO", "far/computed.h")

    def optional_header(self):
        self.toggle("OPTIONAL", "optional.h")

    def link(self):
        target = f"linked/{next(self.numbers)}.h"
        self.define("LINKED", target)
        (self.rig.dir / "link.h").unlink(missing_ok=True)
        (self.rig.dir / "link.h").symlink_to(target)

    def installed_header(self):
        self.define("LIBRARY", "opt/library/detail.h", "usr/library/detail.h")

    def shadowing_installed_header(self):
        self.toggle("LIBRARY", "opt/library/detail.h")

    def bound(self):
        self.write("bounds.h", f"#define KBAKE_LB_scale {next(self.numbers)}\n")

    def manifest_define(self):
        self.module["defines"]["DEFINED"] = next(self.numbers)

    def option(self):
        self.module["options"] = [] if self.module["options"] else [self.flag]

    def constant(self):
        self.fields["profiles"] = {"default": {"factor": next(self.numbers)}}

    def edits(self):
        """Each kind once, in a random order."""
        edits = [self.source, self.other_source, self.nested_header, self.shadowing_header, self.link]
        edits += [self.computed_header, self.optional_header, self.installed_header, self.bound, self.option]
        edits += [self.shadowing_installed_header, self.manifest_define, self.constant]
        self.random.shuffle(edits)
        return edits


SHAPES = [("sm_80", "whole"), ("sm_80", "rdc"), ("gfx90a", "whole"), ("sm_80", "lto")]
CASES = [(seed, *SHAPES[seed % len(SHAPES)]) for seed in range(int(os.environ.get("KBAKE_TEST_SEEDS", 2)))]
MANIFEST_EDITS = ("bound", "manifest_define", "option", "constant")


@pytest.mark.parametrize(("seed", "arch", "link"), CASES)
def test_caches_and_the_staleness_check_follow_every_edit(rig, seed, arch, link):
    editor = Editor(rig, seed, arch, link)
    archive, miss, history = rig.dir / "a.kba", ("--set", "factor=5"), []

    def check():
        cold = rig.make(editor.module, **editor.fields)
        image = rig.image("scale", arch, "--no-compile")
        rig.run(*BUILD_A, "--cache-dir", "build-cache")
        assert archive.read_bytes() == cold, f"the build cache, after {history}"
        cached, fresh = (rig.image("scale", arch, *miss, *words) for words in [(), ("--no-cache",)])
        assert cached == fresh, f"the disk cache, after {history}"
        return image, fresh

    image, _ = check()
    for edit in editor.edits():
        shutil.copy(archive, rig.dir / "before.kba")
        edit()
        history.append(edit.__name__)
        before, (image, missed) = image, check()
        assert image != before, f"{history[-1]} changes nothing"
        if edit.__name__ in MANIFEST_EDITS:
            continue
        # Installed headers are outside the archive's keys, so only a miss can see them.
        words, expected = (miss, missed) if "installed" in edit.__name__ else ((), image)
        served = rig.image("scale", arch, "--sources", ".", *words, archive="before.kba")
        assert served == expected, f"--sources, after {history}"
    assert rig.build(None, "--cache-dir", "build-cache")["compiled"] == 0
    assert rig.resolve("scale", arch, *miss)["origin"] == "cache"


def nvcc():
    path = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
    return path or pytest.skip("nvcc is not installed")


def test_a_compiler_that_is_replaced_in_place_is_noticed(rig):
    rig.write("scale.cu", 'extern "C" __global__ void scale(float *x) { *x = RELEASE; }')
    rig.manifest({"compiler": "toolchain"})
    rig.env["KBAKE_NVCC"] = str(rig.dir / "bin" / "nvcc")
    seen = []
    for release in (1, 2):
        os.utime(rig.script("bin/nvcc", f'exec {shlex.quote(nvcc())} -DRELEASE={release} "$@"'), (1e9, 1e9))
        assert rig.build(None, "--cache-dir", "build-cache")["compiled"] == 1
        assert rig.resolve("scale", "sm_90", "-o", "image.bin")["origin"] == "source"
        seen.append((rig.dir / "image.bin").read_bytes())
    assert seen[0] != seen[1]
    assert rig.build(None, "--cache-dir", "build-cache")["compiled"] == 0


def test_variables_that_steer_compilers_do_not_reach_them(rig):
    nvcc()
    rig.write("scale.cu", 'extern "C" __global__ void scale(float *x) { *x = sinf(*x); }')
    expected = rig.make({"compiler": "toolchain"})
    rig.write("trap/cuda_runtime.h", "#error CPATH was read")
    flags = dict.fromkeys(("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"), "--use_fast_math")
    rig.run(*BUILD_A, env=flags | {"CPATH": str(rig.dir / "trap"), "NVCC_CCBIN": "/absent"})
    assert (rig.dir / "a.kba").read_bytes() == expected


def test_the_compiler_behind_an_unchanged_wrapper_is_noticed(rig):
    rig.write("scale.cu", 'extern "C" __global__ void scale(float *x) { *x = RELEASE; }')
    rig.manifest({"compiler": "toolchain"})
    rig.env["KBAKE_NVCC"] = rig.script("wrapper", 'exec real-nvcc "$@"')
    for release in (1, 2):
        rig.script(f"{release}/real-nvcc", f'exec {shlex.quote(nvcc())} -DRELEASE={release} "$@"')
    for release, compiled in ((1, 1), (1, 0), (2, 1), (2, 0)):
        rig.env["PATH"] = f"{rig.dir / str(release)}:{os.environ['PATH']}"
        assert rig.build(None, "--cache-dir", "build-cache")["compiled"] == compiled


def test_a_compiler_that_cannot_be_watched_is_a_warning_and_is_not_cached(rig):
    rig.manifest({"compiler": "toolchain"})
    rig.env["KBAKE_NVCC"] = rig.script("wrapper", f'unset LD_PRELOAD; exec {shlex.quote(nvcc())} "$@"')
    for _ in range(2):
        result = rig.build(None, "--cache-dir", "build-cache")
        assert result["compiled"] == 1
        assert "LD_PRELOAD" in result["warnings"][0]


def test_a_file_that_only_an_option_names_is_in_the_key(rig):
    nvcc()
    rig.write("scale.cu", 'extern "C" __global__ void scale(float *x) { *x = N; }')
    rig.manifest({"compiler": "toolchain", "options": ["-Xcompiler=-specs=n.specs"]})
    images = []
    for number in (1, 2):
        rig.write("n.specs", f"*cpp:\n+ -DN={number}\n")
        assert rig.build(None, "--cache-dir", "build-cache")["compiled"] == 1
        images.append(rig.image("scale", "sm_90"))
    assert images[0] != images[1]


def test_an_installed_header_that_changes_as_a_compile_starts_does_not_poison_the_cache(rig):
    rig.write("scale.cu", "#include <n.h>\n" + SCALE.replace("*=", "*= N *"))
    header = rig.write("usr/n.h", "#define N 2\n")
    archive = rig.make({"system_include_dirs": [str(header.parent)]})
    image = rig.cold_image("--set", "factor=5")
    upgrade = rig.script("upgrade", f'echo "#define N 7" >{shlex.quote(str(header))}; exec "$@"')
    for words in ((*RESOLVE, "--set", "factor=5"), (*BUILD_A, "--cache-dir", "build-cache")):
        rig.run(*words, env={"KBAKE_PREFIX": upgrade}, status=None)
        header.write_text("#define N 2\n")
    rig.run(*BUILD_A, "--cache-dir", "build-cache")
    assert (rig.dir / "a.kba").read_bytes() == archive
    assert rig.image("scale", "sm_80", "--set", "factor=5") == image


def test_a_miss_does_not_take_another_header_at_an_absolute_name(rig):
    header = rig.write("elsewhere/n.h", "#define N 2\n")
    rig.write("scale.cu", f'#include "{header}"\nextern "C" __global__ void scale(float *x) {{ *x = N; }}')
    rig.make()
    assert rig.resolve("scale", "sm_90")["origin"] == "source"
    header.write_text("#define N 3\n")
    assert f"{header}, which is different here" in rig.resolve("scale", "sm_90", status=1)["error"]
