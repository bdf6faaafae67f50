"""Modules from a compile_commands.json, held against what the commands themselves give."""

import json
import os
import shlex
import shutil
import subprocess
import time

import pytest
from code_objects import CodeObject
from installed import need
from support import Project
from test_manifest_fields import SCHEMA

KERNEL = 'extern "C" __global__ void k(int *out) { *out = 1; }\n'
NVCC = "nvcc -arch=sm_80 -std=c++17"


@pytest.fixture
def project(project):
    project.write("src/k.cu", KERNEL)
    project.write("include/a.h", "")
    project.write("vendor/b.h", "")
    (project.dir / "build").mkdir()
    return project


def entry(project, command, file="../src/k.cu"):
    form = "command" if isinstance(command, str) else "arguments"
    return {"directory": str(project.dir / "build"), form: command, "file": file}


def write(project, entries, **fields):
    """A string stands for the entry that compiles its last word."""
    entries = [entry(project, e, e.split()[-1]) if isinstance(e, str) else e for e in entries]
    project.write("build/compile_commands.json", entries)
    manifest = {"name": "test", "commands": "build/compile_commands.json", **fields}
    SCHEMA.validate(manifest)
    project.write("kbake.json", manifest)


def plan(project, entries, **fields):
    write(project, entries, **fields)
    return project.json("plan", "kbake.json")


def cells(project, entries, **fields):
    return sorted((cell["module"], cell["arch"]) for cell in plan(project, entries, **fields)["cells"])


def refusal(project, entries, **fields):
    write(project, entries, **fields)
    return project.run("plan", "kbake.json", status=1).stderr


def machine_code(image):
    code = CodeObject(image)
    assert code.kernels
    return {kernel: code.content(kernel) for kernel in code.kernels}


def run_in_build(project, command):
    subprocess.run(command, shell=True, cwd=project.dir / "build", check=True)
    return (project.dir / "build/plain").read_bytes()


# Each flag of the commands below changes this kernel's code.
PROBE = """#include <a.h>
#include <b.h>
#if defined(GONE) || !defined(_OPENMP) || !defined(FROM_HOST) || !defined(__OPTIMIZE__)
#error a flag was lost
#endif
namespace n {
template <int N> __global__ void sum(float *x) { x[0] = x[1] / x[2] + PAIR(N, FORCED) + A + B; }
}
__global__ void probe(int *out) {
    const int list[] = {LIST};
    *out++ = sizeof TEXT + TEXT[2] + list[1] + __CUDA_ARCH__ + __cplusplus + sizeof(std::string);
#ifdef __STRICT_ANSI__
    *out = 7;
#endif
}
void launch(float *x) { n::sum<3><<<1, 1>>>(x); }
"""

