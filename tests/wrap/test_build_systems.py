"""Projects whose build files know nothing of kbake, and one that calls its CMake function."""

import shlex
import shutil
import subprocess

import pytest
from gpus import OTHER, only
from support import BUILD

MAKEFILE = """app: main.o other.o callee.o
\t$(GPUCC) $^ -o $@
%.o: %.cu
\t$(GPUCC) -DFACTOR=1 -MMD -c $< -o $@
-include *.d
"""
CMAKE = """cmake_minimum_required(VERSION 3.18)
project(plain LANGUAGES CXX %s)
add_subdirectory(library)
add_subdirectory(program)
"""
LIBRARY = """add_library(kernels %s)
add_library(broken EXCLUDE_FROM_ALL ../broken.cpp)
"""
PROGRAM = """add_executable(app ../main.cpp)
target_link_libraries(app kernels)
set_target_properties(app PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS app kernels)
"""
SEPARABLE = """STATIC ../caller.cu ../callee.cu)
target_compile_definitions(kernels PRIVATE FACTOR=2)
set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON"""
HIP_AS_CXX = """SHARED ../other.cu)
set_source_files_properties(../other.cu PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-x;hip\""""
MESON = """project('plain', 'cpp', 'cuda')
executable('app', 'main.cpp', 'other.cu', cuda_args: '%s', dependencies: dependency('cuda', static: false))
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The folder of an installed kbake's CMake files."""
    prefix = tmp_path_factory.mktemp("kbake's prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix], check=True, capture_output=True)
    (config,) = prefix.glob("lib*/**/kbake-config.cmake")
    return config.parent


def edit_value(program, value):
    source = program.dir / "gpu.cuh"
    source.write_text(source.read_text() + f"#define VALUE {value}\n")


@only("soft", "nvidia")
def test_make_with_parallel_jobs(program):
    gpu = program.gpu
    program.write("Makefile", MAKEFILE)
    make = ("-j3", "GPUCC=" + shlex.join([*program.launcher(), gpu.compiler, *gpu.flags, *gpu.target()]))
    program.run(*make, program="make")
    program.run("init", "commands")
    program.build(output="app.kba")
    program.gives([OTHER])


def configure(program, library, generator, *options, more=""):
    gpu = program.gpu
    program.write("CMakeLists.txt", CMAKE % ("" if gpu.is_hip else "CUDA") + more)
    program.write("library/CMakeLists.txt", LIBRARY % library)
    program.write("program/CMakeLists.txt", PROGRAM)
    program.write("broken.cpp", "not C++")
    vendor = ["-DCMAKE_CXX_COMPILER=hipcc", f"-DCMAKE_CXX_FLAGS=-O2 {gpu.target()[0]}"]
    if not gpu.is_hip:
        vendor = [f"-DCMAKE_CUDA_ARCHITECTURES={gpu.arch[3:]}", "-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared"]
    program.run("-S.", "-B", "the build", "-G", generator, *vendor, *options, program="cmake")


def cmake_build(program):
    return program.run("--build", "the build", "-j2", program="cmake").stdout


def test_cmake_from_the_command_line_alone(program, package):
    keys = ("-DKBAKE_TRUST=key.pub", "-DKBAKE_KEY=key.key")
    library = HIP_AS_CXX if program.gpu.is_hip else "SHARED ../other.cu"
    configure(program, library, "Ninja", f"-DCMAKE_PROJECT_INCLUDE={package}/wrap-project.cmake", *keys)
    cmake_build(program)
    program.gives([OTHER], program="the build/program/app")
    assert "no work to do" in cmake_build(program)
    edit_value(program, 8)
    cmake_build(program)
    program.run("--install", "the build", "--prefix", "installed", program="cmake")
    shutil.rmtree(program.dir / "the build")
    assert (program.dir / "installed/lib/libkbake-wrap.so.0").exists()
    program.gives(["8"], program="installed/bin/app", KBAKE_NO_COMPILE="1")


@only("fake", "nvidia")
def test_the_cmake_function_with_a_manifest_separable_compilation_and_a_new_key(program, package):
    program.write("kbake.json", {"name": "app", "modes": ["standard", "deterministic"]})
    call = "find_package(kbake REQUIRED)\nkbake_wrap(gpu MANIFEST kbake.json TRUST key.pub KEY key.key)\n"
    resolved = "set_target_properties(kernels PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS ON)\n"
    configure(program, SEPARABLE, "Unix Makefiles", f"-Dkbake_DIR={package}", more=resolved + call)
    cmake_build(program)
    for name in ("key.key", "key.pub"):
        (program.dir / name).unlink()
    program.run("keygen", "-o", "key")
    cmake_build(program)
    program.gives(["12"], program="the build/program/app", KBAKE_MODE="deterministic", KBAKE_NO_COMPILE="1")


@only("fake", "nvidia")
def test_meson_with_a_native_file(program):
    if not shutil.which("meson"):
        pytest.skip("meson is not installed")
    program.write("meson.build", MESON % program.gpu.target()[0])
    program.write("kbake.ini", f"[binaries]\ncuda = {[*program.launcher(), 'nvcc']}\n")
    program.run("setup", "build", "--native-file", "kbake.ini", program="meson")
    program.run("compile", "-C", "build", program="meson")
    program.bake()
    program.gives([OTHER], program="build/app")
