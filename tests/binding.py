"""libkbake and a GPU driver, called as an application would call them."""

import ctypes as c
import functools
import itertools
import os
import sys
import traceback

import pytest
from support import BUILD

TEXT = c.c_char_p
LOG = c.CFUNCTYPE(None, c.c_void_p, c.c_int, TEXT)


def fields(*groups):
    return [(name, kind) for kind, names in groups for name in names.split()]


class Options(c.Structure):
    _fields_ = fields(
        (c.c_size_t, "size"),
        (TEXT, "trusted_keys trusted_key_file name"),
        (c.c_uint64, "min_generation"),
        (TEXT, "source_digest source_dir"),
        (c.c_int, "accept_outdated shared_cache ignore_environment no_cache"),
        (TEXT, "cache_dir"),
        (c.c_uint64, "cache_max_bytes"),
        (c.c_int, "no_cache_lock no_compile compile_timeout jobs"),
        (TEXT, "prefix keep_temp miss_log nvrtc nvjitlink nvcc hiprtc hipcc host_compiler"),
        (c.c_int, "print_bounds verbose"),
        (TEXT, "log_file"),
        (LOG, "log"),
        (c.c_void_p, "log_user"),
        (TEXT, "timing_file record_file toolkits cc opencl"),
        (c.c_uint8 * 256, "later_fields"),
    )


class LoadOptions(c.Structure):
    _fields_ = fields(
        (c.c_size_t, "size"),
        (TEXT, "mode bounds bounds_file profile constants target"),
        (c.c_int, "generic device"),
        (TEXT, "runtime_header"),
        (c.c_void_p, "context"),
        (c.c_uint8 * 64, "later_fields"),
    )


class LaunchOptions(c.Structure):
    _fields_ = fields(
        (c.c_size_t, "size"),
        (c.c_uint * 3, "grid block cluster"),
        (c.c_uint, "shared_bytes"),
        (c.c_int, "cooperative"),
        (c.c_void_p, "stream"),
    )


class Report(c.Structure):
    _fields_ = fields(
        (c.c_int, "origin"),
        (TEXT, "target key compiler steps bounds"),
        (c.c_double, "seconds"),
        (c.c_void_p, "image"),
        (c.c_size_t, "image_size"),
        (c.c_uint, "code_object_version"),
        (TEXT, "specialised"),
    )


class Kernel(c.Structure):
    _fields_ = fields(
        (c.c_void_p, "function"),
        (TEXT, "name symbol"),
        (c.c_uint, "block grid max_threads min_blocks forced_grid registers shared_bytes local_bytes"),
        (c.POINTER(Report), "report"),
        (c.POINTER(c.c_uint * 2), "parameters"),
        (c.c_size_t, "parameter_count"),
        (c.c_uint * 3, "block_shape cluster_shape"),
        (c.c_int, "grid_counts_clusters"),
    )

    @property
    def origin(self):
        return library().kbake_origin_name(self.report[0].origin).decode()

    def launch(self, *arguments, grid=0, shared=0):
        pointers = (c.c_void_p * len(arguments))(*map(c.addressof, arguments))
        check(library().kbake_launch(c.byref(self), grid, shared, None, pointers))

    def launch_with(self, *arguments, **options):
        pointers = (c.c_void_p * len(arguments))(*map(c.addressof, arguments))
        check(library().kbake_launch_with(c.byref(self), struct(LaunchOptions, options), pointers))


class KbakeError(Exception):
    """Its text is the status's name, then the message."""


@functools.cache
def library():
    loaded = c.CDLL(str(BUILD / "lib" / os.environ.get("KBAKE_TEST_LIBRARY", "libkbake.so.0")))
    for name in ("last_error", "status_name", "origin_name", "kernel_name", "version"):
        getattr(loaded, f"kbake_{name}").restype = TEXT
    return loaded


def check(status):
    if status:
        message = library().kbake_last_error().decode()
        raise KbakeError(f"{library().kbake_status_name(status).decode()}: {message}")


def struct(kind, values):
    plain = {k: os.fsencode(v) if isinstance(v, (str, os.PathLike)) else v for k, v in values.items()}
    return c.byref(kind(**{"size": c.sizeof(kind), **plain}))


class Module:
    def __init__(self, handle):
        self.handle = handle

    def kernel(self, name):
        kernel = c.POINTER(Kernel)()
        check(library().kbake_get_kernel(self.handle, name.encode(), c.byref(kernel)))
        return kernel[0]

    def names(self):
        each = (library().kbake_kernel_name(self.handle, c.c_size_t(i)) for i in itertools.count())
        return [name.decode() for name in itertools.takewhile(bool, each)]

    def variable(self, name, kernel=None):
        address, size = c.c_void_p(), c.c_size_t()
        where = (name.encode(), kernel and kernel.encode())
        check(library().kbake_get_variable(self.handle, *where, c.byref(address), c.byref(size)))
        return address, size.value

    def set(self, name, data):
        check(library().kbake_set_variable(self.handle, name.encode(), data, c.c_size_t(len(data))))

    def unload(self):
        library().kbake_unload(self.handle)


class Archive:
    """A project's archive, trusted by its key, with its messages in `messages`."""

    def __init__(self, project, path="a.kba", data=None, **options):
        self.handle, self.messages, self.data = c.c_void_p(), [], data
        self.on_message = self.messages.append
        self.log = LOG(lambda _user, _level, text: self.on_message(text.decode()))
        os.chdir(project.dir)
        os.environ.update(project.env)
        given = struct(Options, {"trusted_key_file": "key.pub", "log": self.log, **options})
        if data is None:
            check(library().kbake_open(path.encode(), given, c.byref(self.handle)))
        else:
            check(library().kbake_open_memory(data, c.c_size_t(len(data)), given, c.byref(self.handle)))

    def _call(self, function, module, options, *rest):
        return function(self.handle, module and module.encode(), struct(LoadOptions, options), *rest)

    def _module(self, function, module, options):
        handle = c.c_void_p()
        check(self._call(function, module, options, c.byref(handle)))
        return Module(handle)

    def load(self, module, **options):
        return self._module(library().kbake_load, module, options)

    def resolve(self, module, **options):
        return self._module(library().kbake_resolve, module, options)

    def prefetch(self, module, **options):
        check(self._call(library().kbake_prefetch, module, options))

    def ready(self, module, **options):
        return bool(self._call(library().kbake_ready, module, options))

    def close(self):
        library().kbake_close(self.handle)


def loaded_libraries():
    with open("/proc/self/maps") as maps:
        return maps.read()


def isolated(test):
    """Runs a test in a process of its own, since a driver once loaded stays loaded."""

    @functools.wraps(test)
    def run(*arguments, **keywords):
        source, sink = os.pipe()
        child = os.fork()
        if not child:
            try:
                test(*arguments, **keywords)
                os.write(sink, b"passed")
            except BaseException:
                os.write(sink, traceback.format_exc().encode())
            sys.stdout.flush()
            os._exit(0)
        os.close(sink)
        with os.fdopen(source) as pipe:
            report = pipe.read()
        ending = os.waitpid(child, 0)[1]
        if report != "passed":
            pytest.fail(report or f"the process ended with wait status {ending}", pytrace=False)

    return run
