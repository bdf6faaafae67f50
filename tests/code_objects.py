"""Reads cubins and AMD code objects without kbake's help, so that tests can check what kbake says of them."""

import io
import struct

import msgpack
from elftools.elf.elffile import ELFFile

CUDA_ENTRY = 0x10
CUDA_MAX_THREADS = 0x05
AMD_METADATA = 32


class CodeObject:
    """`target` is "sm_90" or "gfx90a:xnack+"; `kernels` maps each kernel's symbol to its most threads.

    A cubin does not show the `a` or `f` of its target. An unbounded kernel has 0 threads in a cubin, and
    the device's limit, 1024, in an AMD code object.
    """

    def __init__(self, image):
        self.elf = ELFFile(io.BytesIO(image))
        self.cuda = self.elf["e_machine"] == "EM_CUDA"
        self.symbols = {s.name: s for s in self.elf.get_section_by_name(".symtab").iter_symbols() if s.name}
        if self.cuda:
            shift = 8 if self.elf["e_ident"]["EI_ABIVERSION"] >= 8 else 0
            self.target = f"sm_{self.elf['e_flags'] >> shift & 0xFF}"
            self.kernels = {name: self._cuda_threads(name) for name in self._cuda_entries()}
        else:
            metadata = self._amd_metadata()
            self.target = metadata["amdhsa.target"].removeprefix("amdgcn-amd-amdhsa--")
            self.kernels = {k[".name"]: k[".max_flat_workgroup_size"] for k in metadata["amdhsa.kernels"]}

    def content(self, symbol):
        """A function's machine code, or a variable's first value."""
        entry = self.symbols[symbol]
        section = self.elf.get_section(entry["st_shndx"])
        start = entry["st_value"] - section["sh_addr"]
        return section.data()[start : start + entry["st_size"]]

    def functions(self):
        """The symbols of the functions that are defined here, kernels included."""
        return {
            name
            for name, s in self.symbols.items()
            if s["st_info"]["type"] == "STT_FUNC" and s["st_shndx"] != "SHN_UNDEF"
        }

    def undefined(self):
        return {name for name, s in self.symbols.items() if s["st_shndx"] == "SHN_UNDEF"}

    def _cuda_entries(self):
        table = self.elf.get_section_by_name(".symtab")
        raw = table.data()
        for index, symbol in enumerate(table.iter_symbols()):
            other = raw[index * table["sh_entsize"] + 5]
            if symbol.name in self.functions() and other & CUDA_ENTRY:
                yield symbol.name

    def _cuda_threads(self, kernel):
        info = self.elf.get_section_by_name(f".nv.info.{kernel}").data()
        at = 0
        while at < len(info):
            form, attribute, size = struct.unpack_from("<BBH", info, at)
            if attribute == CUDA_MAX_THREADS:
                x, y, z = struct.unpack_from("<III", info, at + 4)
                return x * y * z
            at += 4 + (size if form == 4 else 0)
        return 0

    def _amd_metadata(self):
        notes = self.elf.get_section_by_name(".note").data()
        at = 0
        while True:
            name_size, size, kind = struct.unpack_from("<III", notes, at)
            start = at + 12 + -(-name_size // 4) * 4
            if kind == AMD_METADATA:
                return msgpack.unpackb(notes[start : start + size])
            at = start + -(-size // 4) * 4
