"""What pip has installed."""

from __future__ import annotations

import os
import sys

PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "kbake")


def toolkits() -> list[str]:
    """NVIDIA's wheels: one folder for CUDA 13 and later, and one for each library before."""
    roots = [os.path.join(os.path.abspath(entry), "nvidia") for entry in sys.path if isinstance(entry, str)]
    return [
        os.path.join(root, name)
        for root in roots
        if os.path.isdir(root)
        for name in sorted(os.listdir(root), reverse=True)
        if name in ("cuda_nvrtc", "nvjitlink") or name.removeprefix("cu").isdigit()
    ]
