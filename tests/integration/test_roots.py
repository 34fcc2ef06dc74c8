"""Handles and the finalizer queue, against what the debuggee made and against dotnet-dump."""

import re
import struct
from collections import Counter

import pytest
from harness import paths, sos
from harness.core_editor import CoreEditor
from harness.roots import Roots
from harness.scenes import wait_until_asleep
from harness.sharing import on_demand

SERVER = {"DOTNET_gcServer": "1"}
SEGMENTS = {"DOTNET_GCName": "libclrgc.so"}
FLAVOURS = {
    "workstation": {},
    "dynamic": SERVER,
    "server": SERVER | {"DOTNET_GCDynamicAdaptationMode": "0"},
    "segments": SEGMENTS,
    "server-segments": SERVER | SEGMENTS,
}
QUICK = [(paths.NET10, "workstation"), (paths.NET10, "dynamic"), (paths.NET11, "workstation")]
CASES = [
    pytest.param(case, id="-".join(case), marks=() if case in QUICK else pytest.mark.slow)
    for case in ((version, flavour) for version in paths.RUNTIMES for flavour in FLAVOURS)
]
# Enough to fill more than one segment of each table.
HANDLES = 1700
QUEUES = {
    "Roots.Old": ("gen2", "registered"),
    "Roots.Middle": ("gen1", "registered"),
    "Roots.Young": ("gen0", "registered"),
    "Roots.Suppressed": ("gen0", "suppressed"),
    "Roots.Ready": ("ready", "ready"),
    "Roots.ReadyCritical": ("critical", "ready"),
}
SEGMENT_SIZE = 0x10000
NEXT_SEGMENT = 1998
BLOCK_LINKS = 480


@pytest.fixture(scope="module")
def processes(tmp_path_factory):

    def make(folder, version, flavour):
        process = Roots(version, folder, **FLAVOURS[flavour])
        process.flavour = flavour
        process.handles = process.tell(f"handles={HANDLES}")
        process.finalizers = process.tell("finalizers")
        wait_until_asleep(process.pid)
        process.core = process.dump("heap")
        return process

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(params=CASES)
def process(request, processes):
    return processes(*request.param)


@pytest.fixture
def process10(processes):
    return processes(paths.NET10, "workstation")


def by_address(answer):
    return {int(each["handle"], 16): each for each in answer["handles"]}


def test_handles_are_those_that_the_debuggee_made(cli, process):
    everything, pinned, counts = cli.complete(process.core, "gchandles", "gchandles -type pinned", "gchandles -stat")
    listed = by_address(everything)
    assert {address: each["kind"] for address, each in listed.items() if each["type"] == "Roots.Handled"} == {
        address: kind for kind, addresses in process.handles.items() for address in addresses
    }
    for kind, addresses in process.handles.items():
        assert [int(listed[address]["object"], 16) for address in addresses] == process.pointers(addresses)
        assert {listed[address]["is_root"] for address in addresses} == {kind in ("Strong", "Pinned")}
    (secondaries,) = cli.complete(process.core, "dumpheap -type Roots.Secondary -short")
    assert sorted(listed[address]["dependent"] for address in process.handles["Dependent"]) == sorted(
        each["address"] for each in secondaries["objects"]
    )
    wrappers = [(each["reference_count"], each["is_root"]) for each in listed.values() if each["kind"] == "RefCounted"]
    assert wrappers == [(1, True)]
    assert pinned["handles"] == [each for each in everything["handles"] if each["kind"] == "Pinned"]
    assert counts == {key: value for key, value in everything.items() if key != "handles"}
    assert +Counter(counts["kinds"]) == Counter(each["kind"] for each in listed.values())


def test_each_finalizable_object_is_in_the_queue_that_the_debuggee_put_it_in(cli, process):
    everything, ready = cli.complete(process.core, "finalizequeue -detail", "finalizequeue -allready")
    found = Counter((each["type"], each["queue"], each["state"]) for each in everything["objects"])
    assert {key: count for key, count in found.items() if key[0] in QUEUES} == {
        (name, *QUEUES[name]): count for name, count in process.finalizers.items()
    }
    for part in ("gen0", "gen1", "gen2", "ready"):
        assert sum(heap[part]["count"] for heap in everything["heaps"]) == sum(
            each["queue"].replace("critical", "ready") == part for each in everything["objects"]
        )
    assert {"Roots.Ready", "Roots.ReadyCritical"} == {each["name"] for each in ready["types"]} & set(QUEUES)
    (young,) = (each for each in everything["types"] if each["name"] == "Roots.Young")
    short = cli.run(process.core, f"fq -short -mt {young['mt']}").stdout.split()
    assert [hex(int(line, 16)) for line in short] == [
        each["address"] for each in everything["objects"] if each["type"] == "Roots.Young"
    ]


