"""The real HIP runtimes, each with its own compiler, on the soft GPU."""

import ctypes as c
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from installed import find
from support import BUILD

PROCESSORS = ["gfx906", "gfx908", "gfx90a"]


class Runtime(NamedTuple):
    release: str
    libraries: list  # in the order in which they must be loaded
    compiler: Path

    def env(self, processor="gfx90a"):
        """For a process whose GPU this is."""
        return {
            "SOFT_GPU": processor,
            "LD_PRELOAD": " ".join(map(str, self.libraries)),
            "KBAKE_HIPRTC": str(self.compiler),
        }

    def start(self, processor="gfx90a"):
        """Makes it this process's GPU."""
        os.environ.update(SOFT_GPU=processor, KBAKE_HIPRTC=str(self.compiler))
        return [c.CDLL(str(library), c.RTLD_GLOBAL) for library in self.libraries][-1]


def runtime_of(major):
    driver, hip = BUILD / f"soft_gpu/{major}/libhsakmt.so.1", find(f"libamdhip64.so.{major}")
    if major == 5:
        found = Runtime("5.2", [driver, hip], hip)
    else:  # The ROCr beside this HIP has libhsakmt built in.
        rocr = Path(os.environ.get("KBAKE_TEST_PREFIX", "")) / "lib/libhsa-runtime64.so.1"
        found = Runtime("6.3", [hip.with_name("libstdc++.so.6"), driver, rocr, hip], find("libhiprtc.so.6"))
    for path in (*found.libraries, found.compiler):
        if not path.exists():
            pytest.skip(f"the soft GPU needs {path}")
    return found
