"""Where things lie in a core's file, by readelf, and copies of it that are cut or compressed."""

import re
import subprocess
from dataclasses import dataclass

from harness import front_ends


@dataclass
class Segment:
    offset: int
    address: int
    stored: int
    is_writable: bool

    @property
    def end(self):
        return self.offset + self.stored


class CoreParts:
    def __init__(self, path):
        listing = subprocess.run(["readelf", "-lW", path], capture_output=True, text=True, check=True).stdout
        rows = re.findall(r"^ +(NOTE|LOAD) +(\w+) (\w+) \w+ (\w+) \w+ (...)", listing, re.MULTILINE)
        found = [(kind, Segment(*(int(each, 16) for each in numbers), "W" in flags)) for kind, *numbers, flags in rows]
        self.size = path.stat().st_size
        (self.notes,) = (segment for kind, segment in found if kind == "NOTE")
        self.memory = [segment for kind, segment in found if kind == "LOAD"]
        self.main_stack = [segment for segment in self.memory if segment.is_writable][-1]

    def writable_from(self, address):
        return [each for each in self.memory if each.is_writable and each.stored and each.address >= address]


def sparse_copy(source, path):
    subprocess.run(["cp", "--sparse=always", source, path], check=True)
    return path


def compress(command, source, path):
    """Through a pipe, as systemd-coredump does it, so that the stream does not know its size."""
    with open(source, "rb") as plain, open(path, "wb") as packed:
        subprocess.run(command, stdin=plain, stdout=packed, check=True, timeout=front_ends.TIMEOUT)
    return path


def packed(command, data):
    return subprocess.run(command, input=data, capture_output=True, check=True, timeout=front_ends.TIMEOUT).stdout
