"""What the runtime and its compiler wrote about the code that they made."""

import re
import struct
from dataclasses import dataclass

TIERS = {
    "QuickJitted": "tier0",
    "InstrumentedTier": "tier0-instrumented",
    "InstrumentedTierOptimized": "tier1-instrumented",
    "OptimizedTier1OSR": "osr",
    "OptimizedTier1": "tier1",
    "Optimized": "optimized",
    "MinOptJitted": "minopts",
    "PreJIT": "readytorun",
}


@dataclass
class Body:
    start: int
    size: int
    description: str

    @property
    def is_stub(self):
        return self.description.startswith("stub ")

    @property
    def tier(self):
        return TIERS[re.search(r"\[(\w+)\]$", self.description)[1]]

    @property
    def name(self):
        """The method's bare name."""
        return re.search(r"::(.*?)\(", self.description, re.DOTALL)[1]

    @property
    def owner(self):
        """The declaring type without its arguments; "dynamicClass" if there is none."""
        return re.search(r"\] ([^\s\[:]+)[^ ]*::", self.description)[1]

    @property
    def may_be_collected(self):
        """Reflection caches these weakly, so the debuggee cannot say whether they live."""
        return self.name.startswith("InvokeStub_")

    @property
    def probes(self):
        return [self.start, self.start + self.size // 2, self.start + self.size - 1]


def logged_code(debuggee):
    """Every entry of the perf map's binary form, the jitdump file.

    The text form is no good while the process runs: .NET 11 buffers it, and .NET 10 garbles the lines of
    names that are not ASCII. test_text_perf_map holds the two forms equal.
    """
    data = (debuggee.folder / f"jit-{debuggee.pid}.dump").read_bytes()
    position = struct.unpack_from("<I", data, 8)[0]
    bodies = []
    while position < len(data):
        _kind, length, _time, _pid, _tid, _vma, start, size, _index = struct.unpack_from("<IIQIIQQQQ", data, position)
        name = data[position + 56 : data.index(b"\0", position + 56)].decode(errors="replace")
        bodies.append(Body(start, size, name))
        position += length
    return bodies


def perf_map(debuggee):
    """The JIT's methods and the stubs, in order."""
    return [body for body in logged_code(debuggee) if "[PreJIT]" not in body.description]


def live_bodies(debuggee):
    """The JIT's methods, less those that the debuggee let the GC collect."""
    return [body for body in perf_map(debuggee) if not body.is_stub and not body.name.startswith("Garbage")]


def body_of(debuggee, description, tier=None):
    matches = [body for body in perf_map(debuggee) if description in body.description and tier in (None, body.tier)]
    assert len(matches) == 1, matches
    return matches[0]


def precompiled_bodies(debuggee):
    """The ReadyToRun methods that the runtime prepared, which the text form leaves out; not their cold parts."""
    return [body for body in logged_code(debuggee) if body.description.endswith("[PreJIT]")]


def compiler_map(image):
    """Each symbol's offset and size in a ReadyToRun image, from crossgen2's map."""
    rows = re.findall(r"^0x(\w+) \| 0x(\w+) \|.*\| (\S+)  \(", image.with_suffix(".map").read_text(), re.MULTILINE)
    return {name: (int(offset, 16), int(size, 16)) for offset, size, name in rows}
