"""An ASP.NET Core service under load, caught wherever its threads happen to be."""

import pytest
from harness import backtraces, paths, sos
from harness.core_editor import CoreReader
from harness.debuggee import Debuggee

pytestmark = pytest.mark.slow
DUMPS = 6


def places(thread):
    return [(int(frame["sp"], 16), int(frame["ip"], 16), frame["method"]) for frame in thread["frames"]]


def corrected(expected, ours, memory, is_newest):
    """dotnet-dump takes the place of a P/Invoke's caller from its Frame. The return address shows the real one.

    The Frame has the SP from before any stackalloc. It also keeps the IP of the native call when that has
    returned, and the thread is waiting in a helper for a GC to end.
    """
    if expected == ours:
        return expected
    (their_sp, their_ip, name), (sp, ip, _) = expected, ours
    is_stale = memory.pointer(sp - 8) == ip and memory.pointer(their_sp - 8) != their_ip
    is_near = sp <= their_sp and (ip == their_ip or is_newest)
    return (sp, ip, name) if is_stale and is_near else expected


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
        assert shared == [
            corrected(*pair, memory, i == 0 and thread["is_under_native_code"])
            for i, pair in enumerate(zip(expected, shared, strict=True))
        ]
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
                thread["is_under_native_code"] = first > 0 and kinds[first - 1] == "native"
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
