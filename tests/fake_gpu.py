"""The fake driver as this process's GPU."""

import ctypes as c
import os

from binding import Archive
from support import BUILD


class Gpu:
    """Loads the fake as the application's own driver, and opens the archive with a cache of its own."""

    def __init__(self, project, tmp_path, devices="sm_90", options=None, **settings):
        self.hip = devices.startswith("gfx")
        self.trace_file = tmp_path / "trace"
        self.trace_file.touch()
        settings.update(devices=devices, trace=self.trace_file)
        os.environ.update({f"FAKE_GPU_{name.upper()}": str(value) for name, value in settings.items()})
        self.driver = c.CDLL(str(BUILD / "fake" / ("libamdhip64.so.6" if self.hip else "libcuda.so.1")))
        self.archive = Archive(project, **{"cache_dir": tmp_path / "cache", **(options or {})})
        self.load = self.archive.load

    def trace(self, word):
        return [line for line in self.trace_file.read_text().splitlines() if line.startswith(word)]

    def switch_to(self, device):
        context = c.c_void_p()
        if self.hip:
            assert self.driver.hipSetDevice(device) == 0
        else:
            assert self.driver.cuDevicePrimaryCtxRetain(c.byref(context), device) == 0
            assert self.driver.cuCtxSetCurrent(context) == 0
