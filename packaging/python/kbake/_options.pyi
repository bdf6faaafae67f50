"""The keywords of open() and of the calls that select a variant. They are the C structs' fields."""

from collections.abc import Mapping
from os import PathLike
from typing import TypedDict

from typing_extensions import TypeAlias

_Path: TypeAlias = str | PathLike[str] | None

class Options(TypedDict, total=False):
    trusted_keys: str | bytes | None
    trusted_key_file: _Path
    name: str | None
    min_generation: int
    source_digest: str | None
    source_dir: _Path
    accept_outdated: bool
    shared_cache: bool
    ignore_environment: bool
    no_cache: bool
    cache_dir: _Path
    cache_max_bytes: int
    no_cache_lock: bool
    no_compile: bool
    compile_timeout: int
    jobs: int
    prefix: str | None
    keep_temp: _Path
    miss_log: _Path
    nvrtc: _Path
    nvjitlink: _Path
    nvcc: _Path
    hiprtc: _Path
    hipcc: _Path
    cc: _Path
    opencl: _Path
    host_compiler: _Path
    toolkits: _Path
    print_bounds: bool
    verbose: bool
    log_file: _Path
    timing_file: _Path
    record_file: _Path

class Choice(TypedDict, total=False):
    mode: str | None
    bounds: str | None
    bounds_file: _Path
    profile: str | None
    constants: str | Mapping[str, object] | None
    target: str | None
    generic: bool
    device: int
    context: int | None
    runtime_header: str | None
