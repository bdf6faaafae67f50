"""The example of docs/o2.md, on the real HIP runtime and on an NVIDIA GPU."""

import json
import re
import shutil
import struct

import pytest
from hip_runtimes import runtime_of
from support import BUILD, ROOT


def test_the_manual_shows_the_examples_own_calls():
    (shown,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/o2.md").read_text(), re.DOTALL)
    assert shown in (ROOT / "kernels/app/settings.c").read_text()


@pytest.mark.parametrize("kind", ["soft", "nvidia"])
def test_live_settings_and_a_dump_choose_the_code(project, request, kind):
    arch = request.getfixturevalue("gpu_target") if kind == "nvidia" else "gfx90a"
    project.env |= runtime_of(5).env() if kind == "soft" else {}
    shutil.copytree(ROOT / "kernels/settings", project.dir, dirs_exist_ok=True)
    project.build(json.loads((project.dir / "kbake.json").read_text()) | {"archs": [arch]})
    project.write("wide.bin", struct.pack("3i", 192, 1, 1))

    def run(*words):
        printed = project.run("a.kba", "key.pub", *words, program=BUILD / "bin/kbake-settings").stdout
        origin, threads, shared = re.fullmatch(
            r"(\w+): (\d+) threads, (\d+) shared bytes, 0 wrong\n", printed
        ).groups()
        assert int(shared) % 1024 == 4 * int(threads)  # sm_90 reserves 1 KiB
        return origin, int(threads)

    assert run(2) == ("archive", 128)
    assert run(-5, "wide.bin") == ("source", 192)
