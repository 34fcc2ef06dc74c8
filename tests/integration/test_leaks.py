"""gcroot, retained and their kin, against what the debuggee built and what the GC itself collects."""

import re
import shutil

import pytest
from harness import paths, sos
from harness.core_editor import CoreEditor
from harness.leaks import CHAIN_LENGTH, Leaks
from harness.scenes import wait_until_asleep

LINK_SIZE = 32
BUFFER_SIZE = 10_024


@pytest.fixture(scope="module", params=paths.MAJORS)
def leaks(request, tmp_path_factory):
    with Leaks(request.param, tmp_path_factory.mktemp("leaks")) as process:
        yield process
    shutil.rmtree(process.folder)


def held(found):
    """A root's name, and the steps of its path."""
    return found["root"]["name"], [step["via"] for step in found["path"][1:]]


def test_gcroot_names_each_root_and_step_of_the_shortest_paths(cli, leaks):
    expected = {
        "shared": [("Leaks.Holds.Near", [".Load"]), ("Leaks.Holds.Far", [".Next", ".Next", ".Load"])],
        "cell": [("Leaks.Holds.Grid", ["[2,1].Content"])],
        "generic": [("Leaks.Shelf<System.Guid>.Top", [])],
        "attached": [("Leaks.Holds.Key", ["dependent handle"])],
        "per-thread": [("Leaks.Holds.PerThread", [])],
        "garbage": [],
    }
    answers = dict(
        zip(expected, cli.complete(leaks.core, *(f"gcroot {leaks.known[name]}" for name in expected)), strict=True)
    )
    assert {name: list(map(held, answer["roots"])) for name, answer in answers.items()} == expected
    root = answers["per-thread"]["roots"][0]["root"]
    assert (root["kind"], root["os_id"]) == ("thread-static", leaks.pid)
    inside, limited = cli.complete(
        leaks.core, f"gcroot {leaks.known['shared']}+2999", f"gcroot {leaks.known['shared']} -limit 1"
    )
    assert inside == answers["shared"]
    assert (limited["roots"], limited["count"]) == (inside["roots"][:1], 2)
    text = cli.run(leaks.core, f"gcroot {leaks.known['shared']}").stdout
    assert re.findall(r"-> 0*(\w+) (\S+)", text)[:2] == [
        (leaks.known["near"], "Leaks.Link"),
        (leaks.known["shared"], "System.Byte[]"),
    ]
    assert text.endswith("Found 2 unique roots.\n")


def test_a_long_chain_is_folded(cli, leaks):
    command = f"gcroot {leaks.known['deep']}"
    folded, whole = (answer["roots"][0] for answer in cli.complete(leaks.core, command, f"{command} -nofold"))
    assert held(whole) == ("Leaks.Holds.Chain", [".Next"] * (CHAIN_LENGTH - 1) + [".Load"])
    assert (folded["length"], len(folded["path"]) < 10) == (CHAIN_LENGTH + 1, True)
    index = -1
    for step in folded["path"]:
        index += 1 + step["skipped"]
        assert step | {"skipped": 0} == whole["path"][index]
    assert index == CHAIN_LENGTH


def test_gcroot_groups_the_objects_of_a_type(cli, leaks):
    exact, partial = cli.complete(leaks.core, "gcroot -type Leaks.Item", "gcroot -type eaks.Item -nostacks")
    assert [(group["count"], group["root"]["name"]) for group in exact["groups"]] == [
        (30, "Leaks.Holds.Items"),
        (20, "Leaks.Holds.ItemList"),
        (10, "strong"),
    ]
    assert (exact["count"], exact["unrooted"]) == (63, 3)
    # The two arrays match too, and the Func that made the first.
    assert (partial["count"], partial["unrooted"], partial["group_count"]) == (66, 4, 5)


def test_an_object_retains_what_the_gc_collects_without_it(cli, leaks):
    losses = leaks.report["web"]
    answers = cli.complete(leaks.core, *(f"retained {leaks.known[f'knot{i}']}" for i in range(len(losses))))
    assert [(answer["count"], answer["bytes"]) for answer in answers] == [(lost, lost * LINK_SIZE) for lost in losses]
    assert len(set(losses)) > 8


def test_shared_objects_count_for_objsize_and_not_for_retained(cli, leaks):
    near = leaks.known["near"]
    kept, size, key, types = cli.complete(
        leaks.core, f"retained {near}", f"objsize {near}", f"retained {leaks.known['key']}", "dumpheap -stat -retained"
    )
    assert (kept["count"], kept["bytes"]) == (3, 3 * LINK_SIZE)
    assert f"Total {size['count']} objects, {size['bytes']:,} bytes" in sos.analyze(leaks.core, [f"objsize {near}"])[0]
    assert [(each["type"], each["via"]) for each in key["holders"]] == [
        ("System.Object", None),
        ("System.Int64[]", "dependent handle"),
    ]
    retained = {each["name"]: each["retained"] for each in types["types"]}
    # The chain and its load, Near, Far, and the list with its items. No link counts twice.
    assert retained["Leaks.Link"] == (CHAIN_LENGTH + 3 + 3 + 20) * LINK_SIZE + (1 + 20) * 24
    assert (retained["Leaks.Knot"], retained["Leaks.Item"]) == (400 * LINK_SIZE, 60 * 24)


