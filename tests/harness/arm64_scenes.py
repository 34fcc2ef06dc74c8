"""What the debuggees do in the arm64 machine.

A scene gets `start(app, *arguments, **settings)`, leaves dumps in its folder, and returns what else tests need.
"""

import functools

from harness.arm64_guest import wait_for
from harness.heaps import FLAVOURS
from harness.profiles import COUNT_ALL

HANG_SCENES = ["Ownerless", "Harmless", "Ring=2", "Ring=9", "Mixed", "SelfJoin", "Pulsed", "Queue=12", "Abandoned"]
HANG_SCENES += ["Starved", "Finalizer"]
CRASHES = ["unhandled", "null", "failfast", "assert", "handler", "overflow", "memory", "native", "wild", "abort"]
HANDLES = 1700
SPINNING_DUMPS = 2
NO_PERF_MAP = {"DOTNET_PerfMapEnabled": "0"}
OPTIMIZED = {"DOTNET_TieredCompilation": "0"}


def every_kind_of_dump(process):
    process.wait_until_asleep()
    for kind in ["heap", "full", "mini"]:
        process.dump(kind)
    process.kill_for_core()


def heap_dump(process, name=None):
    process.wait_until_asleep()
    process.dump("heap", name)


def stacks(start, **settings):
    process = start("stacks", DOTNET_ThreadPool_ThreadsToKeepAlive="-1", **settings)
    notes = {"threads": process.tell("scenes"), "exceptions": process.tell("exceptions")}
    every_kind_of_dump(process)
    return notes


def signed(start):
    """.NET 11's JIT can sign return addresses, on a CPU that has pointer authentication."""
    process = start("stacks", DOTNET_JitPacEnabled="1")
    notes = {"threads": process.tell("scenes")}
    heap_dump(process)
    return notes


def zoo(start):
    process = start("zoo")
    assert process.ask("quiet") == process.ask("quiet") == "quiet"
    every_kind_of_dump(process)
    return {}


def stubs(start):
    """Only without W^X does the runtime log where its dynamic helpers are."""
    process = start("zoo", DOTNET_EnableWriteXorExecute="0", DOTNET_TC_DeleteCallCountingStubsAfter="0")
    assert process.ask("quiet") == process.ask("quiet") == "quiet"
    heap_dump(process)
    return {}


def il(start):
    process = start("zoo")
    assert process.ask("il=/tmp/il.json") == "il"
    process.keep("/tmp/il.json", "il.json")
    heap_dump(process)
    return {}


def memory(start):
    process = start("memory", **OPTIMIZED)
    notes = {"mapped_by_malloc": int(process.ask("malloc"))}
    heap_dump(process)
    notes["os_ids"] = sorted(map(int, process.machine.run(f"ls -1 /proc/{process.pid}/task | cat").split()))
    process.dump("full")
    process.kill_for_core()
    return notes


def crash(start, how):
    settings = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": "/tmp/core"}
    process = start("stacks", f"crash={how}", DOTNET_GCHeapHardLimit="0x4000000", **settings)
    notes = {"victim": int(process.read_line()), "status": process.wait()}
    process.keep("/tmp/core", "heap.core")
    process.keep_logs()
    # The kernel's core of the same death. That of an overflow or of a full heap is too large to be worth keeping.
    process.machine.run("mv core kernel.core" if how in ("null", "native") else "rm -f core")
    return notes


def heap(start, flavour):
    heap_dump(start("heap", **FLAVOURS[flavour]))
    return {}


def objects(start):
    process = start("objects")
    heap_dump(process)
    return {"truth": process.tell("describe")}


def handles(start, flavour):
    process = start("roots", **NO_PERF_MAP, **FLAVOURS[flavour])
    notes = {"handles": process.tell(f"handles={HANDLES}"), "finalizers": process.tell("finalizers")}
    heap_dump(process)
    return notes


def roots(start, **settings):
    """Two dumps, each with the witnesses' weak handles and the names of those that the next GC found alive."""
    process = start("roots", **NO_PERF_MAP, **settings)
    notes = {"threads": process.tell("scenes")}
    for name, kind in [("plain", "full"), ("moved", "heap")]:
        witnesses = process.tell("witnesses")
        process.wait_until_asleep()
        process.dump(kind, name)
        notes[name] = {"witnesses": witnesses, "alive": process.tell("collect")}
        if name == "plain":
            process.tell("stubs")
    return notes


def spinning(start):
    """Threads that are stopped wherever they happen to be, and then by a GC that cannot finish."""
    process = start("roots", **NO_PERF_MAP)
    notes = {"spinners": process.tell("spin")}
    for number in range(SPINNING_DUMPS):
        process.dump("heap", f"running-{number}")
    process.send("hold")
    heap_dump(process)
    return notes


def hijacked(start):
    """A GC that waits for a thread whose return address it has replaced. Before it, a thread with real numbers."""
    process = start("stacks", **NO_PERF_MAP)
    notes = {"spinner": int(process.ask("spin"))}
    process.dump("heap", "spinning")
    assert process.ask("collect") == "hijacked"
    heap_dump(process)
    return notes


def hangs(start):
    process = start("hangs", DOTNET_EnableDiagnostics="0")
    notes = [process.tell(scene) for scene in HANG_SCENES][-1]
    heap_dump(process)
    return {"notes": notes}


def tasks(start, app):
    start(app, DOTNET_PROCESSOR_COUNT="40").dump("heap")
    return {}


def pgo(start):
    """Dumped once at rest, and once stuck on a full pipe while the runtime writes its own profile at exit."""
    writing = {"DOTNET_WritePGOData": "1", "DOTNET_PGODataPath": "/tmp/own.pgo", "DOTNET_ReadyToRun": "0"}
    process = start("pgo", **NO_PERF_MAP, **COUNT_ALL, **writing)
    heap_dump(process)
    run = process.machine.run
    run("mkfifo /tmp/own.pgo; exec 7<>/tmp/own.pgo")
    process.send("")
    wait_for(lambda: "pipe_write" in run(f"cat /proc/{process.pid}/task/*/wchan; echo"), "the profile")
    process.dump("heap", "exiting")
    run("exec 8</tmp/own.pgo 7<&-; dd of=own.pgo obs=4M <&8; exec 8<&-")
    return {}


SCENES = {
    "stacks": stacks,
    "stacks-optimized": functools.partial(stacks, **OPTIMIZED),
    "signed": signed,
    "zoo": zoo,
    "stubs": stubs,
    "il": il,
    "memory": memory,
    "objects": objects,
    "roots": roots,
    "roots-optimized": functools.partial(roots, **OPTIMIZED),
    "spinning": spinning,
    "hijacked": hijacked,
    "hangs": hangs,
    "pgo": pgo,
    **{app: functools.partial(tasks, app=app) for app in ["tasks", "tasks-runtime-async"]},
    **{f"crash-{how}": functools.partial(crash, how=how) for how in CRASHES},
    **{f"heap-{flavour}": functools.partial(heap, flavour=flavour) for flavour in FLAVOURS},
    **{f"handles-{flavour}": functools.partial(handles, flavour=flavour) for flavour in FLAVOURS},
}
