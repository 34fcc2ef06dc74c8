"""The walk of the GC heap, against dotnet-dump and the debuggee, for each flavour of GC."""

import re

import pytest
from harness import all_commands, front_ends, paths, sos
from harness.core_editor import CoreEditor
from harness.debuggee import Debuggee
from harness.heaps import FLAVOURS, number, statistics, totals
from harness.scenes import wait_until_asleep

SOS_COMMANDS = [
    "dumpheap",
    "eeheap -gc",
    "gcheapstat",
    "dumpheap -stat -type Box<",
    "dumpheap -short -min 1024 -max 9000",
]


@pytest.fixture
def heap10(heaps):
    return heaps(paths.NET10, "workstation")


def test_objects_types_and_regions_equal_dotnet_dump(cli, heap):
    listing, regions, usage, boxes, sized = sos.analyze(heap.core, SOS_COMMANDS)
    ours, our_regions, _, our_boxes, our_sized = cli.complete(heap.core, *SOS_COMMANDS)
    objects = re.findall(r"^ +(\w{12}) +(\w{12}) +([\d,]+)(?: Free)? *$", listing, re.MULTILINE)
    assert len(objects) > heap.report["nodes"]
    assert [(int(each["address"], 16), int(each["mt"], 16), each["size"]) for each in ours["objects"]] == sorted(
        (int(address, 16), int(mt, 16), number(size)) for address, mt, size in objects
    )
    assert totals(ours) == statistics(listing) == statistics(cli.run(heap.core, "dumpheap -stat").stdout)
    assert totals(our_boxes) == statistics(boxes) != {}
    assert (
        [int(each["address"], 16) for each in our_sized["objects"]]
        == sorted(int(line, 16) for line in re.findall(r"^ *(\w{12,16})$", sized, re.MULTILINE))
        != []
    )

    gc = our_regions["gc"]
    assert (gc["mode"], gc["has_regions"]) == (
        "server" if "DOTNET_gcServer" in FLAVOURS[heap.flavour] else "workstation",
        "segments" not in heap.flavour,
    )
    assert f"Number of GC Heaps: {gc['heap_count']}\n" in regions
    for label in ("GC Allocated Heap Size", "GC Committed Heap Size"):
        assert sos.labelled(cli.run(heap.core, "eeheap -gc").stdout)[label] == sos.labelled(regions)[label]
    row = r"^Total +(\d+) +(\d+) +(\d+) +(\d+) +(\d+)"
    ours, theirs = (
        [list(map(int, each)) for each in re.findall(row, text, re.MULTILINE)[:2]]
        for text in (cli.run(heap.core, "gcheapstat").stdout, usage)
    )
    if gc["has_regions"]:
        assert ours == theirs
    else:
        # It begins with a column for the ephemeral segment, and counts the generations' objects alone.
        assert (sum(ours[0][:3]), ours[0][3]) == (theirs[0][0], theirs[0][4])


def test_heaps_and_regions_divide_the_objects(cli, heap):
    layout, whole = cli.complete(heap.core, "eeheap -gc", "dumpheap -stat -bycount")
    by_heap = [f"dumpheap -stat -heap {number}" for number in range(layout["gc"]["heap_count"])]
    by_region = {f"dumpheap -stat -segment {each['region']}" for each in layout["gc"]["regions"]}
    for commands in (by_heap, by_region):
        assert sum(part["count"] for part in cli.complete(heap.core, *commands)) == whole["count"]
    counts = [each["count"] for each in whole["types"]]
    assert counts == sorted(counts)


def test_objects_are_in_the_generations_that_the_debuggee_put_them_in(cli, heap):
    for generation in ("gen0", "gen1", "gen2", "large", "pinned", "frozen"):
        address = heap.address(generation)
        inside, listed = cli.complete(heap.core, f"gcwhere {address + 13:x}", f"dumpheap -gen {generation} -short")
        assert (inside["generation"], int(inside["object"], 16)) == (generation, address)
        assert hex(address) in [each["address"] for each in listed["objects"]]
    (large,) = cli.complete(heap.core, f"gcwhere {heap.address('large') + 700_000:x}")
    assert (large["type"], large["size"]) == ("System.Int64[]", 800_024)
    (verdict,) = cli.complete(heap.core, "verifyheap")
    assert (verdict["errors"], verdict["object_count"] > heap.report["nodes"]) == ([], True)


