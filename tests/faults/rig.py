"""A project whose temporary files and processes can be watched, and the faults to put it under."""

import os
import subprocess
import time
from pathlib import Path

from installed import need_for
from support import BUILD, KBAKE, SCALE, Project, scale_manifest

RTC_MODULE = {"name": "scale", "sources": ["scale.cu"], "kernels": ["scale"], "compiler": "rtc"}
RESOLVE = ("resolve", "a.kba", "--trust", "key.pub", "--module", "scale", "--arch", "sm_80")
BUILD_A = ("build", "kbake.json", "-o", "a.kba", "--key", "key.key")


def wait_until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


class Rig(Project):
    def __init__(self, folder):
        super().__init__(folder)
        self.tmp, self.cache, self.mark = self.dir / "tmp", self.dir / "cache", self.dir / "struck"
        self.tmp.mkdir()
        self.env |= {"TMPDIR": str(self.tmp), "KBAKE_CACHE_DIR": str(self.cache)}
        self.write("scale.cu", SCALE)

    def manifest(self, module=None, **fields):
        manifest = scale_manifest(modules=[RTC_MODULE | (module or {})], **fields)
        self.write("kbake.json", manifest)
        return manifest

    def make(self, module=None, **fields):
        need_for(self.manifest(module, **fields))
        self.run(*BUILD_A)
        return (self.dir / "a.kba").read_bytes()

    def cold_image(self, *words):
        return self.image("scale", "sm_80", "--no-cache", *words)

    def start(self, *words, env=None):
        environment = {**os.environ, **self.env, **(env or {})}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([KBAKE, *map(str, words)], cwd=self.dir, env=environment, text=True, **pipes)

    def script(self, name, body):
        path = self.write(name, f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def fault(self, name, within="", first=1, worker=False):
        """The environment for shim.c. Afterwards `mark` exists if the fault struck."""
        if self.mark.exists():
            self.mark.rmdir()
        return {
            "LD_PRELOAD": str(BUILD / "lib" / "libfaults_shim.so"),
            "FAULT": name,
            "FAULT_IN": str(within),
            "FAULT_FROM": str(first),
            "FAULT_MARK": str(self.mark),
            **({"FAULT_WORKER": "1"} if worker else {}),
        }

    def processes(self):
        """This project's workers and compilers, which all work below its TMPDIR."""
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            try:
                if os.readlink(link).startswith(f"{self.tmp}/"):
                    found.append(int(link.parent.name))
            except OSError:
                continue
        return found

    def temporaries(self):
        return sorted(
            path
            for folder, dirs, files in os.walk(self.dir)
            for name in dirs + files
            if name.startswith(".kbake-tmp-")
            for path in [Path(folder, name)]
        )

    def entries(self):
        return sorted((self.cache / "entries").iterdir())

    def assert_tidy(self):
        wait_until(lambda: not self.processes(), "every worker and compiler has ended")
        assert self.temporaries() == []
