"""The walk of the GC heap, and the searches of its graph."""

import tempfile

from harness import front_ends, paths, sos
from harness.debuggee import Debuggee
from pairs import STAMP, compare, has, private_megabytes
from stacks import GDB, LLDB

MILLION = 1_000_000


def in_debuggers(core, dotnet, command):
    """The debuggers' own start is left out, and all of clrlens's is counted."""
    lines = [f"shell {STAMP}", command, f"shell {STAMP}"]
    gdb = [*GDB, "-iex", front_ends.Gdb().init_line, "-iex", "clrsymbols off", dotnet, core]
    lldb = [*LLDB, "-O", front_ends.Lldb().init_line, "-O", "clrsymbols off", "-c", core, dotnet]
    return {
        "gdb": gdb + [word for line in lines for word in ("-ex", line)],
        "lldb": lldb + [word for line in lines for word in ("-o", line)],
    }


def bench_dump(core, dotnet, name, millions, marks, pairs):
    def ours(command, expected):
        return [paths.INSTALLED_CLI, core, "-c", command], has(expected)

    def peer(command, expected):
        return [*sos.command_line(core), "-c", command, "-c", "exit"], has(expected)

    census = ("dumpheap -stat", b" objects, ")
    deep, dead = (f"gcroot {marks[0]:x}", b"-> "), (f"gcroot {marks[1]:x}", b"Found 0 unique")
    retained = ("retained", b"live objects")
    # dotnet-dump takes minutes on the larger heaps, where fewer runs must do.
    slow = {"pairs": 1, "warm_ups": 0} if millions > 10 else {"pairs": min(pairs, 3)}
    slowest = slow | {"warm_ups": 0, "patience": 15 if millions > 10 else None} if millions > 1 else slow
    read = (["sh", "-c", f"dd if={core} of=/dev/null bs=1M 2>&1"], has(b"copied"))
    compare(f"`dumpheap -stat`, {name}, against reading the dump", ours(*census), read, pairs)
    compare(f"`dumpheap -stat`, {name}", ours(*census), peer(*census), **slow)
    for debugger, command in in_debuggers(core, dotnet, census[0]).items() if millions >= 10 else ():
        compare(f"`dumpheap -stat`, {name}, CLI against {debugger}", ours(*census), (command, has(census[1])), pairs)
    compare(f"`gcroot`, {name}, deep", ours(*deep), peer(*deep), **slowest)
    compare(f"`gcroot`, {name}, dead", ours(*dead), peer(*dead), **slowest)
    compare(f"`retained`, {name}, against `dumpheap -stat`", ours(*retained), peer(*census), **slow)
    if millions == 10:
        for first, second in ((deep, dead), (retained, retained)):
            twice = ([*ours(*first)[0], "-c", second[0]], has(second[1]))
            compare(f"`{first[0].split()[0]}`, {name}, once against twice", ours(*first), twice, min(pairs, 3))
    stat, *searches = (private_megabytes(ours(*each)[0]) for each in (census, deep, ("gcroot -type .", b""), retained))
    cells = " | ".join(f"{each * 2**20 / (millions * MILLION):.1f}" for each in searches)
    return f"| {name} | {stat:.0f} MB | {cells} |"


def run(pairs, sizes=(1, 10, 100)):
    memory = []
    for millions in sizes:
        for shape in ("flat", "varied"):
            with tempfile.TemporaryDirectory() as folder:
                with Debuggee(paths.NET10, folder, paths.HEAP) as process:
                    process.ask(f"{shape}={millions * MILLION}")
                    marks = [process.handle_target(int(handle)) for handle in process.ask("mark").split()]
                    core = process.dump("heap")
                memory.append(bench_dump(core, process.root / "dotnet", f"{millions}M {shape}", millions, marks, pairs))
    print("\n| Heap | `dumpheap -stat` | `gcroot` | `gcroot -type` | `retained` |\n|---|---|---|---|---|")
    print("\n".join(memory) + "\n", flush=True)
