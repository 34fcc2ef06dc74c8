"""The walk of the GC heap."""

import tempfile

from harness import paths, sos
from harness.debuggee import Debuggee
from pairs import compare, has

OBJECTS = 10_000_000


def run(pairs):
    for shape in ("flat", "varied"):
        with tempfile.TemporaryDirectory() as folder, Debuggee(paths.NET10, folder, paths.HEAP) as process:
            process.ask(f"{shape}={OBJECTS}")
            core = process.dump("heap")
            check = has(b" objects, ")
            ours = ([paths.INSTALLED_CLI, core, "dumpheap", "-stat"], check)
            peer = [*sos.command_line(core), "-c", "dumpheap -stat", "-c", "exit"]
            read = ["sh", "-c", f"dd if={core} of=/dev/null bs=1M 2>&1"]
            compare(f"`dumpheap -stat`, {shape}", ours, (peer, check), min(pairs, 3))
            compare(f"`dumpheap -stat`, {shape}, against reading the dump", ours, (read, has(b"copied")), pairs)
