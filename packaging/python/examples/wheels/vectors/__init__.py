"""Kernels that ship in a wheel. Each family's wheel adds its pieces to kernels/."""

import functools
from pathlib import Path

import kbake

HERE = Path(__file__).parent


@functools.cache
def archive() -> kbake.Archive:
    return kbake.open(HERE / "kernels", trusted_key_file=HERE / "release.pub", name="vectors")


@functools.cache
def kernel(device: int) -> kbake.Kernel:
    """The device must be the current one."""
    return archive().load("saxpy", device=device)["saxpy"]


def saxpy(out: object, a: float, x: object, y: object, count: int, device: int = 0) -> None:
    """out = a * x + y, for `count` floats in arrays of any framework."""
    launch = kernel(device)
    launch(-(-count // launch.block), None, (out, a, x, y, count))