@pytest.mark.slow
def test_handles_and_the_queue_equal_dotnet_dump(cli, process):
    def handles(text):
        rows = re.findall(r"^(\w{16}) (\w{1,11})\w* +(\w{16}) +(\d+) (?: *(\w{16})| +\d)? *\S", text, re.MULTILINE)
        return {
            (int(handle, 16), kind, int(held, 16), size, data.lower() if kind == "Dependent" else "")
            for handle, kind, held, size, data in rows
        }

    def queue(text):
        rows = re.findall(r"^ *(\w{12,16}) +(\w{12,16}) +([\d,]+)\b", text, re.MULTILINE)
        return sorted(
            (int(address, 16), int(mt, 16), size.replace(",", "")) for address, mt, size in rows if int(mt, 16)
        )

    their_handles, their_queue = sos.analyze(process.core, ["gchandles", "finalizequeue"])
    our_handles, our_queue = (cli.run(process.core, command).stdout for command in ("gchandles", "finalizequeue"))
    assert len(handles(their_handles)) > HANDLES
    if process.flavour == "dynamic":
        # It can stop at as many tables as there are heaps now.
        assert handles(our_handles) >= handles(their_handles)
    else:
        assert handles(our_handles) == handles(their_handles)
    assert queue(our_queue) == queue(their_queue) != []


@pytest.mark.parametrize("kind", ["live", pytest.param("dump", marks=pytest.mark.slow)])
def test_every_front_end_lists_the_same(cli, front_end, process10, kind):
    commands = ["gchandles -stat", "gchandles -type RefCounted", "finalizequeue", "dso", "dso -roots"]
    ours = front_end.complete(process10.pid if kind == "live" else process10.core, *commands)
    expected = cli.complete(process10.core, *commands)
    for answer in (*ours, *expected):
        for thread in answer.get("threads", ()):
            del thread["number"]
    assert ours == expected


def test_a_cycle_of_segments_lists_no_handle_twice(cli, process10, folder):
    (sound,) = cli.complete(process10.core, "gchandles")
    segments = {address & -SEGMENT_SIZE for address in by_address(sound)}
    core = CoreEditor(process10.core, folder / "cycle.core")
    (last,) = (segment for segment in segments if not core.pointer(segment + NEXT_SEGMENT))
    core.set_pointer(last + NEXT_SEGMENT, min(segments - {last}))
    transcript = cli.run(core.path, "gchandles --json")
    assert (transcript.status, transcript.answers[0]["handles"]) == (3, sound["handles"])


def test_damaged_handles_spoil_no_others(cli, process10, folder):
    sound = by_address(cli.complete(process10.core, "gchandles")[0])
    core = CoreEditor(process10.core, folder / "handles.core")
    victim, cut = process10.handles["Strong"][0], process10.handles["Strong"][-1] & -SEGMENT_SIZE
    core.set_pointer(victim, 0x4141414141414140)
    core.write(cut + BLOCK_LINKS, b"\xfe" * 120)
    (answer,) = cli.answers(core.path, "gchandles")
    assert (answer["complete"], len(answer["warnings"])) == (False, 2)
    wrong = sound[victim] | {"object": "0x4141414141414140", "size": None, "type": None}
    assert by_address(answer) == {
        address: each for address, each in (sound | {victim: wrong}).items() if address & -SEGMENT_SIZE != cut
    }


def test_a_damaged_finalizer_queue_is_told(cli, process10, folder):
    (sound,) = cli.complete(process10.core, "finalizequeue")
    start, end = (int(sound["heaps"][0]["gen2"][side], 16) for side in ("start", "end"))
    core = CoreEditor(process10.core, folder / "queue.core")
    core.set_pointer(start, 8)
    (answer,) = cli.answers(core.path, "finalizequeue")
    assert (answer["complete"], answer["objects"][0]["mt"], answer["objects"][1:]) == (
        False,
        None,
        sound["objects"][1:],
    )

    fill_pointers = core.path.read_bytes().index(struct.pack("<3Q", start, start, end))
    with open(core.path, "r+b") as file:
        file.seek(fill_pointers + 16)
        file.write(struct.pack("<Q", start - 8))
    transcript = cli.run(core.path, "finalizequeue")
    assert (transcript.status, "finalizer queue at" in transcript.stderr) == (1, True)


@pytest.mark.parametrize("command", ["gchandles -type Firm", "finalizequeue -short -stat", "dso 10", "dso -all 10 20"])
def test_wrong_usage_is_explained(cli, process10, command):
    transcript = cli.run(process10.core, command)
    assert (transcript.status, transcript.stdout) == (2, "")
