"""Stack roots against what the next GC kept alive, and waits against what the threads said they would wait for."""

import pytest
import test_hangs
import test_stack_roots
from harness.arm64_scenes import SPINNING_DUMPS
from harness.core_editor import CoreReader
from harness.roots import Verdict, guesses
from test_stack_roots import by_name, objects, spun

pytestmark = pytest.mark.arm64

test_roots_are_what_the_gc_keeps_alive = test_stack_roots.test_roots_are_what_the_gc_keeps_alive
test_roots_say_what_they_are = test_stack_roots.test_roots_say_what_they_are
test_deadlocks = test_hangs.test_deadlocks_have_their_threads_in_order_with_lines_and_objects
test_the_other_findings = test_hangs.test_the_other_findings_follow_by_their_seriousness
test_waits_without_an_owner = test_hangs.test_waits_without_an_owner_are_named_with_their_objects


def with_verdicts(scene):
    for moment in ("plain", "moved"):
        notes, reader = getattr(scene, moment), CoreReader(scene.dump(moment))
        addresses = {name: reader.pointer(handle) for name, handle in notes["witnesses"].items()}
        witnesses = {name: address for name, address in addresses.items() if address}
        setattr(scene, moment, Verdict(reader.path, witnesses, set(notes["alive"])))
    return scene


@pytest.fixture(params=["roots", "roots-optimized"])
def parked(request, arm64, version):
    return with_verdicts(arm64(version, request.param))


@pytest.fixture
def parked10(arm64, version):
    return with_verdicts(arm64(version, "roots-optimized"))


@pytest.fixture
def any_sick(arm64, version):
    scene = arm64(version, "hangs")
    scene.code = "precompiled"
    scene.names = {note["os_id"]: name for name, note in scene.notes.items()}
    scene.line = lambda name: scene.notes[name]["line"]
    scene.subject = lambda name: hex(scene.handle_target(scene.notes[name]["handle"]))
    return scene


def test_the_live_set_and_paths_to_roots_begin_at_the_stacks(front_end, parked10):
    verdict = parked10.moved
    local = verdict.witnesses["Locals: used after"]
    live, paths, scan = front_end.complete(verdict.core, "dumpheap -live -type Roots.", f"gcroot {local:x}", "dso -all")
    listed = {int(each["address"], 16) for each in live["objects"]}
    ours = {name for name, address in verdict.witnesses.items() if address in listed}
    assert len(ours) > 50
    assert ours <= verdict.alive
    assert "Roots.Scenes.Locals()" in str(paths)
    assert local in objects(row for row in by_name(scan)["Locals"]["objects"] if row["root"])


def test_threads_that_are_stopped_anywhere_lose_no_root(cli, arm64, version):
    scene = arm64(version, "spinning")
    answers = [cli.answers(scene.dump(f"running-{n}"), "dso -all -roots")[0] for n in range(SPINNING_DUMPS)]
    # Objects may be on the move during a GC.
    quiet = [each for each in answers if "GC is in progress" not in str(each["warnings"])]
    assert quiet
    for answer in quiet:
        assert [warning for warning in answer["warnings"] if "bytes of the heap were skipped" not in warning] == []
        assert [name for name in scene.spinners if len(spun(by_name(answer)[name])) < 2] == []


def test_threads_that_are_stopped_for_a_gc_have_exact_roots(cli, arm64, version):
    scene = arm64(version, "spinning")
    roots, stacks = map(by_name, cli.complete(scene.core, "dso -all -roots", "clrstack -all -f"))
    assert {name: len(spun(roots[name])) for name in scene.spinners} == dict.fromkeys(scene.spinners, 2)
    # Between two handlers a frame is guessed at.
    assert {name for name in scene.spinners if guesses(roots[name])} <= {"Exceptions"}
    frames = [frame for name in scene.spinners for frame in stacks[name]["frames"]]
    # The emulator takes signals only after branches, so a HijackFrame is rare.
    assert "RedirectedThreadFrame" in {frame["symbol"] for frame in frames if frame["kind"] == "transition"}


def test_the_debuggers_find_the_same_waits(cli, debugger, any_sick):
    ours, theirs = (each.complete(any_sick.core, "clrhang") for each in (cli, debugger))
    assert test_hangs.without_numbers(ours) == test_hangs.without_numbers(theirs)


def test_a_thread_in_a_system_call_holds_up_a_gc(cli, arm64, version):
    (finding,) = cli.complete(arm64(version, "hijacked").core, "clrhang")[0]["findings"]
    assert (finding["kind"], test_hangs.names(finding["threads"]), finding["proved"]) == (
        "gc-suspension",
        ["HoldUpTheCollector"],
        True,
    )