STYLES = {
    "cmake": (
        r"nvcc -forward-unknown-to-host-compiler -DTEXT=\"a\ b\" -DLIST=1\\,2 "
        r'"-DPAIR(a\,b)=a*b" -DGONE -UGONE --options-file includes.rsp -O3 -fopenmp -Wall '
        r'"--generate-code=arch=compute_80,code=[sm_86]" -Xcompiler "-fPIC -DFROM_HOST" '
        r"-use_fast_math -std=c++20 -include {root}/include/forced.h -x cu -c {root}/src/k.cu -o plain"
    ),
    "meson": (
        r"""nvcc -Iabsent.p -I../include -isystem=../vendor '-DTEXT="a, b"' '-DLIST=3\,4,PAIR(a\,b)=a+b' """
        r"-Xcompiler=-Wall,-fopenmp,-DFROM_HOST -D_GLIBCXX_USE_CXX11_ABI=0 -O2 -arch=sm_86 "
        r"--pre-include=forced.h -MD -MT k.o -MF k.o.d -o plain -c ../src/k.cu"
    ),
    "bear": (
        r"""nvcc -c --include-path ../include,../vendor --define-macro 'TEXT="abc"' -D 'LIST=5\,6' """
        r"'-D=PAIR(a\,b)=b' --compiler-options -fopenmp,-Wp\\,-DFROM_HOST --optimize 1 -Xptxas -O1,-v "
        r"--prec-div false -maxrregcount 32 --gpu-architecture compute_86 -code sm_86 --std c++14 "
        r"-include ../include/forced.h -o plain ../src/k.cu"
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_command_gives_the_machine_code_that_nvcc_gives(project, style):
    need("sm_86", compiler="toolchain")
    project.write("src/k.cu", PROBE)
    project.write("include/a.h", "#define A 2\n")
    project.write("include/forced.h", "#include <string>\n#define FORCED 11\n")
    project.write("vendor/b.h", "#define B 5\n")
    project.write("vendor/a.h", "#error the folders are out of order\n")
    project.write("build/includes.rsp", f'-isystem="{project.dir}/vendor" -I"{project.dir}/include"\n')
    command = STYLES[style].format(root=project.dir)
    write(project, [entry(project, shlex.split(command) if style == "bear" else command)])
    project.build()
    plain = run_in_build(project, command.replace(" -c ", " -cubin "))
    assert machine_code(project.image("k", "sm_86")) == machine_code(plain)


def test_each_of_several_targets_sees_the_list_of_all(project):
    need("sm_80", compiler="toolchain")
    project.write(
        "src/k.cu",
        "template <int...> __global__ void k(int *out) { *out = __CUDA_ARCH__; }\n"
        "template __global__ void k<__CUDA_ARCH_LIST__>(int *);\n",
    )
    targets = "-gencode arch=compute_90,code=compute_90 -gencode arch=compute_80,code=sm_80"
    write(project, [f"nvcc {targets} -c ../src/k.cu"], archs="sm_80")
    project.build()
    assert list(machine_code(project.image("k", "sm_80"))) == ["_Z1kIJLi800ELi900EEEvPi"]


def test_iquote_serves_quoted_names_alone(project):
    need("sm_80", compiler="toolchain")
    project.write("vendor/a.h", "#define QUOTED 1\n")
    project.write("include/a.h", "#define ANGLED 2\n")
    project.write("src/k.cu", '#include "a.h"\n#include <a.h>\n' + KERNEL.replace("1", "QUOTED + ANGLED"))
    write(project, [f"{NVCC} -Xcompiler=-iquote,../vendor -I../include -c ../src/k.cu"])
    project.build()
    assert project.image("k", "sm_80")


def test_relocatable_units_are_linked_with_their_fellows(project):
    need("sm_80", compiler="toolchain")
    project.write("src/a.cu", "__device__ int twice(int x) { return 2 * x; }\n")
    project.write("src/k.cu", "__device__ int twice(int);\n" + KERNEL.replace("1", "twice(*out)"))
    write(project, [f"{NVCC} -dc ../src/a.cu", f"{NVCC} -rdc true -c ../src/k.cu"])
    project.build()
    assert CodeObject(project.image("k", "sm_80")).functions() == {"k", "_Z5twicei"}


def test_relocatable_units_with_other_flags_get_a_warning(project):
    project.write("src/other.cu", KERNEL)
    entries = [f"{NVCC} -dc ../src/k.cu", f"{NVCC} -dc -DOTHER ../src/other.cu"]
    assert "'other' is relocatable, but has other flags than 'k'" in plan(project, entries)["warnings"][0]
    assert not plan(project, entries, modules=[{"name": "other"}])["warnings"]


@pytest.mark.parametrize("compiler", ["hipcc", "clang++"])
def test_a_hip_command_gives_the_machine_code_of_its_compiler(project, compiler):
    need("gfx90a", compiler="toolchain")
    project.write(
        "src/k.hip",
        "#include <hip/hip_runtime.h>\n#include <a.h>\n"
        "__global__ void k(float *x) { x[0] = x[1] / x[2] + sizeof TEXT + PAIR(1, 2) + __cplusplus; }\n",
    )
    project.write("build/flags.rsp", "-I ../include '-DPAIR(a,b)=a+b'\n")
    flags = "--offload-arch=gfx90a @flags.rsp '-DTEXT=\"a,b\"' -O2 -ffast-math -std=gnu++17 -Wall -x hip"
    write(project, [f"{compiler} {flags} -c ../src/k.hip"])
    project.build()
    plain = run_in_build(project, f"hipcc {flags} --genco --no-gpu-bundle-output ../src/k.hip -o plain")
    assert machine_code(project.image("k", "gfx90a")) == machine_code(plain)


def test_options_become_the_fields_that_a_person_would_write(project):
    toolkit = os.path.dirname(os.path.realpath(shutil.which("nvcc") or "/absent/bin/nvcc"))
    noise = (
        f"-I{toolkit}/../include -I/usr/include -Iabsent -g -w -MMD -MF k.d -Werror all-warnings -t0 -lm -L. "
        "--threads 4 -compress-mode=size -Xfatbin -compress-all -Xptxas -v -Xcompiler -Wall,-fPIC,-g -o k.o"
    )
    flags = "-DA=1,B -DC -UC -I../vendor -isystem ../vendor -I../src/../include -include a.h --fmad false"
    taken = plan(project, [f"env X=1 ccache {NVCC} {noise} {flags} -c ../src/k.cu"])
    module = {
        "name": "k",
        "sources": "src/k.cu",
        "compiler": "toolchain",
        "defines": {"A": 1, "B": 1},
        "include_dirs": ["include", "vendor"],
        "pre_includes": "include/a.h",
        "options": ["-UC", "--fmad=false"],
    }
    project.write("written.json", {"name": "test", "archs": "sm_80", "modules": [module]})
    assert taken["cells"] == project.json("plan", "written.json")["cells"]


def test_a_command_lies_between_the_defaults_and_the_modules_entry(project):
    layered = plan(
        project,
        [f"{NVCC} -DB=2 -DC=2 -c ../src/k.cu"],
        defaults={"std": "c++14", "defines": {"A": 1, "B": 1}, "include_dirs": "include"},
        modules=[{"name": "k", "defines": {"C": 3}}],
    )
    assert layered["cells"] == plan(project, [f"{NVCC} -DA -DB=2 -DC=3 -I../include -c ../src/k.cu"])["cells"]


def test_two_checkouts_give_the_same_keys_in_any_order_of_entries(project, tmp_path_factory):
    other = Project(tmp_path_factory.mktemp("elsewhere") / "deeper")
    shutil.copytree(project.dir, other.dir, dirs_exist_ok=True)
    plans = []
    for each, order in ((project, 1), (other, -1)):
        entries = [f"{NVCC} -I{each.dir}/include -DN={n} -c {each.dir}/src/k.cu" for n in (1, 2)]
        plans.append(plan(each, entries[::order])["cells"])
    assert plans[0] == plans[1]


def test_host_code_and_the_compilers_own_stages_are_passed_over(project):
    project.write("src/forced.cpp", KERNEL)
    entries = [
        "g++ @absent.modmap -c ../src/main.cpp",
        f"{NVCC} -c ../src/main.cpp",
        f"{NVCC} -M ../src/k.cu",
        "gcc -D__CUDA_ARCH__=800 -E -x c++ ../src/k.cu",
        "cicc -arch compute_80 --orig_src_file_name ../src/k.cu",
        "clang -cc1 -x hip ../src/k.cu",
        f"{NVCC} -x cu -c ../src/forced.cpp",
    ]
    assert cells(project, entries) == [("forced", "sm_80")]


def test_modules_are_named_by_as_much_of_their_path_as_tells_them_apart(project):
    for path in ("a/fast/scan.cu", "b/fast/scan.cu", "exact/scan.cu", "sort.cu", "sort.hip"):
        project.write(path, KERNEL)
    entries = [f"{NVCC} -c ../{path}.cu" for path in ("a/fast/scan", "b/fast/scan", "exact/scan", "sort")]
    entries += [f"{NVCC} -o again.o -c ../sort.cu", "hipcc --offload-arch=gfx90a -c ../sort.hip"]
    entries += [f"{NVCC} -DN={n} -c ../src/k.cu" for n in (1, 2)]
    names = ["a-fast-scan", "b-fast-scan", "exact-scan", "k-1", "k-2", "sort"]
    assert cells(project, entries) == sorted([(name, "sm_80") for name in names] + [("sort", "gfx90a")])


def test_only_keeps_the_sources_that_fit_and_reads_no_other_command(project):
    project.write("src/more/l.cu", KERNEL)
    entries = [f"{NVCC} -c ../src/k.cu", f"{NVCC} -c ../src/more/l.cu", f"{NVCC} -optix-ir ../src/bulk.cu"]
    for only, names in (("k.cu", "k"), (["./src/k.*", "more/*"], "kl"), ("**/l.cu", "l")):
        kept = cells(project, entries, commands={"file": "build", "only": only})
        assert kept == [(name, "sm_80") for name in names]
    message = refusal(project, entries, commands={"file": "build", "only": ["k.cu", "m.cu"]})
    assert "commands.only[1]: 'm.cu' fits no CUDA or HIP source" in message


def test_each_module_has_its_commands_targets_unless_the_manifest_has_archs(project):
    project.write("src/l.cu", KERNEL)
    entries = [
        "nvcc -gencode 'arch=compute_80,code=\"sm_80,sm_86\"' -c ../src/k.cu",
        "nvcc -arch=sm_75 -arch=sm_90a -c ../src/l.cu",
    ]
    assert cells(project, entries) == [("k", "sm_80"), ("k", "sm_86"), ("l", "sm_90a")]
    assert cells(project, entries, archs=["sm_89", "gfx90a"]) == [("k", "sm_89"), ("l", "sm_89")]
    assert cells(project, ["nvcc -arch=native -c ../src/k.cu"], archs="sm_89") == [("k", "sm_89")]


def test_the_commands_compiler_is_used_where_it_exists_and_no_rule_names_another(project):
    need("sm_80", compiler="toolchain")
    project.write("tools/nvcc", "#!/bin/sh\necho this is the project\\'s own; exit 1\n").chmod(0o755)
    write(project, ["../tools/nvcc -arch=sm_80 -c ../src/k.cu"])
    assert "tools/nvcc" in json.dumps(project.build(status=None))
    write(project, ["../tools/nvcc -arch=sm_80 -c ../src/k.cu"], compilers=[{"nvcc": "nvcc"}])
    project.build()
    write(project, ["/absent/nvcc -ccbin /absent/g++ -arch=sm_80 -c ../src/k.cu"])
    project.build()


def test_the_file_and_its_response_files_are_inputs(project):
    project.write("build/outer.rsp", "-optf inner.rsp")
    project.write("build/inner.rsp", "-DA")
    inputs = plan(project, [f"{NVCC} --options-file outer.rsp -c ../src/k.cu"])["inputs"]
    assert {"compile_commands.json", "outer.rsp", "inner.rsp"} <= {os.path.basename(path) for path in inputs}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{NVCC} -optix-ir", "'-optix-ir' cannot be kept"),
        (f"{NVCC} '-Xptxas=-O3;id'", "'-Xptxas -O3;id' cannot be kept"),
        (f"{NVCC} '-DHOME=$HOME'", "nvcc lets a shell act on its '$'"),
        (f"{NVCC} -DLIST=1,2", "'2' is not a macro's name"),
        (f"{NVCC} '-DA=/*'", "may not run past its line"),
        (f"{NVCC} -Xcompiler=-specs=../a.specs", "relative path"),
        (f"{NVCC} --new-option value", "'value' is no file"),
        (f"{NVCC} -optf absent.rsp", "absent.rsp"),
        (f"{NVCC} -optf loop.rsp", "does one name itself"),
        (f"{NVCC} -gencode code=sm_80", "expected arch="),
        (f"{NVCC} -gencode arch=compute_75,code=sm_80", "makes sm_80 twice"),
        ("nvcc -dc -gencode arch=compute_80,code=lto_86", "link-time optimisation"),
        ("nvcc -arch=gfx90a", "not a target of cuda"),
        ("nvcc -arch=native", "(native); give kbake.json the field 'archs'"),
        ("nvcc", "the field 'archs'"),
        (f"NVCC_APPEND_FLAGS=-G {NVCC}", "before the compiler"),
        ("clang++ --cuda-gpu-arch=sm_80", "nvcc alone"),
        ("hipcc --offload-arch=gfx90a -Xclang -include -Xclang a.h", "'pre_includes'"),
    ],
)
def test_what_cannot_be_kept_is_an_error_with_its_entry_and_option(project, command, cause):
    project.write("build/loop.rsp", "-optf loop.rsp,loop.rsp")
    message = refusal(project, ["cc -c main.c", f"{command} -c ../src/k.cu"])
    assert "build/compile_commands.json:7:3: [1]: ../src/k.cu: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", ":1: the file is empty"),
        ('[{"file": "k.cu",]', ":1:"),
        ({}, "expected a list"),
        ([], "none of its 0 commands"),
        ([3], "[0]: expected an object"),
        ([{"directory": ".", "file": "k.cu"}], "expected 'command'"),
        ([{"directory": ".", "file": "k.cu", "arguments": ["nvcc", 3]}], "a list of strings"),
        ([{"directory": ".", "file": "k.cu", "command": " "}], "the command is empty"),
        ([{"directory": ".", "file": "k.cu", "command": "nvcc 'k.cu"}], "not closed"),
        ([{"directory": ".", "file": "k.cu", "command": "nvcc k.cu -I"}], "'-I' has no value"),
        ([{"directory": "C:\\build", "file": "k.cu", "command": "nvcc"}], "a path of Windows"),
        ([{"directory": ".", "file": "absent.cu", "command": NVCC}], "absent.cu: no such file"),
    ],
)
def test_a_broken_file_gets_its_place_and_cause(project, content, cause):
    write(project, [])
    project.write("build/compile_commands.json", content)
    message = project.run("plan", "kbake.json", status=1).stderr
    assert "compile_commands.json:" in message
    assert cause in message


def test_slips_in_the_manifest_get_their_cause(project):
    entries = [f"{NVCC} -c ../src/k.cu"]
    assert "CMAKE_EXPORT_COMPILE_COMMANDS" in refusal(project, entries, commands="src")
    assert "unknown module 'kk'; did you mean 'k'" in refusal(project, entries, modules=[{"name": "kk"}])
    assert "kbake init" in project.run("plan", "build/compile_commands.json", status=1).stderr


def test_reading_takes_time_in_proportion_to_the_entries(project):
    def seconds(count):
        entries = [f"{NVCC} -I../include -c ../src/{n}/k.cu" for n in range(count)]
        write(project, entries, exclude=[{"mode": "stop here"}])
        start = time.perf_counter()
        assert "stop here" in project.run("plan", "kbake.json", status=1).stderr
        return time.perf_counter() - start

    assert seconds(16000) < 24 * seconds(2000)
