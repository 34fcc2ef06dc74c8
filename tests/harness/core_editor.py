"""Reads a real dump, and damages a copy of it."""

import json
import shutil
import struct

PT_LOAD = 1


class CoreReader:
    def __init__(self, path):
        self.path = path
        with open(self.path, "rb") as file:
            table, _, _, _, entry_size, count = struct.unpack_from("<QQIHHH", file.read(64), 32)
            file.seek(table)
            headers = [struct.unpack_from("<IIQQQQ", file.read(entry_size)) for _ in range(count)]
        self.header_offsets = {
            header[3]: table + i * entry_size for i, header in enumerate(headers) if header[0] == PT_LOAD
        }
        self.segments = [(start, size, offset) for kind, _, offset, start, _, size in headers if kind == PT_LOAD]

    def offset_of(self, address):
        return next(offset + address - start for start, size, offset in self.segments if 0 <= address - start < size)

    def read(self, address, size):
        with open(self.path, "rb") as file:
            file.seek(self.offset_of(address))
            return file.read(size)

    def pointer(self, address):
        return struct.unpack("<Q", self.read(address, 8))[0]


class CoreEditor(CoreReader):
    def __init__(self, source, path):
        super().__init__(shutil.copy(source, path))

    def write(self, address, data):
        with open(self.path, "r+b") as file:
            file.seek(self.offset_of(address))
            file.write(data)

    def drop_from(self, address):
        """Take the rest of the address's segment out of the dump."""
        start = next(start for start, size, _ in self.segments if 0 <= address - start < size)
        with open(self.path, "r+b") as file:
            file.seek(self.header_offsets[start] + 32)
            file.write(struct.pack("<Q", address - start))

    def set_pointer(self, address, value):
        self.write(address, struct.pack("<Q", value))

    def descriptor_text(self, header):
        """The address and the bytes of the descriptor's JSON."""
        size, address = struct.unpack("<IQ", self.read(header + 12, 12))
        return address, self.read(address, size).rstrip(b"\0")

    def field(self, header, type_name, field_name):
        offset = json.loads(self.descriptor_text(header)[1])["types"][type_name][field_name]
        return offset if isinstance(offset, int) else offset[0]

    def edit_descriptor(self, header, old, new):
        address, text = self.descriptor_text(header)
        assert (text.count(old), len(old)) == (1, len(new))
        self.write(address + text.index(old), new)
