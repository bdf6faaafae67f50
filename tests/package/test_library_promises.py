"""What libkbake promises to those who link it."""

import re

import pytest
from outside import require, require_plain_build, run, setting
from support import BUILD, ROOT

HEADER = ROOT / "loader/include/kbake/kbake.h"
FUNCTIONS = set(re.findall(r"^KBAKE_API [^(;]*?(\w+)\(", HEADER.read_text(), re.MULTILINE))
MOST_BYTES = {"libkbake.so": 350_000, "libkbake-load-only.so": 110_000}


@pytest.fixture(params=MOST_BYTES)
def library(request):
    return BUILD / "lib" / request.param


@pytest.fixture(autouse=True)
def plain_build():
    require_plain_build()


def defined_symbols(*options):
    lines = (line.split() for line in run("nm", "--defined-only", *options).splitlines())
    return {words[2] for words in lines if len(words) == 3 and words[1] != "A"}


def test_exports_are_the_headers_functions_and_each_has_a_version(library):
    exports = defined_symbols("-D", library)
    assert "kbake_open" in FUNCTIONS
    assert {name.split("@")[0] for name in exports} == FUNCTIONS
    assert all(re.fullmatch(r"\w+@@KBAKE_[\d.]+", name) for name in exports)


def test_it_needs_only_libc_libcrypto_and_libzstd(library):
    dynamic = run("readelf", "-d", library)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*?)\.so", dynamic))
    # The dynamic linker is a part of libc, and so were these two before glibc 2.34.
    others = {name for name in needed if not name.startswith(("ld-linux", "libdl", "libpthread"))}
    assert others == {"libc", "libcrypto", "libzstd"}
    assert f"[{library.name}.0]" in dynamic


def test_it_is_under_its_size_limit_when_stripped(tmp_path, library):
    if setting("CMAKE_BUILD_TYPE") == "Debug":
        pytest.skip("a debug build is not optimised")
    run("strip", "-o", tmp_path / "stripped.so", library)
    assert (tmp_path / "stripped.so").stat().st_size < MOST_BYTES[library.name]


@pytest.mark.parametrize(
    "name", ["lib/libkbake.so", "lib/libkbake-load-only.so", "lib/libkbake-wrap.so", "bin/kbake"]
)
def test_a_stripped_binary_does_not_name_the_folders_it_was_built_in(tmp_path, name):
    run("strip", "-o", tmp_path / "stripped", BUILD / name)
    stripped = (tmp_path / "stripped").read_bytes()
    folders = (ROOT / "loader", ROOT / "builder", BUILD / "loader", BUILD / "builder")
    assert not [folder for folder in folders if bytes(folder) in stripped]


def test_it_is_linked_as_distributions_expect(library):
    facts = run("readelf", "-Wdln", library)
    for wanted in ("GNU_RELRO", "BIND_NOW", "GNU_EH_FRAME", "Build ID"):
        assert wanted in facts
    assert re.search(r"GNU_STACK.* RW  ", facts)
    assert not re.search("TEXTREL|RPATH|RUNPATH", facts)


def test_load_only_cannot_start_a_process():
    imports = run("nm", "-D", "--undefined-only", BUILD / "lib/libkbake-load-only.so")
    assert "dlopen" in imports
    assert not re.search("spawn|fork|exec|system|popen|clone|memfd", imports)


def test_static_library_is_plain_code_with_prefixed_names():
    static = BUILD / "lib/libkbake.a"
    assert not [name for name in defined_symbols("-g", static) if not name.startswith(("kb_", "kbake_"))]
    assert ".gnu.lto_" not in run("readelf", "-SW", static)


@pytest.mark.parametrize(
    ("compiler", "standard"),
    [("gcc", "c99"), ("gcc", "c11"), ("g++", "c++11"), ("clang", "c99"), ("clang++", "c++20")],
)
def test_header_compiles_strictly_and_every_function_links_statically(tmp_path, compiler, standard):
    require(compiler)
    source = tmp_path / ("main.cpp" if "++" in compiler else "main.c")
    addresses = ", ".join(f"(void (*)(void)){name}" for name in sorted(FUNCTIONS))
    source.write_text(
        "#include <kbake/kbake.h>\n#include <string.h>\n"
        f"void (*functions[])(void) = {{{addresses}}};\n"
        "int main(void) { return strcmp(kbake_version(), KBAKE_VERSION) != 0; }\n"
    )
    strict = (
        f"-std={standard}",
        "-Wall",
        "-Wextra",
        "-pedantic-errors",
        "-Werror",
        f"-I{HEADER.parent.parent}",
    )
    libraries = (BUILD / "lib/libkbake.a", "-lcrypto", "-lzstd", "-pthread", "-ldl")
    run(compiler, *strict, source, *libraries, "-o", tmp_path / "main")
    run(tmp_path / "main")