def test_a_holder_says_whether_other_roots_share_it(cli, leaks):
    (answer,) = cli.complete(leaks.core, "retained -depth 0 -limit 100")
    tops = {each["retained"]: (each["direct"], each["shared"]) for each in answer["holders"]}
    assert [tops[size] for size in (2_000_024, 3024, CHAIN_LENGTH * LINK_SIZE + 24)] == [
        (True, True),
        (False, True),
        (True, False),
    ]


def test_referrers_tells_the_living_from_the_dead(cli, leaks):
    shared, near = cli.complete(leaks.core, *(f"referrers {leaks.known[name]}" for name in ("shared", "near")))
    assert [(each["via"], each["live"]) for each in shared["referrers"]] == [(".Load", True)] * 3 + [(".Load", False)]
    assert shared["referrers"][-1]["address"] == f"0x{leaks.known['garbage']}"
    assert ([each["root"]["name"] for each in near["roots"]], near["referrers"]) == (["Leaks.Holds.Near"], [])


def test_exceptions_and_finalizable_objects_are_told_apart_by_their_roots(cli, leaks):
    (guarded,) = cli.complete(leaks.core, "dumpheap -stat -type Leaks.Guarded")[0]["types"]
    expected = {
        "dumpexceptions -type Timeout -live": "kept-error",
        "dumpexceptions -type Timeout -dead": "lost-error",
        f"finalizequeue -mt {guarded['mt']} -live": "kept-stream",
        f"finalizequeue -mt {guarded['mt']} -dead": "lost-stream",
        f"finalizequeue -mt {guarded['mt']} -allready": "lost-stream",
    }
    for answer, name in zip(cli.complete(leaks.core, *expected), expected.values(), strict=True):
        listed = answer.get("exceptions") or answer["objects"]
        assert [each["address"] for each in listed] == [f"0x{leaks.known[name]}"]


def test_strings_are_counted_by_their_whole_contents(cli, leaks):
    copies, strings = cli.complete(leaks.core, "dumpheap -duplicates", "dumpheap -strings -stat -max 150")
    rows = [(each["value"][0], each["length"], each["count"], each["wasted"]) for each in copies["strings"]]
    assert ("d", 40, 500, 499 * 102) in rows
    assert sorted(row for row in rows if row[1] > 5000) == [("e", 5001, 2, 10024)] * 10 + [("e", 5002, 2, 10026)] * 90
    theirs = sos.analyze(leaks.core, ["dumpheap -strings -stat -max 150"])[0]
    # dotnet-dump shows other characters as dots.
    plain = r"[A-Za-z]+"
    assert {
        each["value"]: (each["count"], each["bytes"])
        for each in strings["strings"]
        if re.fullmatch(plain, each["value"])
    } == {
        value: (int(count), int(size.replace(",", "")))
        for count, size, value in re.findall(rf"^ +(\d+) +([\d,]+) ({plain})$", theirs, re.MULTILINE)
    }


def test_thin_locks_have_their_owner_and_depth(cli, leaks):
    (answer,) = cli.complete(leaks.core, "dumpheap -thinlock -type System.Object")
    assert [(each["address"], each["os_id"], each["id"], each["reentries"]) for each in answer["locks"]] == [
        (f"0x{leaks.known['gate']}", leaks.pid, leaks.report["locker"], 2)
    ]


@pytest.mark.parametrize("kind", ["live", pytest.param("dump", marks=pytest.mark.slow)])
def test_every_front_end_follows_the_same_references(cli, front_end, leaks, kind):
    shared = leaks.known["shared"]
    commands = [f"{name} {shared}" for name in ("gcroot", "referrers", "objsize")]
    commands += ["retained", "gcroot -type Leaks.Item", "dumpheap -stat -dead", f"heapdiff {leaks.core}"]
    answers = front_end.complete(leaks.pid if kind == "live" else leaks.core, *commands)
    assert answers == cli.complete(leaks.core, *commands)
    assert (answers[-1]["types"], answers[-1]["holders"], answers[-1]["bytes"]) == ([], [], answers[3]["bytes"])


def compare_loader_heaps(cli, core):
    """dotnet-dump lists the global allocator alone. The collectible one must hold the tenant's type."""
    layout, tenants = cli.complete(core, "eeheap -loader", "dumpheap -stat -type Leaks.Tenant")
    shared, collectible = (
        {
            heap["name"]: [(int(block["start"], 16), int(block["end"], 16)) for block in heap["blocks"]]
            for heap in each["heaps"]
        }
        for each in layout["loaders"]
    )
    assert shared == {
        name: [(int(start, 16), int(start, 16) + int(size, 16)) for start, size in re.findall(r"(\w+)\((\w+):", line)]
        for name, line in re.findall(r"^(\w+Heap): +(.*)$", sos.analyze(core, ["eeheap -loader"])[0], re.MULTILINE)
        if not re.search("Code|IndirectionCell|CacheEntry", name)
    }
    (tenant,) = (int(each["mt"], 16) for each in tenants["types"] if each["name"] == "Leaks.Tenant")
    assert any(start <= tenant < end for blocks in collectible.values() for start, end in blocks)


