"""The roots of stacks, against what a GC then keeps alive, and against dotnet-dump."""

import re
import shutil
import subprocess

import pytest
from harness import dump_kinds, paths, sos
from harness.core_editor import CoreEditor
from harness.debuggee import TIMEOUT, Debuggee
from harness.roots import Roots, frame_roots, guesses, sos_roots_in_heap
from harness.scenes import Scenes, wait_until_asleep
from harness.sharing import on_demand

KINDS_OF_CODE = {
    "tiered": {},
    "optimized": {"DOTNET_TieredCompilation": "0"},
    "all-jitted": {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"},
    "precompiled": {},
}
QUICK = [(paths.NET10, "optimized"), (paths.NET11, "tiered")]
CASES = [
    pytest.param(case, id="-".join(case), marks=() if case in QUICK else pytest.mark.slow)
    for case in ((version, code) for version in paths.RUNTIMES for code in KINDS_OF_CODE)
]
# Stubs hold structs there, whose fields are not decoded.
GUESSED = {"StructArguments", "GenericArguments", "ReflectedStruct"}
# Offsets of .NET 10, in a RealCodeHeader, a Thread and an ExInfo.
GC_INFO, EXCEPTION_TRACKER, PASS_NUMBER = 16, 352, 185
HIJACKED = 0x80  # in a thread's state


def precompile(version, folder):
    shutil.copy(paths.ROOTS.with_suffix(".runtimeconfig.json"), folder)
    compiler = paths.existing(paths.DEPS / "crossgen2" / version / "crossgen2")
    options = ["-O", "--hot-cold-splitting", "-r", paths.framework(version) / "*.dll", "-o", folder / "Roots.dll"]
    environment = paths.clean_environment(DOTNET_ROOT=str(paths.runtime_root(version)))
    subprocess.run([compiler, paths.ROOTS, *options], check=True, capture_output=True, timeout=TIMEOUT, env=environment)
    return folder / "Roots.dll"


@pytest.fixture(scope="module")
def all_parked(tmp_path_factory):
    """Gives a process's dumps: with the plain scenes, with the stubs' too, and after a GC has moved the objects."""

    def make(folder, version, code):
        app = precompile(version, folder) if code == "precompiled" else paths.ROOTS
        with Roots(version, folder, app, **KINDS_OF_CODE[code]) as process:
            process.code = code
            process.threads = process.tell("scenes")
            process.plain = process.judge("plain", "full")
            process.tell("stubs")
            process.moved = process.judge("moved")
        return process

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(params=CASES)
def parked(request, all_parked):
    return all_parked(*request.param)


@pytest.fixture
def parked10(all_parked):
    return all_parked(paths.NET10, "optimized")


def objects(rows):
    return {int(row["object"], 16) for row in rows}


def by_name(answer):
    return {thread["name"]: thread for thread in answer["threads"]}


@pytest.mark.parametrize("moment", ["plain", "moved"])
def test_roots_are_what_the_gc_keeps_alive(cli, parked, moment):
    verdict = getattr(parked, moment)
    stacks, handles = cli.complete(verdict.core, "dso -all -roots", "gchandles")
    threads = by_name(stacks)
    held = objects(each for each in handles["handles"] if each["is_root"])
    assert {thread["name"] for thread in stacks["threads"] if guesses(thread)} <= GUESSED
    wrong = []
    for name, address in verdict.witnesses.items():
        if (address in objects(threads[name.partition(":")[0]]["objects"]) | held) != (name in verdict.alive):
            wrong.append(name)
    assert wrong == []
    assert len(verdict.alive) > 80
    dead = set(verdict.witnesses) - verdict.alive
    assert ("Catch: thrower on the stack" if moment == "plain" else "PlainArguments: stack number") in dead


def test_roots_equal_dotnet_dump(cli, parked):
    theirs = sos_roots_in_heap(cli, parked.plain.core)
    (ours,) = cli.complete(parked.plain.core, "dso -all -roots")
    assert {thread["os_id"]: frame_roots(thread) for thread in ours["threads"] if thread["os_id"] in theirs} == theirs
    assert sum(map(len, theirs.values())) > 50


@pytest.mark.slow
def test_roots_of_the_many_shapes_of_stacks_equal_dotnet_dump(cli, major, folder):
    # Both dumps are of one stop, since the framework's own threads do not stay as they are.
    with Scenes(major, folder) as scenes:
        dump_kinds.stop(scenes.pid)
        full = scenes.full
        dump_kinds.stop(scenes.pid)
        heap = scenes.dump("heap", "stopped.core")
    theirs = sos_roots_in_heap(cli, full)
    for core in (full, heap):
        (ours,) = cli.complete(core, "dso -all -roots")
        assert {
            thread["os_id"]: frame_roots(thread) for thread in ours["threads"] if thread["os_id"] in theirs
        } == theirs
        assert [thread["name"] for thread in ours["threads"] if guesses(thread)] == []
    assert sum(map(len, theirs.values())) > 300


def test_roots_say_what_they_are(cli, parked10):
    verdict = parked10.moved
    rows = [row for thread in cli.complete(verdict.core, "dso -all -roots")[0]["threads"] for row in thread["objects"]]

    def traits(name):
        roots = [row["root"] for row in rows if int(row["object"], 16) == verdict.witnesses[name]]
        return {(each["method"] or each["holder"], each["interior"], each["pinned"]) for each in roots}

    assert traits("Locals: used after") == {("Roots.Scenes.Locals()", False, False)}
    assert traits("Interior: reference") == {("Roots.Scenes.ParkWith(Int64 ByRef)", True, False)}
    assert traits("Pinned: fixed") == {("Roots.Scenes.Pinned()", True, True)}
    assert traits("PlainArguments: stack") == {("PrestubMethodFrame", False, False)}
    assert traits("PlainArguments: this") == {("PrestubMethodFrame", False, False)}
    assert traits("CollectibleCode: allocator") == {("Unloadable.Run()", False, False)}


def test_the_scan_equals_dotnet_dump_and_marks_the_roots(cli, parked10):
    def rows(text):
        found = re.findall(r"^ *(\w{2,16}) +(\w{12,16}) (.*?)(?:  \[.*root of .*)?$", text, re.MULTILINE)
        return sorted((place.lstrip("0"), int(address, 16), name) for place, address, name in found)

    core = parked10.plain.core
    selections = [f"setthread -t {os_id}" for os_id in parked10.threads.values()]
    theirs = sos.analyze(core, [line for selection in selections for line in (selection, "dso")])[1::2]
    ours = cli.run(core, *(line for selection in selections for line in (selection, "dso"))).stdout
    assert [rows(text) for text in ours.split("SP/REG")[1:]] == [rows(text) for text in theirs]

    scan, roots = (by_name(answer) for answer in cli.complete(core, "dso -all", "dso -all -roots"))
    for name, thread in roots.items():
        marked = {(row["slot"], row["root"]["sp"]) for row in scan[name]["objects"] if row["root"] and row["slot"]}
        exact = {(row["slot"], row["root"]["sp"]) for row in thread["objects"] if row["value"] == row["object"]}
        assert marked <= exact
        assert {slot for slot, _ in marked} == {slot for slot, _ in exact} - {None}
    stale = [row for row in scan["Catch"]["objects"] if not row["root"]]
    assert parked10.plain.witnesses["Catch: thrower on the stack"] in objects(stale)

    slots = [row for row in scan["Catch"]["objects"] if row["slot"]]
    bounds = f"{slots[5]['slot']} {slots[2]['slot']}"
    _, part = cli.complete(core, f"setthread -t {parked10.threads['Catch']}", f"dso {bounds}")
    assert [row for row in part["threads"][0]["objects"] if row["slot"]] == slots[2:5]


def test_verify_leaves_out_an_object_with_a_wrong_reference(cli, parked10, folder):
    def lists(core, flags):
        return victim in objects(by_name(cli.complete(core, f"dso -all {flags}")[0])["PlainArguments"]["objects"])

    victim = parked10.moved.witnesses["PlainArguments: stack"]
    core = CoreEditor(parked10.moved.core, folder / "wrong.core")
    core.set_pointer(victim + 8, 0x4141414141414140)
    assert (lists(parked10.moved.core, "-verify"), lists(core.path, ""), lists(core.path, "-verify")) == (
        True,
        True,
        False,
    )


def test_damage_is_told_and_loses_no_root(cli, parked10, folder):
    verdict = parked10.moved
    stacks, roots, listed = map(by_name, cli.complete(verdict.core, "clrstack -all", "dso -all -roots", "clrthreads"))
    core = CoreEditor(verdict.core, folder / "damaged.core")

    def frame(name):
        return next(each for each in reversed(stacks[name]["frames"]) if f".{name}(" in each["method"])

    core.set_pointer(int(frame("Registers")["sp"], 16) - 8, 0x4141414141414141)
    start = int(cli.look_up(verdict.core, [int(frame("Locals")["ip"], 16)])[0]["start"], 16)
    core.write(core.pointer(core.pointer(start - 8) + GC_INFO) + 2, b"\xf8" + b"\xff" * 12)
    record = next(row["root"]["sp"] for row in roots["Finally"]["objects"] if row["root"]["holder"] == "GCFrame")
    core.set_pointer(int(record, 16), int(record, 16))
    exception = core.pointer(int(listed["Catch"]["address"], 16) + EXCEPTION_TRACKER)
    core.write(exception + PASS_NUMBER, b"\x41")

    transcript = cli.run(core.path, "dso -all -roots --json")
    (answer,) = transcript.answers
    damaged = {"Registers", "Locals", "Finally", "Catch"}
    assert transcript.status == 3
    assert {int(re.search(r"thread (\w+)", warning)[1], 16) for warning in answer["warnings"]} == {
        parked10.threads[name] for name in damaged
    }
    for name, thread in by_name(answer).items():
        if name in damaged:
            assert guesses(thread), name
            assert objects(thread["objects"]) >= objects(roots[name]["objects"]), name
        else:
            assert thread == roots[name]


def spun(thread):
    return objects(row for row in thread["objects"] if row["type"] == "Roots.Spun")


@pytest.mark.slow
def test_threads_that_are_stopped_anywhere_lose_no_root(cli, major, folder):
    with Roots(major, folder) as process:
        spinners = process.tell("spin")
        samples = 0
        while samples < 300:
            (answer,) = cli.answers(process.pid, "dso -all -roots")
            if any("GC is in progress" in warning for warning in answer["warnings"]):
                continue
            samples += 1
            threads = by_name(answer)
            assert not [warning for warning in answer["warnings"] if "is no object" in warning]
            assert [name for name in spinners if len(spun(threads[name])) < 2] == []
            # The GC's signal takes even this one into the runtime's native code for a moment.
            assert {each["root"]["holder"] for each in guesses(threads["Loop"])} <= {"native code"}


@pytest.mark.parametrize("major", [paths.NET10, pytest.param(paths.NET11, marks=pytest.mark.slow)])
def test_threads_that_are_stopped_for_a_gc_have_exact_roots(cli, major, folder):
    with Roots(major, folder) as process:
        spinners = process.tell("spin")
        process.send("hold")
        wait_until_asleep(process.pid)
        roots, stacks = map(by_name, cli.complete(process.pid, "dso -all -roots", "clrstack -all -f"))
    assert {name: len(spun(roots[name])) for name in spinners} == dict.fromkeys(spinners, 2)
    # Between two handlers a frame is guessed at.
    assert {name for name in spinners if guesses(roots[name])} <= {"Exceptions"}
    transitions = {
        frame["symbol"] for name in spinners for frame in stacks[name]["frames"] if frame["kind"] == "transition"
    }
    assert transitions >= {"RedirectedThreadFrame", "HijackFrame"}


@pytest.mark.slow
def test_roots_of_a_service_under_load_equal_dotnet_dump(cli, major, folder):
    compared = 0
    with Debuggee(major, folder, paths.SERVICE, DOTNET_PerfMapEnabled="0") as service:
        while compared < 3000:
            served = int(service.ask("count"))
            while int(service.ask("count")) < served + 300:
                cli.answers(service.pid, "dso -all -roots")
            core = service.dump("full")
            ours, stacks, listed = cli.answers(core, "dso -all -roots", "clrstack -all -f", "clrthreads")
            hijacked = {thread["os_id"] for thread in listed["threads"] if thread["state"] & HIJACKED}
            if any("GC is in progress" in warning for warning in ours["warnings"]):
                continue
            # A thread may have been stopped halfway through making an object.
            assert [warning for warning in ours["warnings"] if "bytes of the heap were skipped" not in warning] == []
            theirs = sos_roots_in_heap(cli, core)
            for thread, stack in zip(ours["threads"], stacks["threads"], strict=False):
                if thread["os_id"] not in theirs:
                    continue
                expected, found = theirs[thread["os_id"]], frame_roots(thread)
                kinds = [frame["kind"] for frame in stack["frames"] if frame["kind"] != "native"]
                if kinds[:1] == ["transition"] and not guesses(thread):
                    if thread["os_id"] in hijacked:
                        # dotnet-dump ends its walk at the return address that the runtime has replaced.
                        last = max((root[0] for root in expected), default=0)
                        found = {root for root in found if root[0] <= last}
                    assert found == expected
                    compared += len(found)
                else:
                    # dotnet-dump loses frames of a running thread, or reads them at places that are not safe.
                    newest = min((root[0] for root in expected | found), default=0)
                    assert {root[2] for root in expected if root[0] > newest} <= {
                        int(row["value"], 16) for row in thread["objects"]
                    }
