"""An ASP.NET Core service under load, caught wherever its threads happen to be."""

import pytest
from harness import backtraces, paths, sos
from harness.core_editor import CoreReader
from harness.debuggee import Debuggee

pytestmark = pytest.mark.slow
DUMPS = 6


def places(thread):
    return [(int(frame["sp"], 16), int(frame["ip"], 16), frame["method"]) for frame in thread["frames"]]


def after_stackalloc(expected, ours, memory):
    """In a P/Invoke, dotnet-dump has the SP from the caller's prologue. The return address shows the real one."""
    (their_sp, ip, name), our_sp = expected, ours[0]
    is_stale = our_sp < their_sp and memory.pointer(our_sp - 8) == ip != memory.pointer(their_sp - 8)
    return (our_sp, ip, name) if is_stale else expected


def compare_with_dotnet_dump(threads, core):
    """Returns how many frames were compared."""
    theirs = {os_id: [frame for frame, _ in frames] for os_id, frames in sos.stacks(core).items()}
    assert {thread["os_id"] for thread in threads} == set(theirs) - {0}
    memory = CoreReader(core)
    for thread in threads:
        ours, expected = places(thread), theirs[thread["os_id"]]
        # dotnet-dump loses the newest frames of a thread that is in a stub, or in a helper that left no Frame.
        assert len(ours) == len(expected) or thread["is_outside_without_frame"]
        shared = ours[len(ours) - len(expected) :]
        assert shared == [after_stackalloc(*pair, memory) for pair in zip(expected, shared, strict=True)]
    return sum(map(len, theirs.values()))


def test_stacks_equal_dotnet_dump_and_the_debuggers_agree(cli, gdb, lldb, major, folder):
    compared = 0
    with Debuggee(major, folder, paths.SERVICE, DOTNET_PerfMapEnabled="0") as service:
        for _ in range(DUMPS):
            served = int(service.ask("count"))
            while int(service.ask("count")) < served + 100:
                cli.complete(service.pid, "clrstack -all -a")
            core = service.dump("full")
            plain, whole = (answer["threads"] for answer in cli.complete(core, "clrstack -all", "clrstack -all -f"))
            for thread, physical in zip(plain, whole, strict=False):
                kinds = [frame["kind"] for frame in physical["frames"]] + ["managed"]
                first = kinds.index("managed")
                thread["is_outside_without_frame"] = first > 0 and kinds[first - 1] != "transition"
            compared += compare_with_dotnet_dump(plain, core)
            for debugger in (gdb, lldb):
                theirs = backtraces.all_threads(debugger, core)
                for thread in whole:
                    names = [backtraces.bare_name(frame["method"]) for frame in thread["frames"] if frame["method"]]
                    frames = theirs[thread["os_id"]]
                    shown = [backtraces.bare_name(frame.name) for frame in frames]
                    assert [name for name in shown if name in set(names)] == names, debugger.name
                    assert backtraces.reaches_root(frames), debugger.name
            core.unlink()
    assert compared > 100 * DUMPS
