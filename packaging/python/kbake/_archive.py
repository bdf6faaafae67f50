"""Archives, modules and kernels."""

from __future__ import annotations

import os
import sys

from . import ArgumentError, Error, NotFoundError, _arguments, _native, _places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any, Literal, NoReturn, Unpack

    from _typeshed import ReadableBuffer

    from ._options import Choice, Options


def _fail(status: str, text: bytes, forks: int) -> NoReturn:
    message = os.fsdecode(text)
    if forks and status == "KBAKE_ERROR_DRIVER":
        message += "\nA forked process cannot use a GPU that its parent has used: start it with 'spawn'."
    error = {each.status: each for each in (ArgumentError, NotFoundError)}.get(status, Error)(message)
    error.status = status
    raise error


def _log(messages: bytes) -> None:
    import warnings

    for message in os.fsdecode(messages).split("\0"):
        if message[0] == "0":
            warnings.warn(f"kbake: {message[1:]}", RuntimeWarning, stacklevel=3)
        else:
            print(f"kbake: {message[1:]}", file=sys.stderr)


_native.set_hooks({"fail": _fail, "log": _log, **vars(_arguments)})


def _literal(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(_literal, value))}]"
    if not isinstance(value, (int, float)):
        raise ArgumentError(f"a constant is a number, a bool or a list of them, not {value!r}")
    return repr(value).lower()


def _constants(values: Mapping[str, Any], scope: str = "") -> Iterator[str]:
    for name, value in values.items():
        if not all(part.isidentifier() for part in name.split(".")):
            raise ArgumentError(f"{name!r} is not a constant's name")
        if hasattr(value, "items"):
            yield from _constants(value, f"{scope}{name}.")
        else:
            yield f"{scope}{name}={_literal(value)}"


def _encode(options: Mapping[str, Any]) -> dict[bytes, object]:
    return {
        name.encode(): os.fsencode(value) if isinstance(value, (str, os.PathLike)) else value
        for name, value in options.items()
        if value is not None
    }


def _fill(record: object, fields: Mapping[str, object]) -> None:
    vars(record).update({name: os.fsdecode(v) if isinstance(v, bytes) else v for name, v in fields.items()})


class _Record:
    def __init__(self, fields: Mapping[str, object]) -> None:
        _fill(self, fields)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
        )


class Info(_Record):
    """One file of an archive."""

    path: str
    name: str
    version: str
    generation: int
    source_digest: str


class Report(_Record):
    """How a kernel's image was found. `steps` says why each earlier step of selection did not serve."""

    origin: Literal["archive", "cache", "lto", "source", "ptx"]
    target: str
    key: str
    compiler: str
    steps: str
    bounds: str
    seconds: float
    code_object_version: int
    specialised: str


class Kernel(_native.Launcher):
    """Launched as kernel(grid, block, arguments). It keeps its module loaded."""

    name: str
    symbol: str
    function: int
    device: int
    block: int
    grid: int
    max_threads: int
    min_blocks: int
    registers: int
    shared_bytes: int
    local_bytes: int
    parameter_sizes: tuple[int, ...] | None
    parameter_kinds: str

    def __init__(self, handle: object, name: str) -> None:
        fields, report = _native.get_kernel(handle, name)
        super().__init__(handle, name, _arguments.adapters)
        _fill(self, fields)
        self.report = Report(report)
        self._handle = handle

    @property
    def origin(self) -> Literal["archive", "cache", "lto", "source", "ptx"]:
        return self.report.origin

    @property
    def image(self) -> bytes | None:
        """The code, of a kernel from resolve()."""
        return _native.get_image(self._handle, self.name)

    def __repr__(self) -> str:
        return f"<kbake.Kernel {self.name} for {self.report.target}, from {self.origin}>"


class Variable:
    """A __constant__ or __device__ variable, as an array of bytes. It keeps its module loaded."""

    def __init__(self, handle: object, name: str, kernel: str | None) -> None:
        self.address, self.size = _native.get_variable(handle, name, kernel)
        self._handle = handle

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return {"shape": (self.size,), "typestr": "|u1", "data": (self.address, False), "version": 3}


class Module:
    """Its kernels by name, and its variables."""

    def __init__(self, handle: object) -> None:
        self._handle = handle
        self._kernels: dict[str, Kernel] = {}

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            self._kernels[name] = Kernel(self._handle, name)
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        index = 0
        while (name := _native.kernel_name(self._handle, index)) is not None:
            yield name
            index += 1

    def variable(self, name: str, kernel: str | None = None) -> Variable:
        """In a split module, `kernel` says whose copy is meant."""
        return Variable(self._handle, name, kernel)

    def set_variable(self, name: str, data: ReadableBuffer) -> None:
        """Copies bytes, a NumPy value or the like to the start of every copy of a variable."""
        _native.set_variable(self._handle, name, memoryview(data).tobytes())


class Archive:
    """From open(). A forked process opens it again by itself."""

    def __init__(self, source: bytes, in_memory: bool, options: dict[bytes, object]) -> None:
        self._opening = source, in_memory, options
        self._opened = os.getpid(), _native.open_archive(*self._opening)
        self._folder = os.path.realpath("/proc/self/cwd")

    @property
    def _handle(self) -> object:
        if self._opened[0] != os.getpid():
            here = os.getcwd()
            os.chdir(self._folder if os.path.isdir(self._folder) else here)  # relative paths count from there
            try:
                self._opened = os.getpid(), _native.open_archive(*self._opening)
            finally:
                os.chdir(here)
        return self._opened[1]

    def _request(self, call: str, module: str | None, choice: Choice) -> object:
        options: dict[str, Any] = dict(choice)
        if call != "resolve" and not options.get("context"):
            options.setdefault("device", _arguments.torch_device())
        if hasattr(options.get("constants"), "items"):
            options["constants"] = "; ".join(_constants(options["constants"]))
        return _native.request(call, self._handle, module, _encode(options))

    @property
    def info(self) -> list[Info]:
        found: list[Info] = []
        while fields := _native.get_info(self._handle, len(found)):
            found.append(Info(fields))
        return found

    def load(self, module: str, **choice: Unpack[Choice]) -> Module:
        """Selects a variant for the current device, and loads it."""
        return Module(self._request("load", module, choice))

    def resolve(self, module: str, **choice: Unpack[Choice]) -> Module:
        """The same selection for `target`, with no GPU."""
        return Module(self._request("resolve", module, choice))

    def prefetch(self, module: str | None = None, **choice: Unpack[Choice]) -> None:
        """Starts the selection in the background, for one module or all."""
        self._request("prefetch", module, choice)

    def ready(self, module: str | None = None, **choice: Unpack[Choice]) -> bool:
        """Whether that has finished."""
        return bool(self._request("ready", module, choice))


def open(source: str | os.PathLike[str] | bytes, **options: Unpack[Options]) -> Archive:
    """Opens and verifies an archive: a file, a folder of them, or the bytes of one."""
    folders = [*filter(None, [options.get("toolkits")]), *_places.toolkits()]
    options["toolkits"] = ":".join(map(str, folders))
    return Archive(os.fsencode(source), isinstance(source, bytes), _encode(options))
