"""GPU kernels from a signed archive, and the measuring of launch bounds. See docs/python.md."""

# Each part is imported on first use, as is `typing` by type checkers alone: start-up time is the point.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._archive import Archive, Info, Kernel, Module, Report, Variable, open
    from ._measure import Bound, Measurement, Timing, TrialFailed, bounds_file, measure
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'kbake' has no attribute '{name}'")
        if name in ("Archive", "Info", "Kernel", "Module", "Report", "Variable", "open"):
            from . import _archive as part
        else:
            from . import _measure as part
        return globals().setdefault(name, getattr(part, name))

    def __dir__():
        return __all__


__all__ = [
    "Archive",
    "ArgumentError",
    "Bound",
    "Error",
    "Info",
    "Kernel",
    "Measurement",
    "Module",
    "NotFoundError",
    "Report",
    "Timing",
    "TrialFailed",
    "Variable",
    "bounds_file",
    "measure",
    "open",
]


class Error(Exception):
    """A failure, with kbake's message. `status` is the C library's, such as "KBAKE_ERROR_ALTERED"."""

    status = ""


class ArgumentError(Error, TypeError):
    """A call, an option or a kernel's argument is wrong."""

    status = "KBAKE_ERROR_ARGUMENT"


class NotFoundError(Error, LookupError):
    """There is no such module, kernel, variable, mode, bounds set, profile or constant."""

    status = "KBAKE_ERROR_NOT_FOUND"
