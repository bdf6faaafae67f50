"""kbake_add_archive() and kbake header's depfile."""

import time

import pytest
from outside import Application, install, require, run
from support import SCALE, Project, scale_manifest

GENERATORS = ["Ninja", "Unix Makefiles"]
BUILDING = "Building GPU archive"

# Both C and C++. It prints the bound and the key of the variant that it is served.
PROGRAM = r"""
#include "kernels.h"
#include <kbake/kbake.h>
#include <stdio.h>

int main(void) {
    static kbake_options options;
    static kbake_load_options wish;
    kbake_archive *archive;
    kbake_module *module;
    const kbake_kernel *kernel;
    options.trusted_keys = KERNELS_TRUSTED_KEYS;
    options.source_digest = KERNELS_SOURCE_DIGEST;
    options.min_generation = KERNELS_GENERATION;
    options.no_compile = 1;
    wish.target = "sm_80";
#ifdef KERNELS_FILE
    kbake_status status = kbake_open(KERNELS_FILE, &options, &archive);
#else
    kbake_status status = kbake_open_memory(KERNELS_DATA, KERNELS_SIZE, &options, &archive);
#endif
    if (status || kbake_resolve(archive, "scale", &wish, &module) ||
        kbake_get_kernel(module, "scale", &kernel))
        return puts(kbake_last_error()), 1;
    printf("%u %s %u\n", kernel->block, kernel->report->key, KERNELS_GENERATION);
    return 0;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("kbake") / "moved prefix")


@pytest.fixture
def project(request, tmp_path):
    project = Project(tmp_path / getattr(request, "param", "my app"))
    project.write("gpu code/scale.cu", '#include "sub dir/first.h"\n' + SCALE)
    project.write("gpu code/sub dir/first.h", "#define FIRST 1\n")
    project.write("gpu code/my bounds.h", "#define KBAKE_LB_scale 128\n")
    project.write("gpu code/kbake.json", scale_manifest(bounds={"default": "my bounds.h"}))
    return project


def configure(project, prefix, arguments, language="C", library="kbake", **options):
    main = "main.c" if language == "C" else "main.cpp"
    project.write(main, PROGRAM)
    project.write(
        "CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.16)
        project(app {language})
        find_package(kbake CONFIG REQUIRED)
        find_package(kbake CONFIG REQUIRED COMPONENTS static program)
        kbake_add_archive(kernels MANIFEST "gpu code/kbake.json" {arguments})
        add_executable(app {main})
        target_link_libraries(app PRIVATE kernels kbake::{library})
        install(TARGETS app)
        """,
    )
    return Application(project.dir, f"-DCMAKE_PREFIX_PATH={prefix}", **options)


def edit(project, name, text):
    time.sleep(0.02)  # File times advance by clock ticks.
    project.write(name, text)


def served(application):
    return run(application.binary / "app", cwd="/").split()


@pytest.mark.parametrize("project", ["my app", "it's", "a$b"], indirect=True)
@pytest.mark.parametrize("generator", GENERATORS)
def test_archive_is_rebuilt_when_and_only_when_an_input_changes(project, prefix, generator):
    application = configure(project, prefix, "KEY key.key TRUST key.pub", generator=generator)
    application.build()
    keys = {served(application)[1]}
    assert BUILDING not in application.build()

    edit(project, "gpu code/my bounds.h", "#define KBAKE_LB_scale 64\n")
    log = application.build()
    assert "main.c" not in log or "'" in project.dir.name  # where Ninja misreads the C compiler's depfile too
    assert served(application)[0] == "64"
    keys.add(served(application)[1])

    project.write("gpu code/sub dir/second.h", "#define SECOND 1\n")
    for name, text in (("first.h", '#include "second.h"\n'), ("second.h", "#define SECOND 2\n")):
        edit(project, f"gpu code/sub dir/{name}", text)
        application.build()
        keys.add(served(application)[1])
    assert len(keys) == 4
    assert BUILDING not in application.build()

    edit(project, "gpu code/sub dir/first.h", "#define FIRST 2\n")
    (project.dir / "gpu code/sub dir/second.h").unlink()
    application.build()
    assert served(application)[1] not in keys


@pytest.mark.parametrize(("language", "generator"), [("C", "Ninja"), ("CXX", "Unix Makefiles")])
def test_embedded_archive_and_static_library_make_one_file(project, prefix, tmp_path, language, generator):
    require("cc" if language == "C" else "c++")
    arguments = "KEY key.key TRUST key.pub EMBED GENERATION 7"
    application = configure(project, prefix, arguments, language, "static", generator=generator)
    application.build()
    edit(project, "gpu code/my bounds.h", "#define KBAKE_LB_scale 64\n")
    application.build()
    tree = application.install_and_move(tmp_path / "moved")
    assert [path.name for path in tree.rglob("*") if path.is_file()] == ["app"]
    assert run(tree / "bin/app").split()[::2] == ["64", "7"]


def test_cxx_project_links_the_shared_library_and_takes_its_key_from_a_variable(project, prefix):
    require("c++")
    application = configure(project, prefix, "KEY env:SIGNING_KEY TRUST key.pub", "CXX")
    application.build(env={"SIGNING_KEY": (project.dir / "key.key").read_text()})
    assert served(application)[0] == "128"


def test_unsigned_archive_serves_once_it_is_signed(project, prefix):
    application = configure(project, prefix, "UNSIGNED TRUST key.pub")
    application.build()
    assert "sign" in run(application.binary / "app", status=1)
    project.run("sign", application.binary / "kernels.kba", "--key", "key.key")
    assert served(application)[0] == "128"


@pytest.mark.parametrize("generator", GENERATORS)
def test_key_that_is_not_trusted_fails_every_build(project, prefix, generator):
    project.run("keygen", "-o", "other")
    application = configure(project, prefix, "KEY other.key TRUST key.pub", generator=generator)
    for _ in range(2):
        assert "trusted" in application.build(status=1 if generator == "Ninja" else 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("KEY key.key", "TRUST is missing"),
        ("TRUST key.pub", "either KEY, or UNSIGNED"),
        ("UNSIGNED EMBED TRUST key.pub", "cannot be signed later"),
        ("EMBEDD KEY key.key TRUST key.pub", "unknown arguments: EMBEDD"),
    ],
)
def test_wrong_arguments_are_named(project, prefix, arguments, message):
    assert message in " ".join(configure(project, prefix, arguments, status=1).log.split())


def test_make_reads_a_depfile_with_odd_names(project):
    require("make")
    header = project.write("gpu code/a $b #c.h", "\n")
    project.write("gpu code/sub dir/first.h", '#include "../a $b #c.h"\n')
    project.run("header", "gpu code/kbake.json", "-o", "out.h", "--depfile", "out.d")
    project.write("Makefile", "include out.d\n%ut.h:\n\t@echo remade\n")
    assert "remade" not in run("make", cwd=project.dir)
    edit(project, header, "\n\n")
    assert "remade" in run("make", cwd=project.dir)


@pytest.mark.parametrize("option", ["-o", "--depfile"])
def test_header_never_overwrites_an_input(project, option):
    victim = project.dir / "gpu code/my bounds.h"
    before = victim.read_text()
    result = project.run("header", "gpu code/kbake.json", "--depfile-target", "x", option, victim, status=1)
    assert "will not overwrite" in result.stderr
    assert victim.read_text() == before
