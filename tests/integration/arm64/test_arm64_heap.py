"""The heap and what is in it, against the debuggees' reports."""

import pytest
import test_heap
import test_objects
import test_pgo
import test_roots
import test_tasks
from harness import paths
from harness.heaps import FLAVOURS
from test_memory_map import bounds, joined

pytestmark = pytest.mark.arm64

test_heaps_and_regions_divide_the_objects = test_heap.test_heaps_and_regions_divide_the_objects
test_generations = test_heap.test_objects_are_in_the_generations_that_the_debuggee_put_them_in
test_handles = test_roots.test_handles_are_those_that_the_debuggee_made
test_finalizer_queue = test_roots.test_each_finalizable_object_is_in_the_queue_that_the_debuggee_put_it_in
test_paths = test_objects.test_paths
test_addresses_inside_objects_and_structs = test_objects.test_addresses_inside_objects_and_structs
test_dumparray = test_objects.test_dumparray
test_thread_statics = test_objects.test_thread_statics_constructors_and_image_data
test_exceptions = test_objects.test_exceptions
test_async_stacks_are_chosen_merged_and_counted = test_tasks.test_stacks_are_chosen_merged_and_counted
test_pgo_counts_that_exceptions_upset_are_marked = test_pgo.test_counts_that_exceptions_upset_are_marked


WORKSTATIONS = [(version, "workstation") for version in paths.MAJORS]


@pytest.fixture(params=[*WORKSTATIONS, (paths.NET10, "server"), (paths.NET10, "segments-16k")], ids="-".join)
def heap(request, arm64):
    version, flavour = request.param
    heap = arm64(version, f"heap-{flavour}")
    heap.flavour = flavour.removesuffix("-16k")
    heap.address = lambda name: heap.handle_target(heap.report["handles"][name])
    return heap


@pytest.fixture(params=[*WORKSTATIONS, (paths.NET11, "dynamic")], ids="-".join)
def process(request, arm64):
    version, flavour = request.param
    process = arm64(version, f"handles-{flavour}")
    process.pointers = lambda addresses: [process.handle_target(address) for address in addresses]
    return process


@pytest.fixture
def objects(arm64, version):
    objects = arm64(version, "objects")
    objects.targets = {"heap": objects.core}
    objects.address = lambda name: objects.handle_target(objects.report["handles"][name])
    return objects


@pytest.fixture(params=[test_tasks.STATE_MACHINES, test_tasks.RUNTIME_ASYNC], ids="-".join)
def app(request, arm64):
    app = arm64(*request.param)
    app.objects = {name: app.handle_target(handle) for name, handle in app.report["handles"].items()}
    return app


@pytest.fixture
def counted(arm64, version):
    return arm64(version, "pgo")


def test_every_front_end_counts_what_the_debuggee_made(cli, front_end, heap):
    commands = ["dumpheap -stat", "eeheap", "gcheapstat", "verifyheap"]
    census, layout, _, verdict = answers = front_end.complete(heap.core, *commands)
    assert answers == cli.complete(heap.core, *commands)
    assert [each["count"] for each in census["types"] if each["name"] == "Heap.Node"] == [heap.report["nodes"]]
    assert verdict["errors"] == []
    assert (layout["gc"]["mode"] == "server", layout["gc"]["has_regions"]) == (
        "DOTNET_gcServer" in FLAVOURS[heap.flavour],
        heap.flavour != "segments",
    )


def test_the_gc_heap_is_committed_in_whole_pages(cli, heap):
    answer, layout = cli.complete(heap.core, "clrmaps -kind gc-heap", "eeheap -gc")
    page_size = heap.page_size()
    runs = joined(map(bounds, answer["regions"]))
    assert [run for run in runs if (run[0] | run[1]) % page_size] == []
    if heap.flavour == "segments":
        # Each begins with a page for its own header.
        headers = {each["region"] for each in layout["gc"]["regions"] if each["generation"] != "frozen"}
        assert headers <= {each["start"] for each in answer["regions"]}
    assert {each["generation"] for each in answer["regions"]} >= {"gen0", "gen2", "large", "pinned", "frozen"}


def test_the_debuggers_list_the_same_handles_and_finalizers(cli, debugger, arm64, version):
    core = arm64(version, "handles-workstation").core
    assert debugger.complete(core, "gchandles", "finalizequeue") == cli.complete(core, "gchandles", "finalizequeue")


def test_values_statics_and_delegates_are_those_that_reflection_gives(front_end, objects):
    test_objects.check_samples(front_end, objects, objects.core)
    test_objects.test_statics_are_those_that_reflection_gives(front_end, objects, "heap")
    test_objects.test_delegates(front_end, objects, "heap")


def test_tasks_the_pool_and_timers(front_end, app):
    test_tasks.check_all(app, front_end, app.core)


def test_locks_have_their_owners_and_waiters(front_end, arm64, version):
    hangs = arm64(version, "hangs")
    names = {note["os_id"]: name for name, note in hangs.notes.items()}
    locks = {int(each["object"], 16): each for each in front_end.complete(hangs.core, "syncblk")[0]["locks"]}
    queue, thin, gate = (
        locks[hangs.handle_target(hangs.notes[name]["handle"])] for name in ("queue0", "holder", "mixed0")
    )
    assert (queue["monitor_held"], queue["recursion"]) == (1 + 2 * 12, 2)
    assert {names[os_id] for os_id in queue["waiters"]} == {f"queue{i}" for i in range(12)}
    assert (thin["kind"], thin["recursion"], names[thin["owner"]["os_id"]]) == ("thin", 2, "holder")
    assert (gate["kind"], names[gate["owner"]["os_id"]], gate["monitor_held"]) == ("lock", "mixed1", 5)
    assert {names[os_id] for os_id in gate["waiters"]} == {"mixed0", "bystander"}


def test_pgo_counts_and_shares_are_what_the_debuggee_did(front_end, counted):
    test_pgo.test_counts_and_shares_are_what_the_debuggee_did(front_end, counted, "dump")


def test_a_written_profile_is_the_runtimes_own_byte_for_byte(cli, counted, folder):
    (answer,) = cli.complete(counted.dump("exiting"), f"dumppgo -write {folder}/dump.pgo")
    own = (counted.folder / "own.pgo").read_bytes()
    assert answer["written"] == own.count(b"\n@@@ ") > 1000
    assert (folder / "dump.pgo").read_bytes().split(b"\n") == own.split(b"\n")
