"""The Roots debuggee, and the stack roots that dotnet-dump and clrlens find."""

import json
import re
import struct

from harness import paths, sos
from harness.debuggee import Debuggee


class Roots(Debuggee):
    def __init__(self, version, folder, app=paths.ROOTS, **settings):
        super().__init__(version, folder, app, **settings)

    def tell(self, command):
        return json.loads(self.ask(command))

    def pointers(self, addresses):
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            return [memory.seek(address) and struct.unpack("<Q", memory.read(8))[0] for address in addresses]

    def witnesses(self):
        """The address of each, by name; zero for one that was collected."""
        handles = self.tell("witnesses")
        return dict(zip(handles, self.pointers(handles.values()), strict=True))


def sos_frame_roots(text):
    """From `clrstack -all -gc`: (frame's SP, register or slot, value, pinned, interior) by OS id, without nulls."""
    threads = {}
    for os_id, body in re.findall(r"OS Thread Id: (0x\w+).*\n((?:(?!OS Thread Id).*\n)*)", text):
        roots = threads[int(os_id, 16)] = set()
        sp = None
        for line in body.split("\n"):
            if frame := re.match(r"([0-9A-F]{16}) [0-9A-Fa-f]{16} ", line):
                sp = int(frame[1], 16)
            elif root := re.match(r" +(?:(\w+): |(?:\S+: )?(\w{16}) -> )(\w{16})( \(pinned\))?( \(interior\))?", line):
                register, slot, value, pinned, interior = root.groups()
                roots.add((sp, register or int(slot, 16), int(value, 16), bool(pinned), bool(interior)))
    return {os_id: {root for root in roots if root[2]} for os_id, roots in threads.items()}


def frame_roots(thread):
    """The same for a thread of `dso -roots`: its exact roots that are in managed frames."""
    return {
        (
            int(root["sp"], 16),
            row["register"] or int(row["slot"], 16),
            int(row["value"], 16),
            root["pinned"],
            root["interior"],
        )
        for row in thread["objects"]
        if (root := row["root"])["method"] and not root["conservative"] and (row["register"] or row["slot"])
    }


def compare_with_sos(cli, core):
    """For each thread: what only dotnet-dump has, what only clrlens has, what both have, and clrlens's answer."""
    theirs = sos_frame_roots(sos.analyze(core, ["clrstack -all -gc"])[0])
    ours, layout = cli.complete(core, "dso -all -roots", "eeheap -gc")
    regions = [(int(each["start"], 16), int(each["end"], 16)) for each in layout["gc"]["regions"]]
    for thread in ours["threads"]:
        expected = {root for root in theirs[thread["os_id"]] if any(start <= root[2] < end for start, end in regions)}
        found = frame_roots(thread)
        yield expected - found, found - expected, expected & found, thread