@pytest.mark.parametrize("kind", ["live", "dump"])
def test_every_front_end_counts_the_same(cli, front_end, heaps, major, kind):
    heap = heaps(major, "workstation")
    commands = ["dumpheap -stat", "eeheap", "gcheapstat", "verifyheap", f"gcwhere {heap.address('gen1'):x}"]
    answers = front_end.complete(heap.pid if kind == "live" else heap.core, *commands)
    assert answers == cli.complete(heap.core, *commands)
    assert [each["count"] for each in answers[0]["types"] if each["name"] == "Heap.Node"] == [heap.report["nodes"]]


def nodes(cli, core):
    return [int(each["address"], 16) for each in cli.answers(core, "dumpheap -type Heap.Node")[0]["objects"]]


@pytest.mark.parametrize("garbage", [0, 0x4141414141414141, "itself"])
def test_a_corrupt_object_is_skipped_and_counted(cli, heap10, folder, garbage):
    sound = nodes(cli, heap10.core)
    victim = sound[1000]
    core = CoreEditor(heap10.core, folder / "corrupt.core")
    core.set_pointer(victim, victim if garbage == "itself" else garbage)
    assert nodes(cli, core.path) == sound[:1000] + sound[1001:]
    transcript = cli.run(core.path, "dumpheap -stat --json", "verifyheap --json")
    census, verdict = transcript.answers
    assert (transcript.status, census["complete"], census["skipped_bytes"]) == (3, False, 32)
    assert [(each["address"], each["kind"]) for each in verdict["errors"]] == [(hex(victim), "bad-object")]


@pytest.mark.parametrize("runs", [4096, 1 << 20])
def test_a_damaged_type_costs_only_its_own_objects(heap10, folder, runs):
    core = CoreEditor(heap10.core, folder / "type.core")
    core.set_pointer(core.pointer(heap10.address("gen2")) - 8, runs)
    limited = ["prlimit", "--data=100000000", paths.INSTALLED_CLI, core.path, "dumpheap", "-stat", "--json"]
    (census,) = front_ends.run(limited).answers
    assert (census["complete"], census["skipped_bytes"] >= 32 * heap10.report["nodes"]) == (False, True)
    assert "System.String" in [each["name"] for each in census["types"]]


def test_a_region_that_claims_terabytes_takes_no_memory_for_them(cli, heap10, folder):
    core = CoreEditor(heap10.core, folder / "region.core")
    region = cli.complete(heap10.core, "eeheap -gc")[0]["gc"]["regions"][0]
    start, record = int(region["start"], 16), int(region["region"], 16)
    # The other fields that can equal its start, which come first, are where its objects end.
    field = max(address for address in range(record, record + 40, 8) if core.pointer(address) == start)
    core.set_pointer(field, start - (1 << 40))
    limited = ["prlimit", "--data=100000000", "--cpu=10", paths.INSTALLED_CLI, core.path, "retained", "--json"]
    (answer,) = front_ends.run(limited).answers
    assert (answer["complete"], answer.get("error")) == (False, None)
    assert any("missing" in warning for warning in answer["warnings"])


def test_an_array_that_claims_too_much_is_skipped(cli, heap10, folder):
    core = CoreEditor(heap10.core, folder / "long.core")
    core.set_pointer(heap10.address("large") + 8, 0x7FFFFFFF)
    (census,) = cli.answers(core.path, "dumpheap -stat")
    assert (census["complete"], census["skipped_bytes"]) == (False, 800_024)


def test_missing_memory_is_counted(cli, heap10, folder):
    sound = nodes(cli, heap10.core)
    page = sound[2500] & ~0xFFF
    core = CoreEditor(heap10.core, folder / "cut.core")
    core.drop_from(page)
    (whole,), (cut,) = cli.complete(heap10.core, "dumpheap -stat"), cli.answers(core.path, "dumpheap -stat")
    assert (cut["complete"], "the memory is missing" in cut["warnings"][-1]) == (False, True)
    assert 0 < whole["bytes"] - cut["bytes"] <= cut["skipped_bytes"]


def test_a_mini_dump_is_not_taken_for_an_empty_heap(cli, heaps, major):
    core = heaps(major, "workstation").dump("mini")
    for command in ("dumpheap -stat", "retained", "gcroot -type Heap.Node", f"heapdiff {core}"):
        transcript = cli.run(core, f"{command} --json")
        assert transcript.status in (1, 3)
        assert not transcript.answers[0]["complete"]


