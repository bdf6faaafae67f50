"""A build, a cached build and a miss all read what the user's own compiler would, and see its macros."""

import os
import shutil

import pytest
from installed import need
from small_projects import RIGHT, WRONG, build, prepare, served, setting, stored, storing
from support import Project

BY_HOST_MACROS = f"""
#if defined(__GNUC__)
#define PACKET_ALIGNMENT __attribute__((aligned(16)))
#else
#define PACKET_ALIGNMENT
#endif
struct PACKET_ALIGNMENT Packet {{ int a, b, c; }};
extern "C" __global__ void take(char tag, Packet packet, int *out) {{ *out = tag + packet.c; }}
#if defined(__linux__) && defined(__NVCC__)
{storing(RIGHT)}
#else
{storing(WRONG)}
#endif
"""


def optional(name):
    return f"#if __has_include({name})\n#include {name}\n#else\n{setting(WRONG)}#endif\n"


def assert_right_in_build_and_miss(project):
    build(project)
    for path in [project.dir / "include", *project.dir.glob("*.cu"), *project.dir.glob("*.h")]:
        if path.exists():
            path.rename(path.with_name(path.name + ".gone"))
    for arch, words in [("sm_80", ["--no-compile"]), ("sm_90", [])]:
        kernels = served(project, arch, *words)
        assert kernels
        assert {name: stored(k) for name, k in kernels.items()} == {name: ["right"] for name in kernels}


@pytest.fixture(scope="module")
def by_host_macros(tmp_path_factory):
    need("sm_80")
    project = Project(tmp_path_factory.mktemp("macros"))
    prepare(project, {"m.cu": BY_HOST_MACROS}, kernels=["take", "store"])
    result = project.run("build", "kbake.json", "-o", "a.kba", "--key", "key.key", "-j1", "--strict")
    return project, result.stdout + result.stderr


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"], ids=["build", "miss"])
def test_auto_compiles_with_the_macros_of_the_toolchain(by_host_macros, arch):
    kernels = served(by_host_macros[0], arch)
    assert kernels["take"].parameters[1]["size"] == 16
    assert stored(kernels["store"]) == ["right"]


def test_auto_gives_its_reason_in_one_calm_line(by_host_macros):
    _, summary = by_host_macros
    assert summary.count("takes the toolchain, because") == 1
    assert "error" not in summary


@pytest.mark.parametrize("compiler", ["auto", "toolchain"])
def test_a_library_finds_the_headers_of_the_project(project, compiler):
    files = {
        "m.cu": "#include <solver.h>\n" + storing("VALUE", "probed") + storing("LIMIT", "overridden"),
        "library/solver.h": optional("<solver_site.h>") + "#include <solver_limits.h>\n",
        "library/solver_limits.h": setting(WRONG, "LIMIT"),
        "include/solver_limits.h": setting(RIGHT, "LIMIT"),
        "include/solver_site.h": setting(RIGHT),
    }
    prepare(project, files, compiler=compiler, kernels=["probed", "overridden"])
    assert_right_in_build_and_miss(project)


@pytest.mark.parametrize("compiler", ["auto", "toolchain"])
def test_a_probe_finds_a_header_whose_name_macros_paste(project, compiler):
    macros = "#define QUOTED(text) #text\n#define SITE(name) QUOTED(site_##name.h)\n"
    files = {"m.cu": macros + optional("SITE(north)") + storing("VALUE"), "site_north.h": setting(RIGHT)}
    prepare(project, files, compiler=compiler, kernels=["store"])
    assert_right_in_build_and_miss(project)


BY_TARGET = "#define QUOTED(text) #text\n#define PASTED(n) QUOTED(for_##n.h)\n#define FOR(n) PASTED(n)\n"
BY_FAMILY = BY_TARGET + "#if __CUDA_ARCH__ < 900\n#define FAMILY old\n#else\n#define FAMILY new\n#endif\n"


def test_a_header_named_by_a_number_brings_its_siblings_for_a_miss(project):
    files = {"m.cu": BY_TARGET + optional("FOR(__CUDA_ARCH__)") + storing("VALUE")}
    prepare(project, files | {f"for_{n}.h": setting(RIGHT) for n in (800, 900)}, kernels=["store"])
    assert_right_in_build_and_miss(project)


def test_a_miss_names_a_probed_header_that_the_build_had_no_reason_to_store(project):
    files = {"m.cu": BY_FAMILY + optional("FOR(FAMILY)") + storing("VALUE")}
    prepare(project, files | {f"for_{n}.h": setting(RIGHT) for n in ("old", "new")}, kernels=["store"])
    build(project)
    assert "for_new.h" in project.resolve("m", "sm_90", status=None).get("error", "it compiled")


@pytest.mark.parametrize("namesake", [False, True])
def test_a_listed_file_serves_a_miss_unless_a_namesake_comes_first(project, namesake):
    files = {"m.cu": BY_FAMILY + optional("FOR(FAMILY)") + storing("VALUE")}
    files |= {f"include/for_{n}.h": setting(RIGHT) for n in ("old", "new")}
    if namesake:
        files |= {"include/for_new.h": setting(WRONG), "for_new.h": setting(RIGHT)}
    prepare(project, files, kernels=["store"], files=["include/for_new.h"])
    assert_right_in_build_and_miss(project)