def test_each_planted_leak_comes_first(cli, major, folder):
    plants = [
        ("event", "Leaks.Plants.Changed", "Leaks.Listener", 500),
        ("cache", "Leaks.Plants.Cache", "Leaks.Order", 1000),
        ("timer", "System.Threading.TimerQueue", "Leaks.Poller", 2000),
        ("handle", "strong", "Leaks.Native", 4000),
    ]
    with Leaks(major, folder) as process:
        for kind, root, leaked, count in plants:
            process.ask(kind)
            wait_until_asleep(process.pid)
            retained, paths_to = cli.complete(process.pid, "retained", f"gcroot -type {leaked}")
            first = retained["holders"][0]
            assert (root in first["root"]["name"], first["retained"] // BUFFER_SIZE // 100) == (True, count // 100)
            assert all(root in group["root"]["name"] for group in paths_to["groups"])
            assert sum(group["count"] for group in paths_to["groups"]) == count
        # The GC has kept what only a thread static or a dependent handle holds, and nothing that we call dead.
        survivors = {name for name, handle in process.report["handles"].items() if process.handle_target(handle)}
        assert set(process.known) - survivors == {"garbage", "lost-error", "lost-stream"}
        planted = process.dump("heap", "planted.core")
        (growth,) = cli.complete(planted, f"heapdiff {process.core} -limit 1000")
        counts = {each["name"]: each["count_change"] for each in growth["types"]}
        for (_, root, leaked, count), holder in zip(reversed(plants), growth["holders"], strict=False):
            assert (counts[leaked], root in holder["name"]) == (count, True)
        assert sum(each["bytes_change"] for each in growth["holders"]) == growth["bytes_change"]

        process.ask("release")
        process.ask("context")
        wait_until_asleep(process.pid)
        retained, loader, hoard, change = cli.complete(
            process.pid,
            "retained",
            "gcroot -type System.Reflection.LoaderAllocator",
            "dumpheap -min 50000000",
            f"heapdiff {planted} -limit 1000",
        )
        compare_loader_heaps(cli, process.dump("heap", "context.core"))
        assert "Leaks.Tenant" in [each["type"] for each in retained["holders"][:4]]
        assert held(loader["groups"][0])[1][-3:] == [".ProcessExit", "._target", "collectible type"]
        (found,) = cli.complete(process.pid, f"gcroot {hoard['objects'][0]['address']}")[0]["roots"]
        assert held(found)[1][-1] == "static Leaks.Tenant.Hoard"
        assert {each["name"]: each["count_change"] for each in change["types"]}["Leaks.Listener"] == -500


@pytest.mark.parametrize("damage", ["reference", "object"])
def test_damage_on_the_way_makes_no_object_surely_dead(cli, leaks, folder, damage):
    (answer,) = cli.complete(leaks.core, f"gcroot {leaks.known['deep']}")
    link = int(answer["roots"][0]["path"][1]["address"], 16)
    core = CoreEditor(leaks.core, folder / "damaged.core")
    core.set_pointer(link + (8 if damage == "reference" else 0), 0x4141414141414140)
    commands = [f"gcroot {leaks.known['deep']}", "retained", "dumpheap -stat -dead"]
    for answer in [*cli.answers(core.path, *commands), *cli.answers(leaks.core, f"heapdiff {core.path}")]:
        assert (answer["complete"], "could not be followed" in " ".join(answer["warnings"])) == (False, True)


def test_a_dead_object_may_refer_to_what_is_gone(cli, leaks, folder):
    core = CoreEditor(leaks.core, folder / "swept.core")
    core.set_pointer(int(leaks.known["garbage"], 16) + 8, 0x4141414141414140)
    assert cli.complete(core.path, "retained") == cli.complete(leaks.core, "retained")
    assert not cli.answers(core.path, f"objsize {leaks.known['garbage']}")[0]["complete"]


@pytest.mark.parametrize(
    ("command", "status", "reason"),
    [
        ("gcroot", 2, "give one of"),
        ("gcroot 1000", 1, "not in the GC heap"),
        ("gcroot -type No.Such", 1, "dumpheap -stat lists them"),
        ("retained {garbage}", 1, "no root reaches"),
        ("retained -depth 1000", 2, "at most"),
        ("dumpheap -live -dead", 2, "Give one of them"),
        ("dumpheap -heap 99", 1, "numbered from 0"),
        ("heapdiff /no/such.core", 1, "/no/such.core"),
    ],
)
def test_wrong_input_is_explained(cli, leaks, command, status, reason):
    transcript = cli.run(leaks.core, command.format(**leaks.known))
    assert (transcript.status, transcript.stdout, reason in transcript.stderr) == (status, "", True)
