"""The GPUs that wrapped programs run on, and a folder in which such a program is built."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from hip_runtimes import runtime_of
from installed import need
from support import BUILD, KBAKE, Project

WRAP = ("wrap", "--commands", "commands", "--trust", "key.pub", "--archive", "app.kba")
EVERYTHING, OTHER = "21 12 105 6", "7"


class Gpu(NamedTuple):
    kind: str
    compiler: str
    arch: str
    flags: tuple
    env: dict

    @property
    def is_hip(self):
        return self.kind == "soft"

    @property
    def pic(self):
        return "-fPIC" if self.is_hip else "-Xcompiler=-fPIC"

    def runtime(self):
        """What a host compiler must link."""
        if self.is_hip:
            return ["-lamdhip64"]
        libraries = Path(shutil.which("nvcc")).resolve().parent.parent
        folders = [
            f"{option}{libraries / name}" for name in ("lib", "lib64") for option in ("-L", "-Wl,-rpath,")
        ]
        return [*folders, "-lcudart"]

    def target(self, *archs):
        spelling = "--offload-arch={}" if self.is_hip else "-gencode=arch=compute_{1},code={0}"
        return [spelling.format(arch, arch[3:]) for arch in archs or [self.arch]]


def only(*kinds):
    return pytest.mark.parametrize("gpu", kinds, indirect=True)


def gpu_of(kind, request):
    if kind == "soft":
        need("gfx90a", compiler="toolchain")
        return Gpu(kind, "hipcc", "gfx90a", ("-O2",), runtime_of(5).env())
    need("sm_90", compiler="toolchain")
    if kind == "nvidia":
        return Gpu(kind, "nvcc", request.getfixturevalue("gpu_target"), ("--extended-lambda",), {})
    preload = {"LD_PRELOAD": str(BUILD / "fake/libfake_runtime.so")}
    return Gpu(kind, "nvcc", "sm_90", ("--extended-lambda", "-cudart=shared"), preload)


class Program(Project):
    """It starts with the files of program/."""

    def __init__(self, folder, gpu):
        super().__init__(folder)
        self.gpu = gpu
        self.trace = []
        shutil.copytree(Path(__file__).with_name("program"), self.dir, dirs_exist_ok=True)

    def copy_to(self, folder):
        """Its binaries run from the copy. The notes still name the first folder's sources."""
        copy = Program(folder, self.gpu)
        shutil.copytree(self.dir, folder, dirs_exist_ok=True)
        return copy

    def wrap(self, *words, options=(), **keywords):
        return self.run(*WRAP, *options, *words, **keywords)

    def compile(self, *words, archs=(), **keywords):
        return self.wrap(self.gpu.compiler, *self.gpu.flags, *self.gpu.target(*archs), *words, **keywords)

    def launcher(self):
        """For a build that runs in other folders."""
        return [
            str(KBAKE),
            *(str(self.dir / word) if word in ("commands", "key.pub") else word for word in WRAP),
        ]

    def bake(self, *words, **fields):
        return self.build({"name": "app", "commands": "commands", **fields}, *words, output="app.kba")

    def start(self, *words, program="app", status=0, **env):
        """On the fake driver, `trace` then has what that was asked to do."""
        file = self.write("trace", "")
        env = {**self.gpu.env, "FAKE_GPU_TRACE": str(file), **env}
        result = self.run(*words, program=self.dir / program, status=status, env=env)
        self.trace = file.read_text().splitlines()
        return result

    def traced(self, word):
        return [line.split()[1] for line in self.trace if line.startswith(word + " ")]

    def gives(self, lines, *words, **keywords):
        """Runs it. The fake driver computes nothing, so there each report needs a launch and no error."""
        result = self.start(*words, **keywords)
        reports = [line.rsplit(" error ", 1) for line in result.stdout.splitlines()]
        assert [error for _, error in reports] == ["0"] * len(lines), result.stdout + result.stderr
        if self.gpu.kind == "fake":
            assert len(self.traced("launch")) == sum(len(line.split()) for line in lines)
            assert self.traced("absent") == []
        else:
            assert sorted(values for values, _ in reports) == sorted(lines)
        assert "error" not in result.stderr
        return result.stderr

    def fails(self, *words, **keywords):
        """Every launch has the runtime's error, and there is one message. Gives standard error."""
        result = self.start(*words, status=1, **keywords)
        assert "error " in result.stdout and " error 0" not in result.stdout
        assert [line[:7] for line in result.stderr.splitlines()].count("kbake: ") == 1
        return result.stderr