def test_a_driven_define_reaches_a_linked_source_that_only_a_library_reads_it_in(project):
    files = {
        "first.cu": "/* The profile sets DEPTH. */\n" + storing(RIGHT, "first"),
        "second.cu": "#include <depth.h>\n" + storing("depth", "second"),
        "library/depth.h": f"#ifndef DEPTH\n{setting(WRONG, 'DEPTH')}#endif\nconstexpr int depth = DEPTH;\n",
    }
    module = {"sources": ["first.cu", "second.cu"], "link": "rdc", "kernels": ["first", "second"]}
    top = {"profiles": {"default": {"depth": RIGHT}}}
    prepare(project, files, top=top, defines={"DEPTH": {"constant": "depth"}}, **module)
    assert_right_in_build_and_miss(project)


def test_two_headers_with_one_text_and_pragma_once_are_both_read(project):
    files = {
        "m.cu": '#include "base/index.h"\n#include "site/index.h"\n' + storing("VALUE"),
        "base/values.h": setting(WRONG),
        "site/values.h": "#undef VALUE\n" + setting(RIGHT),
    }
    for age, folder in enumerate(["base", "site"]):
        path = project.write(f"{folder}/index.h", '#pragma once\n#include "values.h"\n')
        os.utime(path, (10**9 + 100 * age,) * 2)
    prepare(project, files, compiler="toolchain", kernels=["store"])
    assert_right_in_build_and_miss(project)


def test_neither_cache_outlives_a_link_that_is_moved_in_a_library(project):
    files = {"m.cu": "#include <stable/value.h>\n" + storing("VALUE")}
    files |= {"library/old/value.h": setting(WRONG), "library/new/value.h": setting(RIGHT)}
    prepare(project, files, kernels=["store"])
    link, seen = project.dir / "library" / "stable", []
    for release in ("old", "new"):
        link.unlink(missing_ok=True)
        link.symlink_to(release)
        build(project, "--cache-dir", "build-cache")
        seen.append([stored(served(project, arch)["store"]) for arch in ("sm_80", "sm_90")])
    assert seen == [[["wrong"]] * 2, [["right"]] * 2]


@pytest.mark.parametrize("change", ["removed", "edited"])
def test_a_miss_names_the_library_header_that_is_no_longer_the_builds(project, change):
    files = {"m.cu": optional("<extras.h>") + storing("VALUE"), "library/extras.h": setting(RIGHT)}
    prepare(project, files, kernels=["store"])
    build(project)
    if change == "removed":
        shutil.rmtree(project.dir / "library")
    else:
        project.write("library/extras.h", setting(WRONG))
    assert "extras.h" in project.resolve("m", "sm_90", status=None).get("error", "it compiled")
    assert stored(served(project)["store"]) == ["right"]


def test_builds_in_two_folders_give_the_same_internal_names(tmp_path):
    # With no external definition to name the file after, nvcc takes its path and its process for that.
    source = """#include <unordered_set>
        static int count(int n) {
            struct Id { int n; bool operator==(const Id &other) const { return n == other.n; } };
            struct Spread { size_t operator()(const Id &id) const { return id.n; } };
            static std::unordered_set<Id, Spread> ids;
            return ids.insert(Id{n}).second;
        }
        static __device__ int negate(int n) { return -n; }
        template <int (*step)(int)> static __global__ void each(int *n) { *n = step(*n); }
    """
    archives = []
    for folder in ("here", "somewhere/else"):
        project = Project(tmp_path / folder)
        kernels = [{"name": "each", "expression": "each<negate>"}]
        prepare(project, {"m.cu": source}, compiler="toolchain", kernels=kernels)
        project.run("build", "kbake.json", "-o", "a.kba", "--key", tmp_path / "here" / "key.key", "-j1")
        archives.append((project.dir / "a.kba").read_bytes())
    assert archives[0] == archives[1]


def test_a_source_may_include_the_header_that_holds_its_digest(project):
    source = '#include "digest.h"\nconst char *expected = KBAKE_TEST_SOURCE_DIGEST;\n' + storing(RIGHT)
    prepare(project, {"m.cu": source}, kernels=["store"])
    project.run("header", "kbake.json", "-o", "digest.h")
    header = (project.dir / "digest.h").read_text()
    build(project)
    digest = project.json("list", "a.kba")["source_digest"]
    assert digest in header
    kernels = served(project, "sm_80", "--source-digest", digest, "--sources", ".", "--no-compile")
    assert stored(kernels["store"]) == ["right"]
    project.run("header", "kbake.json", "-o", "digest.h")
    assert (project.dir / "digest.h").read_text() == header
    project.write("m.cu", source + storing(WRONG, "added"))
    assert digest not in project.run("header", "kbake.json").stdout
