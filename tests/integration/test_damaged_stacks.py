"""Stacks that are overwritten or missing, and PDBs that are wrong."""

import random
import shutil
import struct

import pytest
from harness import front_ends, paths
from harness.core_editor import CoreEditor
from harness.scenes import Scenes, lines_below_park


def stacks(answer):
    return {thread["os_id"]: thread for thread in answer["threads"]}


@pytest.fixture(scope="module")
def sound(cli, all_scenes):
    return stacks(cli.complete(all_scenes(paths.NET10).heap, "clrstack -all")[0])


def check_only_damage(cli, core, sound, os_id, frames_left, reason):
    transcript = cli.run(core, "clrstack -all --json")
    (answer,) = transcript.answers
    assert (transcript.status, answer["complete"], len(answer["warnings"])) == (3, False, 1)
    threads = stacks(answer)
    damaged = threads.pop(os_id)
    assert (damaged["complete"], damaged["frames"]) == (False, sound[os_id]["frames"][:frames_left])
    assert reason in damaged["reason"]
    assert threads == {other: thread for other, thread in sound.items() if other != os_id}
    assert reason in cli.run(core, f"setthread -t {os_id}", "clrstack").stdout


@pytest.mark.parametrize("garbage", ["zero", "text", "stack", "method start", "data"])
def test_an_overwritten_return_address_ends_that_stack(cli, scenes10, sound, folder, garbage):
    os_id = scenes10.os_id("recursion")
    frame = sound[os_id]["frames"][20]
    slot = int(frame["sp"], 16) - 8
    words = {"zero": 0, "text": 0x4141414141414141, "stack": slot, "data": int(frame["method_desc"], 16)}
    core = CoreEditor(scenes10.heap, folder / "smashed.core")
    core.set_pointer(slot, words.get(garbage, int(frame["ip"], 16) - frame["offset"] + 1))
    check_only_damage(cli, core.path, sound, os_id, 20, "overwritten")


def test_a_missing_page_ends_that_stack(cli, scenes10, sound, folder):
    os_id = scenes10.os_id("recursion")
    frames = sound[os_id]["frames"]
    page = int(frames[400]["sp"], 16) & ~0xFFF
    core = CoreEditor(scenes10.heap, folder / "cut.core")
    core.drop_from(page)
    check_only_damage(
        cli, core.path, sound, os_id, sum(int(frame["sp"], 16) <= page for frame in frames), "not in the dump"
    )


def test_random_damage_never_hangs_or_invents_a_method(cli, scenes10, sound, folder):
    core = CoreEditor(scenes10.heap, folder / "random.core")
    chance = random.Random(3)
    methods = {frame["method"] for thread in sound.values() for frame in thread["frames"]}
    spans = [
        (int(each["frames"][0]["sp"], 16), int(each["frames"][-1]["sp"], 16))
        for each in sound.values()
        if each["frames"]
    ]
    partial = 0
    for _ in range(25):
        for low, high in spans:
            slot = chance.randrange(low - 512, high, 8)
            core.set_pointer(
                slot, chance.choice([0, slot, slot - 64, chance.getrandbits(64), core.pointer(slot) + 8 & 2**64 - 1])
            )
        transcript = cli.run(core.path, "clrstack -all --json", "clrstack -all -f -a", "pstacks", "clrthreads")
        assert transcript.status in (0, 3)
        assert {frame["method"] for thread in transcript.answers[0]["threads"] for frame in thread["frames"]} <= methods
        partial += transcript.status == 3
    assert partial > 10


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """Scenes from a copy of the app, whose PDB a test may replace."""
    folder = tmp_path_factory.mktemp("moved")
    app = shutil.copytree(paths.STACKS.parent, folder / "app")
    with Scenes(paths.NET10, folder, app / paths.STACKS.name) as scenes:
        scenes.pdb = app / "Stacks.pdb"
        yield scenes
    shutil.rmtree(folder)


def own_lines(answer, scenes):
    return lines_below_park((each["file"], each["line"]) for each in stacks(answer)[scenes.os_id("plain")]["frames"])


GOOD_PDB = paths.STACKS.with_suffix(".pdb")


