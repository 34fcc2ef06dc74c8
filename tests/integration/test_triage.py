"""triage, against the commands that it is made of and what the debuggees did."""

import re
import signal

import pytest
from harness import paths
from harness.core_editor import CoreEditor
from harness.debuggee import Debuggee
from harness.scenes import crash, wait_until_asleep

SECTIONS = {
    "runtime": "eeversion",
    "crash": "clrcrash",
    "hang": "clrhang",
    "stacks": "pstacks",
    "memory": "clrmaps -summary",
    "holders": "retained -limit 5 -depth 1",
    "code_heaps": "codeheaps",
}


def body(answer):
    return {key: value for key, value in answer.items() if key not in ("command", "complete", "warnings")}


def test_each_section_is_its_commands_answer(cli_or_slow_debugger, scenes):
    report, quick, *parts = cli_or_slow_debugger.complete(scenes.heap, "triage", "triage -quick", *SECTIONS.values())
    assert {key: report[key] for key in SECTIONS} == dict(zip(SECTIONS, map(body, parts), strict=True))
    assert (report["pid"], report["crash"]["kind"]) == (scenes.pid, "none")
    assert report["next"][0] == f"retained {report['holders']['holders'][0]['address'][2:]}"
    assert quick == report | {"holders": None, "next": report["next"][1:]}


def test_a_healthy_process_has_no_verdict(cli, zoo10):
    (report,) = cli.complete(zoo10.pid, "triage")
    assert [report[key] for key in ("path", "kind", "signature", "bucket")] == [None] * 4
    text = cli.run(zoo10.pid, "triage").stdout
    assert re.findall(r"^== .* \((.*)\)$", text, re.MULTILINE) == list(SECTIONS.values())
    assert "No crash and no hang was found.\n" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "kind"),
    [("Ring=2", "deadlock"), ("Abandoned", "abandoned-lock"), ("Starved", "starvation"), ("Queue=12", "queue")],
)
def test_a_hang_has_one_signature_in_every_run(cli, folder, scene, kind):
    signatures = set()
    for version in paths.MAJORS:
        with Debuggee(version, folder, paths.HANGS) as process:
            process.ask(scene)
            wait_until_asleep(process.pid)
            (report,) = cli.complete(process.pid, "triage")
            assert (report["kind"], report["proved"]) == (kind, report["hang"]["findings"][0]["proved"])
            signatures.add(report["signature"])
            cli.complete(process.pid, *report["next"])
    (signature,) = signatures
    assert signature.startswith(f"{kind} in Hangs.")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["unhandled", "failfast"])
def test_the_next_commands_after_a_crash_can_be_typed_as_they_stand(front_end, major, folder, how):
    core, os_id, _ = crash(major, how, folder)
    (report,) = front_end.complete(core, "triage")
    assert (report["kind"], report["signature"]) == (report["crash"]["kind"], report["crash"]["signature"])
    assert front_end.complete(core, "clrstack")[0]["threads"][0]["os_id"] == os_id
    lines = re.findall(r"^  (?:Next|then): (.*)$", front_end.run(core, "triage").stdout, re.MULTILINE)
    lines = [f"{line} --json" for line in lines[-len(report["next"]) :]]
    answers = (front_end.run(core, *lines) if front_end.name == "cli" else front_end.launched(core, lines)).answers
    assert [answer["complete"] for answer in answers] == [True] * len(report["next"])
    assert [each["threads"][0]["os_id"] for each in answers if each["command"] == "clrstack"] == [os_id]


@pytest.mark.slow
def test_a_hang_that_a_watchdog_has_dumped_is_still_a_hang(cli, major, folder):
    core = folder / "ended.core"
    settings = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": str(core)}
    with Debuggee(major, folder, paths.HANGS, **settings) as process:
        process.ask("Ring=2")
        wait_until_asleep(process.pid)
        (before,) = cli.complete(process.pid, "triage -quick")
        process.process.send_signal(signal.SIGABRT)
        while "Dump successfully written" not in process.read_line():
            assert process.process.poll() is None
    (after,) = cli.complete(core, "triage -quick")
    assert (after["crash"]["kind"], after["kind"]) == ("abort", "deadlock")
    assert (after["signature"], after["next"]) == (before["signature"], before["next"])
    assert after["summary"].endswith("A signal then came from outside")


@pytest.mark.slow
def test_a_crash_whose_exception_is_lost_is_only_suspected(cli, folder):
    core, _, _ = crash(paths.NET10, "unhandled", folder)
    (whole,) = cli.complete(core, "triage -quick")
    damaged = CoreEditor(core, folder / "damaged.core")
    damaged.set_pointer(int(whole["crash"]["exceptions"][0]["address"], 16), 8)
    (report,) = cli.answers(damaged.path, "triage -quick")
    assert (whole["proved"], report["proved"], report["complete"]) == (True, False, False)
    assert "(suspected)" in report["summary"]


@pytest.mark.slow
def test_a_mini_dump_still_tells_the_crash(cli, major, folder):
    core, os_id, _ = crash(major, "unhandled", folder, DOTNET_DbgMiniDumpType="1")
    transcript = cli.run(core, "triage --json")
    (report,) = transcript.answers
    assert (transcript.status, report["complete"], "error" in report) == (3, False, False)
    assert "mini or triage dump" in report["warnings"][0]
    assert (report["kind"], report["crash"]["thread"]["os_id"]) == ("unhandled-exception", os_id)
    assert report["stacks"]["groups"]


def test_a_section_that_fails_leaves_the_others(cli, zoo10, folder):
    whole, info = cli.complete(zoo10.targets["full"], "triage", "clrinfo")
    core = CoreEditor(zoo10.targets["full"], folder / "edited.core")
    core.edit_descriptor(int(info["runtime"]["descriptor"], 16), b'"Thread":1', b'"Thread":7')
    transcript = cli.run(core.path, "triage --json")
    (report,) = transcript.answers
    assert (transcript.status, report["complete"], "error" in report) == (3, False, False)
    assert report["hang"] == {"error": cli.answers(core.path, "clrhang")[0]["error"]}
    assert (report["runtime"], report["code_heaps"]) == (whole["runtime"], whole["code_heaps"])
    assert report["summary"].endswith("in what could be read")
    assert "(clrhang)\nNot available.\n" in cli.run(core.path, "triage").stdout


def test_a_line_for_a_debugger_works_in_the_cli(cli, scenes10):
    assert cli.complete(scenes10.heap, "clr threads") == cli.complete(scenes10.heap, "threads")
