"""Takes an archive apart and signs it again, to make those that the builder never writes."""

import hashlib
import shutil
import struct
import subprocess

import pytest

HEADER_AT, SIGNATURE_AT, DOMAIN = 512, 1536 + 36, b"kbake archive ed25519\n"
NUMBERS = {"format": (8, "<I"), "depth": (12, "<I"), "file_size": (152, "<Q")}
NUMBERS |= {"index_at": (160, "<Q"), "pack_at": (168, "<Q")}
ROOT, CATALOG, CELLS = (HEADER_AT + offset for offset in (176, 224, 272))
REF = struct.Struct("<QII32s")
LEAF_ROW = 100


def tool(*words, data=None):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    return subprocess.run(list(map(str, words)), input=data, capture_output=True, check=True).stdout


def number(value):
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    return bytes(digits) + bytes([value])


def string(data):
    return number(len(data)) + data + b"\0"


def frame(content, claimed=None):
    """A zstd frame of one uncompressed block."""
    size = len(content) if claimed is None else claimed
    block = (len(content) << 3 | 1).to_bytes(3, "little")
    return b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", size) + block + content


def unit_digest(tree, recipe):
    """The recipe's last six bytes are the additions of format 2, which count only when they are set."""
    return hashlib.sha256(string(b"kbake unit 1") + string(tree) + recipe[:-6]).digest()


class Forge:
    """For an archive whose index is one page. A reference is named by its place in the file."""

    def __init__(self, path):
        self.path = path
        self.data = bytearray(path.read_bytes())
        self.far = {}
        assert self.get("depth") == 0

    def get(self, field):
        at, layout = NUMBERS[field]
        return struct.unpack_from(layout, self.data, HEADER_AT + at)[0]

    def set(self, field, value):
        at, layout = NUMBERS[field]
        struct.pack_into(layout, self.data, HEADER_AT + at, value)

    def rows(self):
        offset, size, _, _ = REF.unpack_from(self.data, ROOT)
        start = self.get("index_at") + offset
        return list(range(start + 20, start + size, LEAF_ROW))

    def span(self, place):
        offset, size, _, _ = REF.unpack_from(self.data, place)
        return slice(self.get("pack_at") + offset, self.get("pack_at") + offset + size)

    def raw_size(self, place):
        return REF.unpack_from(self.data, place)[2]

    def content(self, place):
        """None for a blob that rests on another."""
        stored = bytes(self.data[self.span(place)])
        return None if stored[0] & 1 else tool("zstd", "-dc", data=stored[1:])

    def sources(self):
        """None if it stores none."""
        return next((row for row in self.rows() if b"__global__" in (self.content(row) or b"")), None)

    def code(self):
        sources = self.sources()
        return [row for row in self.rows() if row != sources]

    def append(self, stored, raw_size, at=None):
        """Adds a stored blob, at the end or after a hole, and returns its reference."""
        at = len(self.data) if at is None else at
        if at == len(self.data):
            self.data += stored
        else:
            self.far[at] = stored
        return REF.pack(at - self.get("pack_at"), len(stored), raw_size, hashlib.sha256(stored).digest())

    def point(self, place, reference):
        self.data[place : place + REF.size] = reference

    def replace(self, place, content):
        self.point(place, self.append(b"\0" + frame(content), len(content)))

    def replace_sources(self, record):
        """With the index's key and the catalog's digests to match."""
        row, catalog = self.sources(), self.content(CATALOG)
        old, new = (hashlib.sha256(each).digest() for each in (self.content(row), record))
        at = catalog.index(old)
        units = {start: unit_digest(old, catalog[start:at]) for start in range(at)}
        start = next(start for start, digest in units.items() if digest == catalog[at + 32 : at + 64])
        self.replace(CATALOG, catalog[:at] + new + unit_digest(new, catalog[start:at]) + catalog[at + 64 :])
        self.replace(row, record)
        key = string(b"kbake sources 1") + string(new)
        self.data[row - 20 : row] = hashlib.sha1(key).digest()
        self.data[row + REF.size : row + REF.size + 32] = hashlib.sha256(key).digest()
        rows = [self.data[each - 20 :][:LEAF_ROW] for each in self.rows()]
        first = self.rows()[0] - 20
        self.data[first : first + len(rows) * LEAF_ROW] = b"".join(sorted(rows))

    def save(self):
        """Mends all that the loader checks, and signs with the key.key beside the archive."""
        offset, size, _, _ = REF.unpack_from(self.data, ROOT)
        page = self.data[self.get("index_at") + offset :][:size]
        self.point(ROOT, REF.pack(offset, size, size, hashlib.sha256(page).digest()))
        self.set("file_size", max([len(self.data), *(at + len(blob) for at, blob in self.far.items())]))
        message = self.path.with_suffix(".message")
        message.write_bytes(DOMAIN + self.data[HEADER_AT : HEADER_AT + 512])
        key = self.path.with_name("key.key")
        signature = tool("openssl", "pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", message)
        self.data[SIGNATURE_AT : SIGNATURE_AT + 64] = signature
        with open(self.path, "wb") as file:
            for at, piece in {0: self.data, **self.far}.items():
                file.seek(at)
                file.write(piece)
