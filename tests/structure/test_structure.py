"""The code keeps the shape that docs/architecture.md gives it."""

import graphlib
import re
import subprocess
from pathlib import Path

import pytest
from support import BUILD, ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()
LAYERS = re.findall(r"^\| `((?:loader|builder)/\w+)/`", PAGE, re.MULTILINE)
SOURCES = [
    path.relative_to(ROOT) for top in ("loader", "builder") for path in sorted((ROOT / top).rglob("*.[ch]"))
]
VENDOR = re.compile(
    r"cuda|nvcc|nvrtc|nvjit|nvidia|cubin|ptxas|\bsm_|amd|rocm|gfx|(?<![a-z])hip", re.IGNORECASE
)


def layer_of(path):
    return "/".join(path.parts[:2])


def includes_of(source):
    for name in re.findall(r'^#include "(.*/.*)"', (ROOT / source).read_text(), re.MULTILINE):
        (found,) = [Path(top, name) for top in ("loader", "builder") if (ROOT / top / name).exists()]
        yield found


def test_the_page_lists_every_folder():
    assert sorted(LAYERS) == sorted({layer_of(source) for source in SOURCES})
    folders = [path for top in ("tests", "packaging") for path in (ROOT / top).iterdir() if path.is_dir()]
    assert [path for path in folders if path.name[0] not in "._" and f"{path.name}/`" not in PAGE] == []


def test_a_folder_includes_only_those_listed_above_it():
    pairs = [(source, header) for source in SOURCES for header in includes_of(source)]
    assert len(pairs) > len(SOURCES)
    assert [(a, b) for a, b in pairs if LAYERS.index(layer_of(b)) > LAYERS.index(layer_of(a))] == []


def test_a_back_ends_headers_are_its_own():
    for source in SOURCES:
        for header in includes_of(source):
            assert layer_of(header) != "loader/backends" or header.parts[:3] == source.parts[:3], source


def test_only_back_ends_and_the_public_header_name_a_vendor():
    others = [source for source in SOURCES if layer_of(source) not in ("loader/backends", "loader/include")]
    code = {source: re.sub(r"(?s)/\*.*?\*/", "", (ROOT / source).read_text()) for source in others}
    assert [(source, word) for source, text in code.items() for word in VENDOR.findall(text)] == []


@pytest.mark.parametrize(
    "targets",
    [["kbake_objects", "kbake_builder", "kbake_commands"], ["kbake_worker"]],
    ids=["kbake", "worker"],
)
def test_no_two_files_call_each_other(targets):
    """Calls through the table of back ends are left out: it is there to be called from below."""
    owner, uses = {}, {}
    for target in targets:
        (folder,) = BUILD.glob(f"*/CMakeFiles/{target}.dir")
        for file in folder.rglob("*.c.o"):
            listing = subprocess.run(["nm", "-gP", file], capture_output=True, text=True, check=True).stdout
            symbols = [line.split()[:2] for line in listing.splitlines() if line.startswith("kb")]
            name = str(file.relative_to(folder))
            owner |= {symbol: name for symbol, kind in symbols if kind != "U" and symbol != "kb_backends"}
            uses[name] = [symbol for symbol, kind in symbols if kind == "U"]
    graph = {name: {owner[symbol] for symbol in used if symbol in owner} for name, used in uses.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 20
