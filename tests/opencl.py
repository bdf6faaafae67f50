"""An application's side of OpenCL."""

import ctypes as c
import struct

import pytest
from installed import find

POINTER = c.c_void_p


def need_opencl():
    if not (find("libOpenCL.so.1").exists() and find("libpocl.so.2").exists()):
        pytest.skip("it needs an ICD loader and PoCL")


class OpenCl:
    """A context and a queue on the first device."""

    def __init__(self, library="libOpenCL.so.1"):
        cl = self.cl = c.CDLL(str(library))
        for name in ("Context", "CommandQueue", "Buffer", "ProgramWithSource", "Kernel"):
            getattr(cl, f"clCreate{name}").restype = POINTER
        platform, self.device = POINTER(), POINTER()
        assert cl.clGetPlatformIDs(1, c.byref(platform), None) == 0
        assert cl.clGetDeviceIDs(platform, c.c_uint64(0xFFFFFFFF), 1, c.byref(self.device), None) == 0
        self.context = cl.clCreateContext(None, 1, c.byref(self.device), None, None, None)
        self.queue = POINTER(cl.clCreateCommandQueue(POINTER(self.context), self.device, c.c_uint64(0), None))

    def from_source(self, text, name, options):
        cl, source = self.cl, c.c_char_p(text.encode())
        program = POINTER(cl.clCreateProgramWithSource(POINTER(self.context), 1, c.byref(source), None, None))
        assert cl.clBuildProgram(program, 1, c.byref(self.device), options.encode(), None, None) == 0
        return cl.clCreateKernel(program, name.encode(), None)

    def run(self, function, layout, values, *numbers, threads=1, block=1):
        """Its arguments are a buffer of the values, and whole numbers. Gives the buffer's new values."""
        cl, kernel, copied = self.cl, POINTER(function), c.c_uint64(1 << 5)
        data = c.create_string_buffer(struct.pack(layout, *values), struct.calcsize(layout))
        size, zero = c.c_size_t(len(data)), c.c_size_t(0)
        buffer = POINTER(cl.clCreateBuffer(POINTER(self.context), copied, size, data, None))
        for index, value in enumerate([buffer, *map(c.c_int, numbers)]):
            assert cl.clSetKernelArg(kernel, index, c.c_size_t(c.sizeof(value)), c.byref(value)) == 0
        sizes = [c.byref(c.c_size_t(each)) for each in (threads, block)]
        assert cl.clEnqueueNDRangeKernel(self.queue, kernel, 1, None, *sizes, 0, None, None) == 0
        assert cl.clEnqueueReadBuffer(self.queue, buffer, 1, zero, size, data, 0, None, None) == 0
        return struct.unpack(layout, data.raw)


def springs_bits(opencl, kernel):
    """As kbake-portable prints them."""
    start = [i / 64 - 0.5 for i in range(64)]
    places = opencl.run(kernel.function, "64f", start, 64, 1000, threads=64, block=kernel.block)
    bits = 0
    for word in struct.unpack("64I", struct.pack("64f", *places)):
        bits = (bits * 31 + word) % 2**32
    return f"{bits:08x}"
