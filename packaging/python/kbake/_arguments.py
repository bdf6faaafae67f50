"""Arrays, scalars and streams of the frameworks, none of which is imported here."""

from __future__ import annotations

import sys

from . import ArgumentError, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from ._archive import Kernel

ARRAY, NUMBER, BYTES, FOREIGN = range(4)  # loader/python/launcher.c describes them
DLPACK_GPUS = _CUDA, _ROCM, _MANAGED = 2, 10, 13
LEGACY_STREAM = 1  # CUDA's default stream, in the protocols

adapters: dict[type, tuple[Any, ...]] = {
    int: (NUMBER, False, 0),
    bool: (NUMBER, False, 0),
    float: (NUMBER, True, 0),
    bytes: (BYTES, bytes),
}


def _torch_stream(device: int) -> int:
    return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(device))


def _cupy_stream(device: int) -> Any:
    return sys.modules["cupy"].cuda.get_current_stream(device).ptr


def _is(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _adapter_of(value: Any) -> tuple[Any, ...] | None:
    from operator import attrgetter

    its = type(value)
    if _is(value, "torch", "Tensor"):
        return ARRAY, its.data_ptr, its.get_device, _torch_stream
    if _is(value, "cupy", "ndarray"):
        return ARRAY, attrgetter("data.ptr"), attrgetter("data.device_id"), _cupy_stream
    if _is(value, "numpy", "generic"):
        is_real = value.dtype.char in "fd"
        return (
            (NUMBER, is_real, value.itemsize) if is_real or value.dtype.kind in "iu" else (BYTES, its.tobytes)
        )
    if any(_is(value, "ctypes", name) for name in ("_SimpleCData", "Structure", "Union", "Array")):
        return BYTES, bytes
    if isinstance(value, (int, float)):
        return NUMBER, isinstance(value, float), 0
    if hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__"):
        return (FOREIGN,)
    return None


def _refuse(kernel: Kernel, index: int, cause: str) -> NoReturn:
    raise ArgumentError(f"kernel '{kernel.name}': argument {index + 1} {cause}")


def adapt(value: object, kernel: Kernel, index: int) -> tuple[Any, ...]:
    adapter = _adapter_of(value)
    if not adapter:
        _refuse(kernel, index, f"is a {type(value).__name__}, and not a GPU array, a number or bytes")
    return adapters.setdefault(type(value), adapter)


def wrong_device(kernel: Kernel, index: int, device: int) -> NoReturn:
    place = "in host memory" if device < 0 else f"on device {device}"
    _refuse(kernel, index, f"is {place}, and the kernel was loaded on device {kernel.device}")


def torch_device() -> int | None:
    """PyTorch's current device, once it uses one."""
    torch = sys.modules.get("torch")
    return int(torch.cuda.current_device()) if torch and torch.cuda.is_initialized() else None


def current_stream(device: int) -> int:
    """For a call with no array."""
    if torch_device() is not None and (stream := _torch_stream(device)):
        return stream
    return int(_cupy_stream(device)) if "cupy" in sys.modules else 0


def stream_of(stream: Any) -> int:
    if isinstance(stream, int):
        return stream
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    if hasattr(stream, "handle"):  # Numba's holds a number, or a ctypes pointer
        return int(getattr(stream.handle, "value", stream.handle) or 0)
    raise ArgumentError(f"a {type(stream).__name__} is not a stream")


def _check_place(kernel: Kernel, index: int, array: Any) -> None:
    assert kernel.parameter_sizes is not None
    if kernel.parameter_sizes[index] != 8 or kernel.parameter_kinds[index : index + 1] not in "p?":
        _refuse(kernel, index, "is an array, and its parameter is no pointer")
    if hasattr(array, "__dlpack_device__"):
        kind, device = array.__dlpack_device__()
        device = device if kind in DLPACK_GPUS else -1
    else:
        context = getattr(getattr(array, "gpu_data", None), "context", None)  # Numba's
        device = context.device.id if context else kernel.device
    if device != kernel.device:
        wrong_device(kernel, index, device)


def call_foreign(
    kernel: Kernel, given: tuple[Any, ...], named: dict[str, Any] | None, stream: int | None
) -> None:
    """A call with arrays that are known by their protocols alone. `stream` is the other arguments'."""
    call = dict(zip(("grid", "block", "arguments"), given)) | (named or {})
    values = call["arguments"] = list(call["arguments"])
    arrays = {i: value for i, value in enumerate(values) if adapters.get(type(value)) == (FOREIGN,)}
    own_streams, capsules = {}, []
    for i, array in arrays.items():
        _check_place(kernel, i, array)
        own = getattr(array, "__cuda_array_interface__", {}).get("stream")
        own_streams[i] = 0 if own == LEGACY_STREAM else own
    if stream is None:
        known = [each for each in own_streams.values() if each is not None]
        stream = known[0] if known else current_stream(kernel.device)
    for i, array in arrays.items():
        if hasattr(array, "__dlpack__"):
            default = 0 if array.__dlpack_device__()[0] == _ROCM else LEGACY_STREAM
            capsules.append(array.__dlpack__(stream=stream or default))
            values[i] = _native.dlpack_address(capsules[-1])
        else:
            values[i] = array.__cuda_array_interface__["data"][0]
            if (own := own_streams[i]) is not None and own != stream:
                _native.wait_for_stream(kernel._handle, own)
        values[i] = values[i].to_bytes(8, sys.byteorder)
    call["stream"] = stream
    kernel(**call)
    # Its framework would read such an array, or free it, with no regard for this stream.
    if any(each != stream for each in own_streams.values()):
        _native.wait_for_stream(kernel._handle, stream)