@pytest.mark.parametrize(("name", "offset"), [("gen2", 8), ("pairs", 16 + 32 * 99)])
def test_verifyheap_finds_a_wrong_reference(cli, heap10, folder, name, offset):
    holder = heap10.address(name)
    core = CoreEditor(heap10.core, folder / "wrong.core")
    core.set_pointer(holder + offset, core.pointer(holder + offset) + 8)
    (error,) = cli.complete(core.path, "verifyheap")[0]["errors"]
    assert (error["address"], error["kind"], f"offset {offset} " in error["detail"]) == (
        hex(holder),
        "bad-reference",
        True,
    )
    assert "No heap corruption" not in cli.run(core.path, "verifyheap").stdout
    assert cli.run(heap10.core, "verifyheap").stdout.endswith("No heap corruption detected.\n")


@pytest.mark.parametrize("arguments", ["-gen gen9", "-min many", "-stat -short", "2000 1000"])
def test_wrong_usage_is_explained(cli, heap10, arguments):
    transcript = cli.run(heap10.core, f"dumpheap {arguments}")
    assert (transcript.status, transcript.stdout) == (2, "")


@pytest.fixture(scope="module")
def wide_heap(tmp_path_factory):
    """Large enough to be walked by several threads."""
    with Debuggee(paths.NET10, tmp_path_factory.mktemp("wide"), paths.HEAP) as process:
        process.ask("varied=300000")
        handle = int(process.ask("mark").split()[0])
        process.ask("flat=1000000")
        wait_until_asleep(process.pid)
        process.end_of_chain = process.handle_target(handle)
        process.core = process.dump("heap")
    yield process
    process.core.unlink()


def test_references_that_several_threads_read_give_the_whole_chain(cli, wide_heap):
    (ours,) = cli.complete(wide_heap.core, f"gcroot -nostacks {wide_heap.end_of_chain:x}")
    (found,) = ours["roots"]
    # The list, its array, and the links.
    assert (found["root"]["name"], found["length"]) == ("Heap.Program.Kept", 2 + 100_000)


def test_a_heap_that_is_walked_by_several_threads_equals_dotnet_dump(cli, wide_heap):
    (ours,) = cli.complete(wide_heap.core, "dumpheap -stat")
    assert ours["count"] > 1_300_000
    theirs = statistics(sos.analyze(wide_heap.core, ["dumpheap -stat"])[0])
    # dotnet-dump has no names for the types of a Reflection.Emit module.
    assert {mt: row[:2] for mt, row in totals(ours).items()} == {mt: row[:2] for mt, row in theirs.items()}


FOLLOWERS_OF_REFERENCES = ["threadpool", "threadpoolqueue", "timerinfo", "clrhang", "syncblk -noheap"]


def is_during_a_gc(answer):
    return any("a GC is in progress" in warning for warning in answer["warnings"])


@pytest.mark.slow
def test_dumps_during_compacting_collections_are_right_or_partial(cli, major, folder):
    with Debuggee(major, folder, paths.HEAP) as process:
        process.ask("churn")
        verdicts = []
        while len(verdicts) < (200 if len(set(verdicts)) < 2 else 20):
            core = process.dump("heap")
            census, *others = cli.answers(core, "dumpheap -stat", "dumpheap -stat -live", "retained -limit 1000")
            verdicts.append(census["complete"])
            for answer in all_commands.answers(cli, core, FOLLOWERS_OF_REFERENCES):
                assert is_during_a_gc(answer) == is_during_a_gc(census) != answer["complete"]
            for answer in (each for each in (census, *others) if each["complete"]):
                assert [each["count"] for each in answer["types"] if each["name"] == "Heap.Node"] == [
                    process.report["nodes"]
                ]
            if census["complete"]:
                assert cli.complete(core, "verifyheap")[0]["errors"] == []
    assert set(verdicts) == {False, True}


@pytest.mark.slow
def test_dumps_during_background_collections_are_right_or_partial(cli, major, folder):
    with Debuggee(major, folder, paths.HEAP) as process:
        process.ask("sweep")
        complete = 0
        for _ in range(20):
            (live,) = cli.answers(process.dump("heap"), "dumpheap -stat -live")
            complete += live["complete"]
            if live["complete"]:
                counts = {each["name"]: each["count"] for each in live["types"]}
                assert (counts["Heap.Node"], counts["Heap.Link"] <= 2_000_000) == (process.report["nodes"], True)
    assert complete
