"""All that a code object says of each kernel, in a form that does not depend on the object's layout."""

import re
import struct
from typing import NamedTuple

from code_objects import CodeObject

CUDA_PARAMETER_BANK, CUDA_PARAMETER, CUDA_REGISTERS, CUDA_CLUSTER_SHAPE = 0x0A, 0x17, 0x2F, 0x3D
CUDA_SIZED = 4
AMD_GET_PC, AMD_GET_PC_MASK = 0xBE801C00, 0xFF80FFFF


class Compiled(NamedTuple):
    threads: int
    registers: int
    parameters: list  # of {"offset", "size"}
    attributes: dict
    code: bytes

    def holds(self, number):
        """Whether an instruction has this 32-bit literal."""
        return (number,) in struct.iter_unpack("<I", self.code)


def without_hash(symbol):
    """nvcc names an unnamed namespace after its file; this gives the name that other compilers use."""
    found = re.search(r"(\d+)_GLOBAL__N_", symbol)
    if not found:
        return symbol
    # The digits may start with the end of the enclosing namespace's name.
    length = found[1][-2:]
    return symbol[: found.end(1) - len(length)] + "12_GLOBAL__N_1" + symbol[found.end(1) + int(length) :]


def kernels_of(image):
    """Maps each kernel's symbol, without any hash, to what was compiled."""
    found = CodeObject(image)
    read = _cuda_kernel if found.cuda else _amd_kernel
    return {without_hash(symbol): read(found, symbol) for symbol in found.kernels}


def differences(got, expected):
    """One line for each way in which two compiled kernels differ."""
    ours, theirs = ({**k._asdict(), **k.attributes, "attributes": None} for k in (got, expected))
    return [
        "the machine code differs" if key == "code" else f"{key} is {ours.get(key)}, not {theirs.get(key)}"
        for key in ours | theirs
        if ours.get(key) != theirs.get(key)
    ]


def _cuda_records(found, section):
    data, at = found.elf.get_section_by_name(section).data(), 0
    while at < len(data):
        form, attribute, size = struct.unpack_from("<BBH", data, at)
        end = at + 4 + (size if form == CUDA_SIZED else 0)
        yield attribute, data[at + 4 : end] if form == CUDA_SIZED else data[at + 2 : end]
        at = end


def _cuda_kernel(found, symbol):
    index = struct.pack("<I", list(_symbol_names(found)).index(symbol))
    records = [(kind, value[4:]) for kind, value in _cuda_records(found, ".nv.info") if value[:4] == index]
    records += _cuda_records(found, f".nv.info.{symbol}")
    attributes, parameters = {}, {}
    for kind, value in records:
        if kind == CUDA_PARAMETER:
            _, ordinal, offset, flags = struct.unpack("<IHHI", value)
            parameters[ordinal] = {"offset": offset, "size": flags >> 18}
        else:
            # The parameters' bank starts with the index of a symbol.
            attributes.setdefault(kind, []).append(value[4:] if kind == CUDA_PARAMETER_BANK else value)
    shared = found.elf.get_section_by_name(f".nv.shared.{symbol}")
    attributes["shared bytes"] = shared["sh_size"] if shared else 0
    registers = int.from_bytes(attributes.pop(CUDA_REGISTERS)[0], "little")
    in_order = [parameters[ordinal] for ordinal in sorted(parameters)]
    return Compiled(found.kernels[symbol], registers, in_order, attributes, found.content(symbol))


def _symbol_names(found):
    return (entry.name for entry in found.elf.get_section_by_name(".symtab").iter_symbols())


def _amd_kernel(found, symbol):
    attributes = next(k for k in found._amd_metadata()["amdhsa.kernels"] if k[".name"] == symbol)
    parameters = [
        {"offset": argument[".offset"], "size": argument[".size"]}
        for argument in attributes.pop(".args", [])
        if not argument[".value_kind"].startswith("hidden_")
    ]
    del attributes[".name"]
    descriptor = found.content(attributes.pop(".symbol"))
    attributes["descriptor"] = (descriptor[:16] + descriptor[24:]).hex()  # less the distance to the code
    threads, registers = attributes.pop(".max_flat_workgroup_size"), attributes.pop(".vgpr_count")
    return Compiled(threads, registers, parameters, attributes, _without_distances(found.content(symbol)))


def _without_distances(code):
    """Clears the literals of the two additions that follow each s_getpc_b64."""
    words = [word for (word,) in struct.iter_unpack("<I", code)]
    for at, word in enumerate(words[:-4]):
        if word & AMD_GET_PC_MASK == AMD_GET_PC:
            words[at + 2] = words[at + 4] = 0
    return struct.pack(f"<{len(words)}I", *words)
