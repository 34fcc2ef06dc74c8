"""The files of jittrace: their forms, reading them back, and failures to write them."""

import json
import os
from xml.etree import ElementTree

import pytest
from harness import paths, traces
from harness.traces import (
    EXIT_STATUS,
    SLOW,
    launch,
)


def test_stored_trace_gives_the_same_report(stored, cli, folder):
    copy = folder / "saved on windows.jsonl"
    copy.write_bytes(b"\xef\xbb\xbf" + stored.path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    for path in [stored.path, copy]:
        assert cli("jittrace", "report", path, "-limit", "100000", "--json").answers == stored.transcript.answers[2:]


def test_report_options(stored, cli):
    (report,) = cli("jittrace", "report", stored.path, "-foreground", "-sort", "count", "-limit", "2", "--json").answers
    assert report["count"] == len(
        [body for body in stored.logged if body.tier in ("tier0", "osr", "optimized", "minopts")]
    )
    assert [row["name"] for row in report["tiers"]] == ["tier0", "optimized"]
    text = cli("jittrace", "report", stored.path).stdout
    assert f"Compilations:         {len(stored.logged)}\n" in text
    assert "Tracee.Program.Main(System.String[]) [Program.cs @ " in text


def test_cut_trace_is_partial(stored, cli, folder):
    (folder / "cut").write_bytes(stored.path.read_bytes()[:-20])
    run = cli("jittrace", "report", folder / "cut", "--json")
    assert (run.status, run.answers[0]["count"]) == (3, len(stored.logged) - 1)
    assert f"line {len(stored.logged)}" in run.answers[0]["warnings"][0]


@pytest.mark.parametrize(
    ("kept", "reason"), [(slice(0), "is empty"), (slice(1, None), "gaps"), (slice(0, None, 2), "gaps")]
)
def test_trace_with_records_missing_is_partial(stored, cli, folder, kept, reason):
    (folder / "some").write_text("".join(f"{json.dumps(record)}\n" for record in stored.records[kept]))
    run = cli("jittrace", "report", folder / "some")
    assert run.status == 3
    assert reason in run.stderr


@pytest.mark.parametrize(
    ("line", "reason"),
    [("<item/>", "line 2: "), ("{}", "line 2: "), ("[1]", "line 2: "), ('{"format":2}', "format 2")],
)
def test_malformed_trace_is_refused(stored, cli, folder, line, reason):
    first = stored.path.read_text().split("\n")[0]
    (folder / "bad").write_text(f"{first}\n{line}\n{first}\n")
    run = cli("jittrace", "report", folder / "bad")
    assert (run.status, run.stdout) == (1, "")
    assert reason in run.stderr


def test_xml_is_whole_after_a_kill(gdb, folder):
    launch(gdb, paths.NET10, folder, [f"jittrace start -o {folder}/t.xml", "run"], "crash")
    items = ElementTree.parse(folder / "t.xml").getroot().findall("item")
    crash = next(item for item in items if item.findtext("function/name") == "Crash")
    assert [frame.text for frame in crash.findall("stacktrace/frame")] == ["Tracee.Program.Main(System.String[])"]
    assert len(items) == len(traces.logged_in(folder))


@SLOW
def test_xml_and_filters(debugger, folder):
    lines = [
        f"jittrace start -filter Tracee.Outer -filter DynamicClass.Dynamic -o {folder}/t.XML",
        "run",
        "jittrace status --json",
    ]
    (status,) = launch(debugger, paths.NET11, folder, lines).answers
    take, *dynamic = ElementTree.parse(folder / "t.XML").getroot().findall("item")
    assert [item.findtext("function/name") for item in dynamic] == [f'Dynamic{n}<a href="x">&;é\\x0a' for n in range(8)]
    assert [each.text for each in take.findall("function/type/enclosing")] == ["Outer`1", "Middle"]
    assert [each.text for each in take.findall("function/genericArguments/type//name")] == [
        "KeyValuePair`2",
        "Byte",
        "Box`1",
        "Box`1",
        "Char",
        "__Canon",
    ]
    assert take.find("stacktrace/frame").text == "Tracee.Scenes.Generics()"
    assert (status["records"], status["filtered"]) == (9, len(traces.logged_in(folder)) - 9)


@SLOW
def test_folded_stacks(gdb, folder):
    (report,) = launch(
        gdb, paths.NET10, folder, [f"jittrace start -o {folder}/t.folded", "run", "jittrace report --json"]
    ).answers
    stacks = [line.rsplit(" ", 1) for line in (folder / "t.folded").read_text().split("\n")[:-1]]
    assert len(stacks) == report["count"]
    assert abs(sum(int(weight) for _, weight in stacks) - report["duration_ns"] / 1000) < len(stacks)
    names = [stack for stack, _ in stacks]
    assert "Tracee.Program.Main(System.String[]);Tracee.Scenes.Callers();Tracee.Scenes.Direct()" in names
    assert "[background];Tracee.Scenes.Hot(Int32)" in names
    assert any(name.endswith(';DynamicClass.Dynamic0<a href="x">&:é\\x0a()') for name in names)


def test_unwritable_file_fails_first(debugger, folder):
    lines = [
        f"jittrace start -o {path} --json" for path in [folder / "absent/t", folder, "/dev/full.xml/x", folder / "pipe"]
    ]
    os.mkfifo(folder / "pipe")
    answers = launch(debugger, paths.NET10, folder, [*lines, "jittrace status --json"]).answers
    assert [answer["error"]["message"].split(":")[0][:12] for answer in answers] == ["cannot write"] * 4 + [
        "there is no "
    ]


@SLOW
def test_full_disk_keeps_the_report_and_says_so(debugger, folder):
    lines = ["jittrace start -o /dev/full", "run", "jittrace stop --json", "jittrace report --json"]
    transcript = launch(debugger, paths.NET10, folder, lines)
    status, report = transcript.answers
    assert not status["complete"]
    assert "No space left" in status["warnings"][0]
    assert report["count"] == status["records"] > 100
    assert EXIT_STATUS[debugger.name] in transcript.output


@SLOW
def test_filtered_trace_says_so(gdb, cli, folder):
    launch(gdb, paths.NET10, folder, [f"jittrace start -filter Tracee.Scenes.Timed -o {folder}/t", "run"])
    before = [body.name for body in traces.logged_in(folder)].index("Timed")
    (report,) = cli("jittrace", "report", folder / "t", "--json").answers
    assert (report["count"], report["filtered"], report["complete"]) == (1, before, True)


@SLOW
def test_stalled_pipe_does_not_hold_the_process(gdb, folder):
    os.mkfifo(folder / "pipe")
    reader = os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    transcript = launch(gdb, paths.NET10, folder, [f"jittrace start -o {folder}/pipe", "run", "jittrace status --json"])
    os.close(reader)
    assert "nobody reads from it" in transcript.answers[0]["warnings"][0]
    assert EXIT_STATUS["gdb"] in transcript.output


FORMAT_1 = (
    '{"format":1,"order":3,"time":1798211124.153491,"os_id":7,"duration_ns":2500,"elapsed_ns":9000,"background":false,'
    '"il_size":8,"native_size":40,"start":"0x1000","filtered":2,"tier":"tier0","method":"Shop.Cart.Add()",'
    '"function":{"name":"Add","type":{"name":"Cart","namespace":"Shop","module":"Shop.dll","enclosing":[],'
    '"generic_arguments":[]},"generic_arguments":[]},"stack":[{"method":"Shop.Main()","module":"Shop.dll",'
    '"file":"Main.cs","line":4}],"stack_is_cut":false,"problem":null}\n'
)


def test_format_1_stays_readable(cli, folder):
    (folder / "t").write_text(FORMAT_1)
    (report,) = cli("jittrace", "report", folder / "t", "--json").answers
    measures = {"count": 1, "duration_ns": 2500, "bytes": 40}
    assert (report["complete"], report["filtered"], report["modules"]) == (True, 2, [measures | {"name": "Shop.dll"}])
    assert report["call_sites"] == [
        measures | {"name": "Shop.Main()", "module": "Shop.dll", "file": "Main.cs", "line": 4}
    ]
