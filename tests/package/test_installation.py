"""What `cmake --install` and CPack give."""

import json
import re
import shlex
import tarfile

import pytest
from outside import install, make_packages, require, require_cuda_compiler, run
from support import KBAKE, ROOT


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("kbake") / "moved prefix")


@pytest.fixture(scope="module")
def commands():
    """Each command's long options, as --help shows them."""
    names = re.findall(r"^  (\w+) ", run(KBAKE, "--help"), re.MULTILINE)
    assert "build" in names
    option = re.compile(r"^  (?:-\w, |    )(--[\w-]+)", re.MULTILINE)
    return {name: set(option.findall(run(KBAKE, name, "--help"))) for name in names}


def render(page):
    require("groff")
    assert run("groff", "-man", "-ww", "-z", page) == ""
    return run("groff", "-man", "-Tascii", "-P-cbou", "-rLL=200n", page)


def test_every_command_has_a_man_page_with_its_options(prefix, commands):
    overview = render(prefix / "share/man/man1/kbake.1")
    for name, options in commands.items():
        assert f"kbake-{name}(1)" in overview
        assert options <= set(re.findall(r"--[\w-]+", render(prefix / f"share/man/man1/kbake-{name}.1")))


def test_library_page_has_every_name_of_the_header(prefix):
    page = render(prefix / "share/man/man3/libkbake.3")
    names = set(re.findall(r"\b(?:kbake|KBAKE)_\w+", (prefix / "include/kbake/kbake.h").read_text()))
    assert {name for name in names if name not in page} <= {"KBAKE_API", "KBAKE_KBAKE_H", "KBAKE_VERSION"}


def bash_offers(prefix, *words):
    script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _kbake; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/kbake"
    return set(run("bash", "-c", script, "bash", completion, "kbake", *words).split())


def fish_offers(prefix, *words):
    script = 'source $argv[1]; complete -C "$argv[2]"'
    completion = prefix / "share/fish/vendor_completions.d/kbake.fish"
    line = " ".join(["kbake", *words])
    output = run("fish", "--no-config", "-c", script, completion, line, env={"XDG_DATA_HOME": str(prefix)})
    return {line.split("\t")[0] for line in output.splitlines()}


def zsh_offers(prefix, *words):
    """Completes a line in a real line editor, with the listing sent to its terminal."""
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -C -d ${(q)3}"
        zpty -w shell "LISTMAX=999; LINES=200"
        zpty -w shell 'offer() { print -n "\n"BEG""IN; }; finish() { print "\n"FIN""ISHED; }; zle -N finish'
        zpty -w shell 'bindkey -e; bindkey "^F" finish; bindkey "^I" list-choices; offer'
        zpty -r shell text '*BEGIN*'
        zpty -w -n shell "$2"$'\t\C-f'
        zpty -r shell text '*FINISHED*'
        print -r -- $text
    """
    folder = prefix / "share/zsh/site-functions"
    output = run(
        "timeout",
        "60",
        "zsh",
        "-fc",
        script,
        "zsh",
        folder,
        " ".join(["kbake", *words]),
        prefix.with_name("zcompdump"),
        env={"TERM": "vt100"},
    )
    return set(re.sub(r"\x00|\x1b\[[\d;?]*\w", " ", output).split())


@pytest.mark.parametrize(
    ("shell", "offers"), [("bash", bash_offers), ("fish", fish_offers), ("zsh", zsh_offers)]
)
def test_shell_completes_commands_and_options(prefix, commands, shell, offers):
    require(shell)
    assert set(commands) <= offers(prefix, "")
    for name, options in commands.items():
        assert options <= offers(prefix, name, "--")
    assert "--cache-dir" not in offers(prefix, "keygen", "--")


def test_installed_examples_plan_with_their_bounds(prefix):
    manifests = prefix / "share/kbake/examples/manifests"
    plan = json.loads(run(prefix / "bin/kbake", "plan", manifests / "tracker.json", "--json", cwd="/"))
    assert any(path.endswith("default.csv") for path in plan["inputs"])
    assert all(path.startswith(str(prefix)) for path in plan["inputs"])
    for installed, source in (("schema.json", "manifests/schema.json"), ("archs/amd.def", "archs/amd.def")):
        assert (prefix / "share/kbake" / installed).read_bytes() == (ROOT / source).read_bytes()


@pytest.mark.parametrize("static", [False, True])
def test_application_builds_with_pkg_config(prefix, project, static):
    require("pkg-config", "cc")
    require_cuda_compiler()
    (package,) = prefix.rglob("kbake.pc")
    libraries = package.parent.parent
    example = prefix / "share/kbake/examples/application"
    manifest, kbake = example / "families/hopper.json", prefix / "bin/kbake"
    (project.dir / "squares-kernels").mkdir()
    project.run("build", manifest, "-o", "squares-kernels/a.kba", "--key", "key.key", program=kbake)
    project.run(
        "header", manifest, "-o", "a.h", "--trust", "key.pub", "--macro-prefix", "SQUARES", program=kbake
    )
    query = ["pkg-config", "--cflags", "--libs", "kbake", *(["--static"] * static)]
    flags = shlex.split(run(*query, env={"PKG_CONFIG_PATH": str(package.parent)}))
    flags = ["-l:libkbake.a" if static and flag == "-lkbake" else flag for flag in flags]
    run("cc", example / "main.c", '-DARCHIVE_HEADER="a.h"', "-I.", "-o", "squares", *flags, cwd=project.dir)
    environment = {} if static else {"LD_LIBRARY_PATH": str(libraries)}
    assert "sm_90 from archive" in run(project.dir / "squares", "sm_90", cwd="/", env=environment)


def files_in(package):
    if package.suffix == ".rpm":
        return run("rpm", "-qlp", package).split()
    if package.suffix == ".deb":
        return [line.split()[5] for line in run("dpkg", "-c", package).splitlines()]
    with tarfile.open(package) as archive:
        return archive.getnames()


@pytest.mark.parametrize(
    ("generator", "tools"), [("TGZ", []), ("DEB", ["dpkg-shlibdeps", "file"]), ("RPM", ["rpmbuild", "rpm"])]
)
def test_runtime_is_packaged_apart_from_tools_and_development_files(tmp_path, generator, tools):
    require(*tools)
    marks = ("bin/kbake", "include/kbake/kbake.h", "/libkbake.a", "/libkbake.so", "/libkbake.so.0")
    contents = {}
    for package in make_packages(generator, tmp_path):
        files = files_in(package)
        contents[tuple(mark for mark in marks if any(name.endswith(mark) for name in files))] = package
    assert set(contents) == {marks[:1], marks[1:4], marks[4:]}
    if generator != "TGZ":
        runtime = contents[marks[4:]]
        needs = run("rpm", "-qRp", runtime) if generator == "RPM" else run("dpkg", "-f", runtime, "Depends")
        assert "libzstd" in needs
        assert "libarchive" not in needs
        assert "jansson" not in needs
