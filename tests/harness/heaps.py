"""The Heap debuggee under each flavour of GC, and the statistics of dumpheap."""

import re

from harness import paths
from harness.debuggee import Debuggee
from harness.scenes import wait_until_asleep

SERVER = {"DOTNET_gcServer": "1"}
SEGMENTS = {"DOTNET_GCName": "libclrgc.so"}
FLAVOURS = {
    "workstation": {},
    "server": SERVER | {"DOTNET_GCDynamicAdaptationMode": "0"},
    "dynamic": SERVER,
    "segments": SEGMENTS,
    "server-segments": SERVER | SEGMENTS,
}
QUICK = ("workstation", "server")


class Heap(Debuggee):
    def __init__(self, version, folder, flavour):
        super().__init__(version, folder, paths.HEAP, **FLAVOURS[flavour])
        self.flavour = flavour
        wait_until_asleep(self.pid)
        self.core = self.dump("heap")

    def address(self, name):
        return self.handle_target(self.report["handles"][name])


def number(text):
    return int(text.replace(",", ""))


def statistics(text):
    rows = re.findall(r"^ *(\w{12,16}) +([\d,]+) +([\d,]+) (.*?) *$", text.partition("Statistics:")[2], re.MULTILINE)
    return {int(mt, 16): (number(count), number(size), name) for mt, count, size, name in rows}


def totals(answer):
    return {int(each["mt"], 16): (each["count"], each["bytes"], each["name"]) for each in answer["types"]}
