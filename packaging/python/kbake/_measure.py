"""Measure an application under given launch bounds, through `kbake measure`."""

from __future__ import annotations

import json
import operator
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from . import Error
from ._places import PROGRAM

_USUAL_PROGRAM = PROGRAM if os.path.exists(PROGRAM) else "kbake"


class _Threads(TypedDict):
    threads: int


class Bound(_Threads, total=False):
    """Threads per block and, optionally, blocks per multiprocessor and a forced grid."""

    blocks: int
    grid: int


@dataclass(frozen=True)
class Timing:
    """A kernel's or a step's launches, in milliseconds."""

    count: int
    mean: float
    deviation: float


@dataclass(frozen=True)
class Measurement:
    """The cost: in milliseconds from the loader, else in the command's own unit."""

    mean: float
    deviation: float
    source: Literal["loader", "printed"]
    kernels: Mapping[str, Timing]
    steps: Mapping[str, Timing]


class TrialFailed(Exception):
    """These bounds gave no cost. `status` says why, in the words of `kbake measure`."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return f"{self.status}: {self.message}"


def _numbers(kernel: str, bound: Bound) -> str:
    if "threads" not in bound or not set(bound) <= {"threads", "blocks", "grid"}:
        raise Error(f"kernel '{kernel}': a bound has threads and may have blocks and grid, not {list(bound)}")
    values = [
        operator.index(each) for each in (bound["threads"], bound.get("blocks", 0), bound.get("grid", 0))
    ]
    while len(values) > 1 and not values[-1]:
        values.pop()
    return ", ".join(map(str, values))


def _timings(entries: Mapping[str, Any]) -> dict[str, Timing]:
    return {name: Timing(each["count"], each["mean"], each["deviation"]) for name, each in entries.items()}


def _line_start(name: str) -> str:
    if name.isascii() and name.isidentifier():
        return f"#define KBAKE_LB_{name}"
    plain = set(range(ord(" "), ord("~") + 1)) - set(b'"\\/?')
    text = "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in name.encode())
    return f'#pragma kbake bound "{text}"'


def _settings(parameters: Mapping[str, float | str] | None) -> dict[str, str]:
    texts = {name: json.dumps(value).strip('"') for name, value in (parameters or {}).items()}
    for name, text in texts.items():
        if not re.fullmatch(r"\w+=[\w+.: -]+", f"{name}={text}", re.ASCII):
            raise Error(f"parameter {name!r}: its name is a word, and its value a number or a name")
    return texts


def bounds_file(bounds: Mapping[str, Bound], parameters: Mapping[str, float | str] | None = None) -> str:
    """The text of a bounds file, which a manifest takes as a set."""
    lines = [f"{_line_start(name)} {_numbers(name, bound)}\n" for name, bound in bounds.items()]
    lines += [f"#define KBAKE_PARAM_{name} {text}\n" for name, text in _settings(parameters).items()]
    return "".join(lines)


def measure(
    manifest: str | os.PathLike[str],
    command: Sequence[str | os.PathLike[str]],
    bounds: Mapping[str, Bound],
    *,
    parameters: Mapping[str, float | str] | None = None,
    repeat: int | None = None,
    timeout: int | None = None,
    kernels: Sequence[str] = (),
    steps: Sequence[str] = (),
    options: Sequence[str] = (),
    program: str | os.PathLike[str] = _USUAL_PROGRAM,
) -> Measurement:
    """Runs `command` with these bounds, such as {"fit": {"threads": 128, "blocks": 4}}.

    The keywords are the options of `kbake measure`, and `options` takes any others, as words.
    Raises TrialFailed if the bounds are to blame, and Error otherwise.
    """
    if any(isinstance(each, str) for each in (command, kernels, steps, options)):
        raise Error("command, kernels, steps and options are lists of words, not strings")
    words = [os.fspath(program), "measure", os.path.abspath(manifest), *options]
    words += [f"--bound={name}={_numbers(name, bound)}" for name, bound in bounds.items()]
    words += [f"--parameter={name}={text}" for name, text in _settings(parameters).items()]
    words += [f"--kernel={name}" for name in kernels] + [f"--step={name}" for name in steps]
    words += [
        f"--{name}={value}" for name, value in (("repeat", repeat), ("timeout", timeout)) if value is not None
    ]
    words += ["--", *(os.fspath(word) for word in command)]
    try:
        done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except OSError as error:
        raise Error(f"cannot run {words[0]}: {error.strerror}") from error
    try:
        result = json.loads(done.stdout)
    except ValueError:
        raise Error(done.stderr.strip() or f"{words[0]} ended with status {done.returncode}") from None
    if "error" in result:
        raise Error(result["error"])
    if result["status"] != "ok":
        raise TrialFailed(result["status"], result["message"])
    return Measurement(
        result["mean"],
        result["deviation"],
        result["source"],
        _timings(result["kernels"]),
        _timings(result["steps"]),
    )
