"""Builds the archive, and puts the pieces for a wheel's `targets` in it. Wheels share the build cache."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent


def kbake(*words: str) -> None:
    subprocess.run([sys.executable, "-m", "kbake", *words, "--key", "release.key"], cwd=HERE, check=True)


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        (HERE / "build").mkdir(exist_ok=True)
        kbake("build", "kbake.json", "-o", "build/vectors.kba", "--skip-unreachable")
        kbake("split", "build/vectors.kba", "-o", "build/pieces", "--by", "target", "--trust", "release.pub")
        for target in self.config["targets"]:
            name = f"vectors-{target}.kba"
            build_data["force_include"][str(HERE / "build/pieces" / name)] = f"vectors/kernels/{name}"