def spoil_sequence_points(pdb):
    """Keeps the id, and fills the heap of blobs with bytes that begin no number."""
    offset, size = struct.unpack_from("<II", pdb, pdb.index(b"#Blob\0") - 8)
    return pdb[:offset] + b"\xff" * size + pdb[offset + size :]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda _: (paths.DEBUGGEES / "relay/Relay.pdb").read_bytes(), "another build"),
        (lambda pdb: pdb[: len(pdb) // 2], "damaged"),
        (lambda _: b"", "damaged"),
        (lambda _: b"Microsoft C/C++ MSF 7.00\r\n" + bytes(4096), "damaged"),
        (spoil_sequence_points, "no sound row"),
    ],
    ids=["other", "cut", "empty", "windows", "blobs"],
)
def test_a_wrong_pdb_is_reported_once_and_ignored(cli, moved, spoil, reason):
    moved.pdb.write_bytes(spoil(GOOD_PDB.read_bytes()))
    transcript = cli.run(moved.heap, "clrstack -all -a --json")
    (answer,) = transcript.answers
    (warning,) = answer["warnings"]
    assert (transcript.status, str(moved.pdb) in warning, reason in warning) == (0, True, True)
    assert own_lines(answer, moved) == []


def test_a_debugger_reports_a_wrong_pdb_once_and_takes_the_right_one_later(debugger, moved):
    shutil.copy(paths.DEBUGGEES / "relay/Relay.pdb", moved.pdb)
    lines = [
        f"clr setthread -t {moved.os_id('plain')}",
        "bt",
        "up",
        "bt",
        f"clr setclrpath {GOOD_PDB.parent} --json",
        "bt",
    ]
    transcript = debugger.launched(moved.heap, lines)
    assert transcript.output.count("Stacks.pdb is ignored") == 1
    before, _, after = transcript.stdout.partition('{"command"')
    assert ("Stacks.Scenes.Plain" in before, "Scenes.cs" in before, "Scenes.cs:" in after) == (True, False, True)


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_without_a_pdb_there_is_no_line_until_a_search_folder_has_it(cli, moved, kind):
    moved.pdb.unlink(missing_ok=True)
    assert own_lines(cli.complete(moved.target(kind), "clrstack -all")[0], moved) == []
    (found,) = cli.complete(moved.target(kind), "clrstack -all", search=[GOOD_PDB.parent])
    assert own_lines(found, moved) == [
        (each["file"], each["line"]) for each in moved.threads["plain"]["frames"] if each["file"]
    ]


def test_a_damaged_image_is_not_read_anew_for_each_frame(cli, all_scenes, folder):
    core = CoreEditor(all_scenes(paths.NET11).heap, folder / "image.core")
    info, modules, heap = cli.complete(core.path, "clrinfo", "clrmodules", "eeheap -gc")
    header = int(info["runtime"]["descriptor"], 16)
    image = core.pointer(int(modules["modules"][0]["address"], 16) + core.field(header, "Module", "ReadyToRunInfo"))
    # The objects of a region pass for a megabyte of entry points, and the map of cold code is nowhere.
    region = max(heap["gc"]["regions"], key=lambda each: each["allocated"])
    entries = image + core.field(header, "ReadyToRunInfo", "EntryPointToMethodDescMap")
    core.set_pointer(entries + core.field(header, "HashMap", "Buckets"), int(region["start"], 16))
    core.set_pointer(int(region["start"], 16), region["allocated"] // 64 - 1)
    core.set_pointer(image + core.field(header, "ReadyToRunInfo", "NumHotColdMap"), 2)
    core.set_pointer(image + core.field(header, "ReadyToRunInfo", "HotColdMap"), 8)
    limited = ["prlimit", "--data=20000000", paths.INSTALLED_CLI, core.path, "clrstack", "-all", "--json"]
    (answer,) = front_ends.run(limited).answers
    assert (answer["complete"], answer.get("error")) == (False, None)
    assert (
        sum("0x8 " in (thread["reason"] or "") or "0xf " in (thread["reason"] or "") for thread in answer["threads"])
        > 20
    )
