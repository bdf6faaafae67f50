"""A program gets the code of its own sources and flags, or none."""

import pytest
from gpus import OTHER, Program, only


def build(program, *words, **keywords):
    return program.compile("main.cpp", "other.cu", "-o", "app", *words, **keywords)


@pytest.fixture(scope="module")
def built(tmp_path_factory, gpu):
    program = Program(tmp_path_factory.mktemp("built"), gpu)
    build(program)
    program.bake()
    return program


def with_archive(program, built):
    for name in ("app.kba", "key.pub", "key.key"):
        program.write(name, (built.dir / name).read_bytes())
    return program


def test_a_checkout_in_another_folder_takes_the_same_archive(program, built):
    build(with_archive(program, built))
    program.gives([OTHER])


def test_other_flags_make_the_archive_outdated(program, built):
    build(with_archive(program, built), "-DVALUE=8")
    assert "app.kba is outdated" in program.fails()
    program.bake()
    program.gives(["8"])


def test_an_edited_header_does_too_and_a_note_of_older_files_is_not_built(program, built):
    header = program.dir / "gpu.cuh"
    header.write_text(header.read_text() + "#define VALUE 9\n")
    build(with_archive(program, built))
    assert "app.kba is outdated" in program.fails()
    header.write_text(header.read_text() + "\n#undef VALUE\n")
    program.write("kbake.json", {"name": "app", "commands": "commands"})
    refusal = program.run("build", "kbake.json", "-o", "app.kba", "--key", "key.key", status=1).stderr
    assert "gpu.cuh has changed since it was compiled" in refusal


@pytest.mark.parametrize("field", [{"split": True}, {"compiler": "rtc"}, {"kernels": ["twin"]}], ids=str)
def test_a_field_that_would_change_the_names_is_refused(built, field):
    built.write(
        "other.json", {"name": "app", "commands": "commands", "modules": [{"name": "other", **field}]}
    )
    assert (
        f"the field '{next(iter(field))}' cannot change it"
        in built.run("plan", "other.json", status=1).stderr
    )


def test_kept_code_serves_without_an_archive_but_only_in_its_own_mode(program, built):
    uncompressed = [] if program.gpu.is_hip else ["--no-compress"]
    build(with_archive(program, built), *uncompressed, options=["--keep-code"])
    program.bake()
    assert program.gives([OTHER]) == ""
    archive = (program.dir / "app.kba").read_bytes()
    program.write("app.kba", archive.replace(b"other", b"Other"))
    assert "error: no GPU code" in program.fails()
    (program.dir / "app.kba").unlink()
    assert "warning: other.cu runs the compiler's own code" in program.gives([OTHER])
    assert "error: no GPU code" in program.fails(KBAKE_MODE="deterministic")


def test_a_profile_drives_a_macro_of_the_device_code(built, tmp_path):
    program = built.copy_to(tmp_path)
    module = {"name": "other", "defines": {"VALUE": {"constant": "value"}}}
    profiles = {"default": {"value": 7}, "large": {"value": 70}}
    program.bake(commands=str(built.dir / "commands"), modules=[module], profiles=profiles)
    program.gives(["70"], KBAKE_PROFILE="large", KBAKE_NO_COMPILE="1")
    assert "source image" in program.gives(["5"], KBAKE_CONSTANTS="value=5", KBAKE_VERBOSE="1")


@only("soft", "fake")
def test_headers_are_found_as_the_compile_found_them(program):
    source = program.dir / "other.cu"
    source.write_text("#include <value.h>\n" + source.read_text())
    for folder, value in ("listed", 5), ("system", 6):
        program.write(f"{folder}/value.h", f"#define VALUE {value}\n__device__ int from_{folder};\n")
    program.write("first/unrelated.h", "")
    build(program, "-Ifirst", "-isystem", "system", env={"CPATH": "/nowhere:/usr/include:listed"})
    program.bake()
    program.gives(["5"])
    program.write("first/value.h", "#define VALUE 4\n")
    refusal = program.run("plan", "kbake.json", status=1).stderr
    assert "first/value.h has appeared since it was compiled" in refusal
