"""clrhang and syncblk, on scenes whose threads say beforehand what they will wait for."""

import functools
import json
import os
import re
import signal
import time

import pytest
from harness import front_ends, paths, sos
from harness.core_editor import CoreEditor
from harness.debuggee import TIMEOUT, Debuggee
from harness.scenes import wait_until_asleep
from harness.sharing import on_demand

SICK = ["Ring=2", "Ring=9", "Mixed", "SelfJoin", "Pulsed", "Queue=12", "Abandoned", "Starved", "Finalizer"]
WELL = ["Ownerless", "Harmless"]
CODE = {
    "precompiled": {},
    "optimized": {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0", "DOTNET_TailCallOpt": "0"},
    "unoptimized": {"DOTNET_ReadyToRun": "0"},
}
CYCLES = [
    ["ring2-0", "ring2-1"],
    [f"ring9-{i}" for i in range(9)],
    [f"mixed{i}" for i in range(6)],
    ["self-join"],
    ["pulsed", "pulser"],
]


class Hangs(Debuggee):
    def __init__(self, version, folder, scenes, **settings):
        super().__init__(version, folder, paths.HANGS, **settings)
        try:
            self.notes = [json.loads(self.ask(scene)) for scene in scenes][-1]
            self.names = {note["os_id"]: name for name, note in self.notes.items()}
            if "Restless" not in scenes:
                wait_until_asleep(self.pid)
        except BaseException:
            self.close()
            raise

    @functools.cached_property
    def sos_stacks(self):
        return sos.stacks(self.dump("full"))

    def line(self, name):
        """Optimised code can have an earlier line for a call, or none, and dotnet-dump tells which."""
        if self.code != "optimized":
            return self.notes[name]["line"]
        frames = self.sos_stacks[self.notes[name]["os_id"]]
        place = next(place for (_, _, method), place in frames if method.startswith("Hangs."))
        return place and place[1]

    def subject(self, name):
        return hex(self.handle_target(self.notes[name]["handle"]))


@pytest.fixture(scope="module")
def all_sick(tmp_path_factory):

    def make(folder, version, code):
        process = Hangs(version, folder, WELL + SICK, DOTNET_EnableDiagnostics="0", **CODE[code])
        process.core, process.code = process.dump("heap"), code
        return process

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(params=[pytest.param(code, marks=[pytest.mark.slow] if CODE[code] else []) for code in CODE])
def any_sick(request, all_sick, version):
    return all_sick(version, request.param)


@pytest.fixture
def sick(all_sick, major):
    return all_sick(major, "precompiled")


def names(threads):
    return [thread["name"] for thread in threads]


def of_kind(answer, kind):
    return [finding for finding in answer["findings"] if finding["kind"] == kind]


def from_least(cycle):
    start = cycle.index(min(cycle))
    return cycle[start:] + cycle[:start]


def test_deadlocks_have_their_threads_in_order_with_lines_and_objects(cli, any_sick):
    (answer,) = cli.complete(any_sick.core, "clrhang")
    cycles = [from_least([any_sick.names[os_id] for os_id in each["threads"]]) for each in answer["deadlocks"]]
    assert sorted(cycles) == sorted(CYCLES)
    waits = {}
    for finding in of_kind(answer, "deadlock"):
        assert finding["proved"]
        for thread, following in zip(finding["threads"], finding["threads"][1:] + finding["threads"][:1], strict=True):
            name, wait = thread["name"], thread["wait"]
            note = any_sick.notes[name]
            waits[name] = wait["kind"]
            assert (thread["os_id"], thread["id"], wait["timed"]) == (note["os_id"], note["id"], False)
            assert [owner["os_id"] for owner in wait["owners"]] == [following["os_id"]]
            if name == "mixed4":
                assert (wait["type"], "Settings.Use" in thread["method"]) == ("Hangs.Scenes+Settings", True)
            else:
                assert (wait["object"], thread["line"]) == (any_sick.subject(name), any_sick.line(name))
            if wait["kind"] != "join":
                assert (wait["object"], wait["type"]) in [(each["object"], each["type"]) for each in following["holds"]]
        assert names(finding["behind"]) == (["bystander"] if "mixed0" in names(finding["threads"]) else [])
    kinds = ["lock", "read-lock", "write-lock", "join", "class-constructor", "monitor"]
    assert [waits[f"mixed{i}"] for i in range(6)] == kinds


def test_the_other_findings_follow_by_their_seriousness(cli, any_sick):
    (answer,) = cli.complete(any_sick.core, "clrhang")
    assert [(each["kind"], each["proved"]) for each in answer["findings"][len(CYCLES) :]] == [
        *[("abandoned-lock", True)] * 3,
        ("starvation", False),
        ("blocked-finalizer", False),
        ("queue", False),
    ]
    abandoned = [thread for finding in of_kind(answer, "abandoned-lock") for thread in finding["threads"]]
    assert sorted(names(abandoned)) == ["abandoned-lock", "abandoned-monitor", "abandoned-table"]
    leaver = any_sick.notes["leaver"]
    for thread in abandoned:
        (owner,) = thread["wait"]["owners"]
        assert (owner["has_ended"], owner["id"] == leaver["id"] or owner["os_id"] == leaver["os_id"]) == (True, True)
    (starvation,) = of_kind(answer, "starvation")
    assert [(site["count"], site["method"], site["line"]) for site in starvation["sites"]] == [
        (4, "Hangs.Scenes.LoadOrders()", any_sick.line("worker1")),
        (2, "Hangs.Scenes.LoadPrices()", any_sick.line("worker6")),
    ]
    assert "6 items are queued" in starvation["summary"]
    (finalizer,) = of_kind(answer, "blocked-finalizer")
    assert [owner["os_id"] for owner in finalizer["threads"][0]["wait"]["owners"]] == [
        any_sick.notes["finalizer-owner"]["os_id"]
    ]
    assert int(finalizer["summary"].split()[0]) >= 49
    (queue,) = of_kind(answer, "queue")
    assert (names(queue["threads"]), len(queue["behind"])) == (["queue-owner"], 12)
    cli.complete(any_sick.core, *(command for finding in answer["findings"] for command in finding["next"]))


def test_waits_without_an_owner_are_named_with_their_objects(cli, any_sick):
    waits = {each["name"]: each for each in cli.complete(any_sick.core, "clrhang")[0]["waits"]}
    with_objects = {
        "monitor-wait": "monitor-wait",
        "semaphore-slim": "semaphore",
        "event-slim": "event",
        "event-timed": "event",
        "event": "handle",
        "countdown": "countdown",
        "task-wait": "task",
        "task-result": "task",
        "task-awaiter": "task",
        "collection": "collection",
    }
    objects = {name: any_sick.subject(name) for name in with_objects}
    # Optimised code drops its reference to these two, and inlines the countdown's wait.
    for name, field in (("event", "_waitHandle"), ("countdown", "_event")) if any_sick.code == "optimized" else ():
        objects[name] = cli.complete(any_sick.core, f"dumpobj {objects[name]}.{field}")[0]["address"]
        with_objects["countdown"] = "event"
    for name, kind in (with_objects | {"sleep": "sleep", "native": "native"}).items():
        wait = waits[name]["wait"]
        assert (name, wait["kind"], wait["owners"]) == (name, kind, [])
        assert (name, wait["object"]) == (name, objects.get(name))
        assert (name, waits[name]["line"]) == (name, any_sick.line(name))
        assert (name, wait["timed"]) == (name, name in ("event-timed", "sleep"))


def test_near_misses_are_not_reported(cli, major, folder):
    with Hangs(major, folder, WELL) as process:
        (answer,) = cli.complete(process.pid, "clrhang")
        assert (answer["findings"], answer["deadlocks"]) == ([], [])
        timed = {each["name"]: each["wait"]["timed"] for each in answer["waits"] if each["wait"]["owners"]}
        assert timed == {"timed0": True, "timed1": False, "timed-join": True, "timed-table": False, "ordered1": False}
        assert cli.run(process.pid, "clrhang").stdout.startswith("Nothing found.\n")
        process.ask("Busy")
        for answer in cli.complete(process.pid, *["clrhang"] * 20):
            assert answer["findings"] == []


@pytest.mark.slow
def test_an_inlined_join_of_one_of_two_threads_is_not_guessed(cli, folder):
    with Hangs(paths.NET10, folder, ["TwoJoins"], **CODE["optimized"]) as process:
        (answer,) = cli.answers(process.pid, "clrhang")
    assert (answer["findings"], answer["complete"], "several threads" in answer["warnings"][0]) == ([], False, True)


def test_cycles_through_a_waiting_writer_and_through_a_task(cli, major, folder):
    with Hangs(major, folder, ["WriterAhead", "TaskCycle"]) as process:
        deadlock, through_task = cli.complete(process.pid, "clrhang")[0]["findings"]
    assert (names(deadlock["threads"]), deadlock["proved"]) == (["ahead0", "ahead1", "ahead2"], True)
    assert deadlock["threads"][1]["holds"] == []
    assert (through_task["kind"], through_task["proved"]) == ("task-cycle", False)
    assert (names(through_task["threads"]), names(through_task["behind"])) == (["task-owner"], ["task-worker"])


@pytest.mark.slow
def test_waits_that_run_out_during_a_gc_are_no_deadlock(cli, major, folder):
    with Hangs(major, folder, ["Restless"]) as process:
        answers = [cli.answers(process.pid, "clrhang")[0] for _ in range(150)]
    assert [finding for answer in answers for finding in answer["findings"]] == []
    assert any(each["name"] == "joiner" and each["wait"]["kind"] == "native" for a in answers for each in a["waits"])


@pytest.mark.slow
def test_a_deadlock_in_hot_code(cli, major, folder):
    with Hangs(major, folder, ["Hot"]) as process:
        (deadlock,) = cli.complete(process.pid, "clrhang")[0]["findings"]
    assert (sorted(names(deadlock["threads"])), deadlock["proved"]) == (["hot0", "hot1"], True)


def test_a_suspension_that_cannot_finish_names_its_thread(cli, major, folder):
    with Hangs(major, folder, ["Suspension"]) as process:
        deadline = time.monotonic() + TIMEOUT
        while not (findings := cli.answers(process.pid, "clrhang")[0]["findings"]) or not findings[0]["proved"]:
            assert time.monotonic() < deadline
        (finding,) = findings
        assert (finding["kind"], names(finding["threads"]), names(finding["behind"])) == (
            "gc-suspension",
            ["cooperative"],
            ["collector"],
        )
        assert finding["threads"][0]["line"] == process.notes["cooperative"]["line"]
        (dumped,) = cli.complete(process.dump("heap"), "clrhang")[0]["findings"]
        assert (dumped["kind"], names(dumped["threads"])) == ("gc-suspension", ["cooperative"])


def without_numbers(value):
    """Each front end numbers the threads in its own way."""
    return json.loads(re.sub(r'"number": \d+', '"number": 0', json.dumps(value)))


@pytest.mark.parametrize("kind", ["live", pytest.param("dump", marks=pytest.mark.slow)])
def test_every_front_end_finds_the_same(cli, front_end, sick, kind):
    answers = front_end.complete(sick.pid if kind == "live" else sick.core, "clrhang", "syncblk")
    assert without_numbers(answers) == without_numbers(cli.complete(sick.core, "clrhang", "syncblk"))


def test_a_process_that_a_signal_has_stopped(cli, sick):
    os.kill(sick.pid, signal.SIGSTOP)
    try:
        (answer,) = cli.complete(sick.pid, "clrhang")
    finally:
        os.kill(sick.pid, signal.SIGCONT)
        wait_until_asleep(sick.pid)
    assert answer["deadlocks"] == cli.complete(sick.core, "clrhang")[0]["deadlocks"]


def test_graphviz_finds_the_cycles_in_the_graph(cli, sick, folder):
    cli.complete(sick.core, f"clrhang -dot {folder}/waits.dot")
    drawn = json.loads(front_ends.run(["dot", "-Tjson0", folder / "waits.dot"]).stdout)
    labels = {node["_gvid"]: node["label"] for node in drawn["objects"]}
    following = {labels[edge["tail"]]: labels[edge["head"]] for edge in drawn["edges"]}
    for cycle in CYCLES:
        nodes = [f'{sick.notes[name]["os_id"]:#x} "{name}"' for name in cycle]
        assert [following[following[node]] for node in nodes] == nodes[1:] + nodes[:1]
    refused = cli.run(sick.core, f"clrhang -dot {folder}/no/waits.dot")
    assert (refused.status, "Deadlock" in refused.stdout, "cannot write" in refused.stderr) == (1, True, True)


def test_syncblk_equals_dotnet_dump_and_adds_to_it(cli, sick):
    def rows(text):
        return [row.lower().split() for row in re.findall(r"^ *\d+ [0-9A-Fa-f]{16} .*$", text, re.MULTILINE)]

    text, (theirs,) = cli.run(sick.core, "syncblk").stdout, sos.analyze(sick.core, ["syncblk"])
    # On .NET 11 it counts no waiters.
    columns = [0, 1, 3, 4, 5, 6, 7, 8] + [2] * (sick.version == paths.NET10)
    assert (
        [[row[i] for i in columns] for row in rows(text)] == [[row[i] for i in columns] for row in rows(theirs)] != []
    )
    assert [sos.labelled(each.replace("Total ", "Total: "))["Total"] for each in (text, theirs)] == [
        str(cli.complete(sick.core, "syncblk -noheap")[0]["total"])
    ] * 2

    locks = {each["object"]: each for each in cli.complete(sick.core, "syncblk")[0]["locks"]}
    queue, thin, gate = (locks[sick.subject(name)] for name in ("queue0", "holder", "mixed0"))
    assert (queue["monitor_held"], queue["recursion"]) == (1 + 2 * 12, 2)
    assert {sick.names[os_id] for os_id in queue["waiters"]} == {f"queue{i}" for i in range(12)}
    assert (thin["kind"], thin["recursion"], sick.names[thin["owner"]["os_id"]]) == ("thin", 2, "holder")
    assert (gate["kind"], sick.names[gate["owner"]["os_id"]], gate["monitor_held"]) == ("lock", "mixed1", 5)
    assert {sick.names[os_id] for os_id in gate["waiters"]} == {"mixed0", "bystander"}
    held = [each for each in locks.values() if each["kind"] == "lock" and each["owner"] == thin["owner"]]
    assert [each["recursion"] for each in held] == [3]
    everything, one = cli.complete(sick.core, "syncblk -all", f"syncblk {queue['index']}")
    (pulsable,) = (each for each in everything["locks"] if each["object"] == sick.subject("monitor-wait"))
    assert ([sick.names[os_id] for os_id in pulsable["pulse_waiters"]], one["locks"]) == (["monitor-wait"], [queue])
    assert cli.run(sick.core, "syncblk 99999").status == 1


def test_a_lock_that_cannot_be_read_makes_the_answer_partial(cli, sick, folder):
    core = CoreEditor(sick.core, folder / "damaged.core")
    core.set_pointer(int(sick.subject("mixed0"), 16), 0)
    (answer,) = cli.answers(core.path, "clrhang")
    assert (answer["complete"], len(answer["deadlocks"])) == (False, len(CYCLES) - 1)
    assert f"{sick.notes['mixed0']['os_id']:#x} may be missed" in " ".join(answer["warnings"])


@pytest.mark.slow
def test_a_healthy_service_has_nothing_busy_or_idle(cli, major, folder):
    with Debuggee(major, folder, paths.SERVICE) as service:
        for answer in cli.answers(service.pid, *["clrhang"] * 100):
            assert answer["findings"] == []
        service.ask("finish")
        wait_until_asleep(service.pid)
        assert cli.complete(service.pid, "clrhang")[0]["findings"] == []
