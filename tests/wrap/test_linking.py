"""The ways from sources to a binary, command by command."""

import shutil

import pytest
from gpus import OTHER, only

FORTRAN = """program main
  interface
    integer function other() bind(c)
    end function
  end interface
  if (other() /= 0) error stop
end program
"""


def test_libraries_are_linked_by_tools_that_know_nothing_of_kbake(program):
    if not shutil.which("gfortran"):
        pytest.skip("gfortran is not installed")
    runtime = program.gpu.runtime()
    program.write("main.f90", FORTRAN)
    program.compile("-c", program.gpu.pic, "other.cu")
    program.run("rcs", "libstatic.a", "other.o", program="ar")
    program.run("main.f90", "libstatic.a", "-o", "fortran", *runtime, "-lstdc++", program="gfortran")
    program.run("-shared", "other.o", "-Wl,-z,defs", "-o", "libshared.so", *runtime, program="c++")
    program.run("main.cpp", "-L.", "-lshared", "-Wl,-rpath,$ORIGIN", "-o", "app", program="c++")
    program.bake()
    program.gives([OTHER], program="fortran")
    program.gives([OTHER])


def test_relocatable_code_with_other_flags_for_each_file_is_linked_from_a_library(program):
    relocatable = "-fgpu-rdc" if program.gpu.is_hip else "-rdc=true"
    for name, factor in ("caller", 1), ("callee", 3):  # under one name, as some builds do
        program.compile(relocatable, "-c", f"{name}.cu", f"-DFACTOR={factor}", "-o", "new.o")
        (program.dir / "new.o").rename(program.dir / f"{name}.o")
    program.run("rcs", "libcallee.a", "callee.o", program="ar")
    program.run("-c", "main.cpp", program="c++")
    objects = ("main.o", "caller.o", "-L.", "-lcallee", "-o", "app")
    unlinked = program.run(*objects, *program.gpu.runtime(), program="c++", status=1)
    assert "kbake_wrap_device_link_of_" in unlinked.stderr
    program.compile(relocatable, *objects)
    program.bake()
    program.gives(["15"])


@only("fake", "nvidia")
def test_a_device_link_with_lto_gives_an_object_for_the_host_linker(program):
    target = ("nvcc", "-arch", program.gpu.arch, "-dlto")
    program.wrap(*target, "-dc", "caller.cu", "callee.cu", "-DFACTOR=2")
    program.wrap(*target, "-dlink", "caller.o", "callee.o", "-o", "link.o")
    program.run(
        "caller.o", "callee.o", "link.o", "main.cpp", "-o", "app", *program.gpu.runtime(), program="c++"
    )
    program.bake()
    assert [module["link"] for module in program.json("list", "app.kba")["modules"]] == ["lto"]
    program.gives(["12"])


@pytest.mark.parametrize(
    "options", [["-MD"], ["-MMD", "-MP", "-MF", "sub/other.d", "-MT", "goal"]], ids=" ".join
)
@only("soft", "fake")
def test_a_dependency_file_is_the_compilers_own(program, options):
    (program.dir / "sub").mkdir()
    gpu, words = program.gpu, ("-c", "other.cu", "-o", "sub/other.o", *options)
    rule = program.dir / "sub/other.d"
    program.run(*gpu.flags, *gpu.target(), *words, program=gpu.compiler)
    plain = rule.read_text().replace("\\\n", " ").split()
    rule.unlink()
    program.compile(*words)
    assert rule.read_text().replace("\\\n", " ").split() == plain


@pytest.mark.parametrize(
    "options",
    [
        "-fuse-ld=bfd -Wl,--dependency-file=link.d",
        "-fuse-ld=gold -Wl,-O1,-dependency-file,link.d",
        "-fuse-ld=bfd -Xlinker --dependency-file -Xlinker link.d",
    ],
)
@only("fake")
def test_a_linkers_dependency_file_names_nothing_that_is_gone(program, options):
    """CMake asks for one, and would link again in every build."""
    (program.dir / "temporary files").mkdir()
    program.compile("-c", program.gpu.pic, "other.cu")
    program.write("user.c", "int cudaLaunchKernel(void);\nint use(void) { return cudaLaunchKernel(); }\n")
    program.run("-c", "-fPIC", "user.c", program="cc")
    words = ("-shared", "other.o", "user.o", "-o", "lib.so", *options.split(), *program.gpu.runtime())
    program.wrap("c++", *words, env={"TMPDIR": str(program.dir / "temporary files")})
    assert b"__wrap_cudaLaunchKernel" in (program.dir / "lib.so").read_bytes()
    program.write("Makefile", "lib.so:\n\tfalse\ninclude link.d\n")
    program.run("-q", program="make")
    (program.dir / "user.o").unlink()
    program.run("-q", program="make", status=1)


@only("soft", "fake")
def test_probes_and_host_files_pass_through(program):
    compiler = program.gpu.compiler
    assert program.wrap(compiler, "--version").stdout == program.run("--version", program=compiler).stdout
    assert "twin" in program.compile("-E", "other.cu").stdout
    program.wrap("c++", "-c", "main.cpp", "-o", "wrapped.o")
    program.run("-c", "main.cpp", program="c++")
    assert (program.dir / "wrapped.o").read_bytes() == (program.dir / "main.o").read_bytes()
    assert not (program.dir / "commands").exists()


@only("soft", "fake")
def test_an_error_is_the_compilers_and_leaves_no_object(program):
    program.write("other.o", "old")
    program.write("other.cu", "int f() { return missing; }\n")
    result = program.compile("-c", "other.cu", status=None)
    assert result.returncode and "missing" in result.stderr and "kbake: " not in result.stderr
    assert not (program.dir / "other.o").exists()


@only("fake", "nvidia")
def test_a_wrapped_link_lets_host_code_be_the_first_to_use_a_kernel(program):
    program.compile("-c", "-DNO_MAIN", "rest.cu")
    program.run("-c", "host.cpp", program="nvcc")
    program.wrap("c++", "host.o", "rest.o", "-o", "app", *program.gpu.runtime())
    program.bake()
    program.gives(["9"])


@only("fake")
def test_a_registration_that_kbake_cannot_hold_back_is_refused(program):
    program.write(
        "new.cu", 'extern "C" void __cudaRegisterNovelty();\nvoid f() { __cudaRegisterNovelty(); }\n'
    )
    assert (
        "__cudaRegisterNovelty, which kbake does not know" in program.compile("-c", "new.cu", status=1).stderr
    )
    assert not (program.dir / "new.o").exists()


@only("fake")
def test_a_hook_alone_draws_the_static_runtime_into_a_program(program):
    call = "int main() { size_t size; return cudaGetSymbolSize(&size, &size) ? 0 : 1; }"
    program.write("alone.cpp", f"#include <cuda_runtime_api.h>\n{call}\n")
    program.run("-c", "alone.cpp", program="nvcc")
    program.wrap("c++", "alone.o", "-o", "app", *program.gpu.runtime()[:-1], "-lcudart_static")
    assert program.start(LD_PRELOAD="").stderr == ""
