"""Which objects are alive, against dotnet-dump."""

import re
import subprocess

import pytest
from harness import paths, sos
from harness.debuggee import Debuggee
from harness.heaps import statistics, totals

PEER_COMMANDS = ["gchandles", "clrstack -all", "dumpheap -live -short"]


def holds(handle, slot):
    """Statics lie in an array that a handle holds."""
    return handle["size"] and 0 <= slot - int(handle["object"], 16) < handle["size"]


def dotnet_dump_misses(found, unseen_handles, listing):
    """It does not see thread statics, what the runtime's own code holds, or the handles of a heap that is idle.

    Of a thread in a helper that leaves no Frame it loses frames, which its own clrstack then lacks too.
    """
    root = found["root"]
    dependents = {handle.get("dependent") for handle in unseen_handles}
    return (
        root["kind"] == "thread-static"
        or root["conservative"]
        or root["name"] == "GCFrame"
        or (root.get("sp") and f"\n{int(root['sp'], 16):016X} " not in listing)
        or root["slot"] in {handle["handle"] for handle in unseen_handles}
        or (root["kind"] == "static" and any(holds(handle, int(root["slot"], 16)) for handle in unseen_handles))
        or any(step["via"] == "dependent handle" and step["address"] in dependents for step in found["path"])
    )


def compare(cli, core, listing):
    theirs = {int(line, 16) for line in re.findall(r"^ *(\w{12,16})$", listing, re.MULTILINE)}
    live, dead, everything = (
        {int(each["address"], 16) for each in answer["objects"]}
        for answer in cli.complete(core, *(f"dumpheap -short {flag}" for flag in ("-live", "-dead", "")))
    )
    assert (live | dead, live & dead) == (everything, set())
    assert (theirs - live, len(theirs) > 5000) == (set(), True)
    layout, handles = cli.complete(core, "eeheap -gc", "gchandles")
    unseen = [each for each in handles["handles"] if f"{int(each['handle'], 16):016X}" not in listing.upper()]
    assert unseen == [] or (layout["gc"]["mode"] == "server" and len(unseen) < len(handles["handles"]))
    questions = "".join(f"gcroot {address:x} -nofold --json\n" for address in live - theirs)
    answers = cli(core, stdin=questions).answers
    assert len(answers) == len(live - theirs)
    for answer in answers:
        assert answer["roots"]
        assert [found for found in answer["roots"] if not dotnet_dump_misses(found, unseen, listing)] == []


def test_live_objects_equal_dotnet_dump(cli, heap):
    compare(cli, heap.core, "".join(sos.analyze(heap.core, PEER_COMMANDS)))


@pytest.mark.slow
@pytest.mark.parametrize("server", ["0", "1"])
def test_a_busy_service_equals_dotnet_dump(cli, major, folder, server):
    with Debuggee(major, folder, paths.SERVICE, DOTNET_gcServer=server) as service:
        # A dump can fall inside a GC or an allocation, and on some others dotnet-dump dies or finds a null type.
        for _ in range(12):
            core = service.dump("heap")
            census, graph = cli.answers(core, "dumpheap -stat", "retained")
            peer = [*sos.command_line(core), *(word for each in [*PEER_COMMANDS, "exit"] for word in ("-c", each))]
            environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
            done = subprocess.run(peer, capture_output=True, text=True, env=environment)
            if graph["complete"] and done.returncode == 0:
                theirs = statistics(sos.analyze(core, ["dumpheap -stat"])[0])
                if 0 not in theirs:
                    break
        else:
            pytest.fail(f"no dump could be compared: {graph['warnings']}")
    assert totals(census) == theirs
    compare(cli, core, done.stdout)
