"""Builds a module named "m" with a chosen compiler, and skips the test where that is not installed."""

import json
from typing import NamedTuple

import pytest
from code_objects import CodeObject
from installed import need_for


class Tool(NamedTuple):
    name: str
    arch: str
    compiler: str

    @property
    def cuda(self):
        return self.arch.startswith("sm_")

    @property
    def unbounded(self):
        """The most threads that a code object gives for a kernel with no bound."""
        return 0 if self.cuda else 1024


NVRTC = Tool("nvrtc", "sm_90", "rtc")
NVCC = Tool("nvcc", "sm_90", "toolchain")
HIPRTC = Tool("hiprtc", "gfx90a", "rtc")
HIPCC = Tool("hipcc", "gfx90a", "toolchain")


def with_tools(*tools):
    return pytest.mark.parametrize("tool", tools, ids=lambda tool: tool.name)


every_tool = with_tools(NVRTC, NVCC, HIPRTC, HIPCC)
every_linking_tool = with_tools(NVRTC, NVCC, HIPCC)


def manifest_for(tool, kernels, module=None, **fields):
    listed = {} if kernels is None else {"kernels": kernels}
    own = {"name": "m", "sources": ["m.cu"], **listed, "compiler": tool.compiler, **(module or {})}
    return {"name": "test", "archs": [tool.arch], "modules": [own], **fields}


def run_build(project, manifest, *words, status=0, env=None):
    project.write("kbake.json", manifest)
    command = ("build", "kbake.json", "-o", "a.kba", "--key", "key.key", "-j", "1", "--json", *words)
    need_for(manifest)
    return project.run(*command, status=status, env=env)


def build(project, tool, kernels, module=None, *, env=None, **fields):
    return json.loads(run_build(project, manifest_for(tool, kernels, module, **fields), env=env).stdout)


def build_error(project, tool, kernels, module=None, **fields):
    return run_build(project, manifest_for(tool, kernels, module, **fields), status=1).stderr


def code(project, tool, *words):
    """The module's prebuilt code object."""
    found = CodeObject(project.image("m", tool.arch, "--no-compile", *words))
    assert found.target == tool.arch
    return found


def symbols(project, tool, *words):
    return {k["name"]: k["symbol"] for k in project.resolve("m", tool.arch, *words)["kernels"]}


def threads(project, tool, *words):
    """Each listed kernel's most threads, as the code object has it."""
    found = code(project, tool, *words)
    return {name: found.kernels[symbol] for name, symbol in symbols(project, tool, *words).items()}
