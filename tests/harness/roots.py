"""The Roots debuggee, and the stack roots that dotnet-dump and clrlens find."""

import json
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from harness import paths, sos
from harness.debuggee import Debuggee
from harness.scenes import wait_until_asleep


class Roots(Debuggee):
    def __init__(self, version, folder, app=paths.ROOTS, **settings):
        super().__init__(version, folder, app, DOTNET_PerfMapEnabled="0", **settings)

    def tell(self, command):
        return json.loads(self.ask(command))

    def pointers(self, addresses):
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            return [memory.seek(address) and struct.unpack("<Q", memory.read(8))[0] for address in addresses]

    def witnesses(self):
        """The address of each, by name; zero for one that was collected."""
        handles = self.tell("witnesses")
        return dict(zip(handles, self.pointers(handles.values()), strict=True))

    def judge(self, name, kind="heap"):
        witnesses = {name: address for name, address in self.witnesses().items() if address}
        wait_until_asleep(self.pid)
        return Verdict(self.dump(kind, f"{name}.core"), witnesses, set(self.tell("collect")))


@dataclass
class Verdict:
    """A dump, the witnesses' addresses in it, and the names of those that the next GC found alive."""

    core: Path
    witnesses: dict
    alive: set


def sos_frame_roots(text):
    """From `clrstack -gc`: (frame's SP, register or slot, value, pinned, interior) by OS id, without nulls."""
    threads = {}
    for os_id, body in re.findall(r"OS Thread Id: (0x\w+).*\n((?:(?!OS Thread Id).*\n)*)", text):
        roots = threads[int(os_id, 16)] = set()
        sp = None
        for line in body.split("\n"):
            if frame := re.match(r"([0-9A-F]{16}) [0-9A-Fa-f]{16} ", line):
                sp = int(frame[1], 16)
            elif root := re.match(r" +(?:(?:\S+: )?(\w{16}) -> |(\w+): )(\w{16})( \(pinned\))?( \(interior\))?", line):
                # A slot is tried first, since the one at offset zero also begins as "rsp: ".
                slot, register, value, pinned, interior = root.groups()
                roots.add((sp, register or int(slot, 16), int(value, 16), bool(pinned), bool(interior)))
    return {os_id: {root for root in roots if root[2]} for os_id, roots in threads.items()}


def frame_roots(thread):
    """The same for a thread of `dso -roots`: its exact roots, but for those that dotnet-dump never lists."""
    roots = set()
    for row in thread["objects"]:
        root, place = row["root"], row["register"] or (row["slot"] and int(row["slot"], 16))
        if place and not root["conservative"] and root["holder"] not in ("GCFrame", "ExInfo"):
            roots.add((int(root["sp"], 16), place, int(row["value"], 16), root["pinned"], root["interior"]))
    return roots


def guesses(thread):
    return [row for row in thread["objects"] if row["root"]["conservative"]]


def sos_roots_in_heap(cli, core):
    """Without pointers into stacks and native memory, and without the threads that dotnet-dump cannot read.

    It dies of SIGSEGV on a thread of .NET 10 that is searching for a handler.
    """
    layout, stacks, runtime = cli.answers(core, "eeheap -gc", "clrstack -all", "eeversion")
    regions = [(int(each["start"], 16), int(each["end"], 16)) for each in layout["gc"]["regions"]]
    is_ten = runtime["version"].startswith("10.")
    os_ids = [
        thread["os_id"]
        for thread in stacks["threads"]
        if not (is_ten and any("Runtime.EH.DispatchEx" in frame["method"] for frame in thread["frames"]))
    ]
    texts = sos.analyze(core, [line for os_id in os_ids for line in (f"setthread -t {os_id}", "clrstack -gc")])[1::2]
    threads = sos_frame_roots("".join(texts))
    assert list(threads) == os_ids
    return {
        os_id: {root for root in roots if any(start <= root[2] < end for start, end in regions)}
        for os_id, roots in threads.items()
    }
