"""jittrace, against the runtime's jitdump and what the Tracee sees of itself."""

import json
import os
import re
import shutil
import time
from collections import Counter
from xml.etree import ElementTree

import pytest
from harness import paths, traces
from harness.debuggee import Debuggee
from harness.traces import Trace, launch, read_records

SLOW = pytest.mark.slow
QUICK = [("gdb", paths.NET10), ("lldb", paths.NET11)]
PAIRS = [
    pytest.param((name, version), id=f"{name}-{version}", marks=() if (name, version) in QUICK else SLOW)
    for name in ["gdb", "lldb"]
    for version in paths.RUNTIMES
]
MIDWAY = {"gdb": "break getpgrp", "lldb": "breakpoint set -n getpgrp -s libc.so.6"}
EXIT_STATUS = {"gdb": "exited with code 07", "lldb": "exited with status = 7"}


@pytest.fixture(scope="module")
def launched(request, tmp_path_factory):
    """Gives the trace of a whole run."""
    made = {}

    def get(name, version):
        if (name, version) not in made:
            path = tmp_path_factory.mktemp("trace") / "trace.jsonl"
            lines = [f"jittrace start -o {path} --json", "run", "jittrace status --json"]
            lines.append("jittrace report -limit 100000 --json")
            began = time.time()
            made[name, version] = Trace(path, launch(request.getfixturevalue(name), version, path.parent, lines))
            made[name, version].span = began, time.time()
            assert EXIT_STATUS[name] in made[name, version].transcript.output
        return made[name, version]

    yield get
    for trace in made.values():
        shutil.rmtree(trace.path.parent)


@pytest.fixture(params=PAIRS)
def trace(request, launched):
    return launched(*request.param)


@pytest.fixture
def stored(launched):
    return launched(*QUICK[0])


def assert_same_compilations(records, logged):
    traced = Counter(
        (int(each["start"], 16), each["native_size"], each["tier"], each["function"]["name"]) for each in records
    )
    assert traced == Counter((body.start, body.size, body.tier, body.name) for body in logged)


def test_compilations_equal_the_runtimes_log(trace):
    assert_same_compilations(trace.records, trace.logged)
    assert [record["order"] for record in trace.records] == list(range(1, len(trace.logged) + 1))
    assert {record["tier"] for record in trace.records} >= {
        "tier0",
        "tier0-instrumented",
        "tier1",
        "osr",
        "optimized",
        "minopts",
    }
    assert len({record["os_id"] for record in trace.all("Climb")}) == 8
    assert [record["problem"] for record in trace.records if record["problem"]] == []
    assert "warning" not in trace.transcript.stderr


def test_status_follows_the_process(trace):
    before, after, _ = trace.transcript.answers
    assert (before["state"], before["records"], before["format"], before["file"]) == (
        "waiting",
        0,
        "jsonl",
        str(trace.path),
    )
    assert (after["state"], after["records"], after["missed"], after["complete"]) == (
        "ended",
        len(trace.logged),
        0,
        True,
    )


def test_time_and_il_size_are_the_runtimes_own(trace):
    timed = trace.only("Timed")
    assert (timed["elapsed_ns"], timed["il_size"]) == (
        trace.report["timed"]["nanoseconds"],
        trace.report["timed"]["il_size"],
    )
    assert timed["os_id"] == trace.report["pid"]
    assert all(0 < record["duration_ns"] <= record["elapsed_ns"] for record in trace.records)
    times = [trace.span[0], *(record["time"] for record in trace.records), trace.span[1]]
    assert times == sorted(times)


def test_only_promotions_are_background(trace):
    assert [record["background"] for record in trace.all("Hot")] == [False, True, True]
    for record in trace.records:
        assert record["background"] == (record["tier"] in ("tier0-instrumented", "tier1-instrumented", "tier1"))
    osr = next(record for record in trace.all("LongLoop") if record["tier"] == "osr")
    assert osr["stack"][0]["method"] == "Tracee.Scenes.LongLoop()"


@pytest.mark.parametrize("label", ["Direct", "Initializer", "FromFramework", "FromNative", "InHandler"])
def test_stack_is_the_one_that_the_method_then_sees(trace, label):
    name = ".cctor" if label == "Initializer" else label
    (record,) = [
        each for each in trace.all(name) if each["method"].startswith("Tracee.Scenes") and "<>c" not in each["method"]
    ]
    seen = trace.report["stacks"][label]
    frames = iter(record["stack"])
    # StackTrace hides stubs, handlers' own frames and some of the runtime's.
    for method, line in seen:
        named = (frame for frame in frames if re.search(rf"\.{re.escape(method)}[(\[]", frame["method"]))
        assert any(frame["line"] == (line or None) for frame in named), (method, line, record["stack"])
    own = [frame for frame in record["stack"] if frame["module"] == "Tracee.dll" and frame["line"]]
    assert len(own) >= len([line for _, line in seen if line]) > 0
    assert all(frame["file"].endswith(("Scenes.cs", "Program.cs")) for frame in own)
    assert not record["stack_is_cut"]


def test_deep_stack_is_cut_and_says_so(trace):
    record = trace.only("AtTheBottom")
    assert record["stack_is_cut"]
    assert [frame["method"] for frame in record["stack"]] == ["Tracee.Scenes.Recurse(Int32)"] * 1024


def shape(type_):
    arguments = ",".join(shape(each) for each in type_["generic_arguments"])
    return type_["name"] + (f"<{arguments}>" if arguments else "")


def test_generic_arguments_are_trees(trace):
    function = trace.only("Take")["function"]
    owner = function["type"]
    assert (owner["module"], owner["namespace"], owner["enclosing"]) == ("Tracee.dll", "Tracee", ["Outer`1", "Middle"])
    assert shape(owner) == "Inner`1<Int32,Box`1<Int64>>"
    assert [shape(each) for each in function["generic_arguments"]] == [
        "KeyValuePair`2<Byte,Box`1<Box`1<Char>>>",
        "__Canon",
    ]
    assert function["generic_arguments"][0]["module"] == "System.Private.CoreLib.dll"
    assert shape(trace.only("Nested")["function"]["generic_arguments"][0]) == "Box`1<" * 150 + "Int32" + ">" * 150


@pytest.mark.parametrize(
    ("seed", "caller"), [("Single", "DynamicClass.Dynamic{}<a"), ("Double", "Plugins.Type{0}.Run{0}(")]
)
def test_code_at_a_reused_address_has_its_new_name(trace, seed, caller):
    called = [each for each in trace.all("CalledBy") if seed in shape(each["function"]["generic_arguments"][0])]
    assert len(called) == 8
    for number, record in enumerate(called):
        assert record["stack"][0]["method"].startswith(caller.format(number))
        assert record["stack"][-1]["method"].startswith(("Tracee.Program.Main", "System.Environment.CallEntryPoint"))
    callers = [each["start"] for each in trace.records if each["method"].startswith("DynamicClass.Dynamic")]
    assert len(set(callers)) < len(callers) == 8


def totals(rows):
    return {row["name"]: (row["count"], row["bytes"]) for row in rows}


def test_report_adds_up_the_runtimes_log(trace):
    report = trace.transcript.answers[2]
    assert (report["count"], report["bytes"]) == (len(trace.logged), sum(body.size for body in trace.logged))
    assert report["duration_ns"] == sum(record["duration_ns"] for record in trace.records)
    by_tier = {
        tier: [body.size for body in trace.logged if body.tier == tier] for tier in {body.tier for body in trace.logged}
    }
    assert totals(report["tiers"]) == {tier: (len(sizes), sum(sizes)) for tier, sizes in by_tier.items()}
    own = [body.size for body in trace.logged if "[Tracee] Tracee." in body.description]
    assert totals(report["namespaces"])["Tracee"] == (len(own), sum(own))
    for table in ["modules", "namespaces", "call_sites"]:
        assert sum(row["count"] for row in report[table]) == len(trace.logged)
        assert [row["duration_ns"] for row in report[table]] == sorted(
            (row["duration_ns"] for row in report[table]), reverse=True
        )
    # Recursion counts once.
    assert [row["count"] for row in report["source_lines"] if "Recurse" in row["name"]] == [1]
    assert sum(row["count"] for row in report["call_sites"] if "Scenes.Climb" in row["name"]) == 8 * 12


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
    ("line", "reason"),
    [("<item/>", "line 2: "), ("{}", "line 2: "), ("[1]", "line 2: "), ('{"format":2}', "format 2")],
)
def test_malformed_trace_is_refused(stored, cli, folder, line, reason):
    first = stored.path.read_text().split("\n")[0]
    (folder / "bad").write_text(f"{first}\n{line}\n{first}\n")
    run = cli("jittrace", "report", folder / "bad")
    assert (run.status, run.stdout) == (1, "")
    assert reason in run.stderr


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        ("start", 1, "clrlens gdb"),
        ("begin", 2, "start, stop, status or report"),
        ("report", 1, "there is no trace"),
        ("report /nonexistent", 1, "No such file"),
        ("report / -sort size", 2, "time, count or bytes"),
        ("report /", 1, "Is a directory"),
        ("report -o x", 2, "no option -o"),
        ("start x.jsonl", 2, "start -o"),
    ],
)
def test_wrong_use(cli, words, status, reason):
    run = cli("jittrace", *words.split())
    assert run.status == status
    assert reason in run.stderr


class WaitingTracee(Debuggee):
    def __init__(self, version, folder):
        super().__init__(version, folder, traces.TRACEE)
        self.before = len(traces.compiled_bodies(folder, self.pid))

    def command(self, app):
        return [*super().command(app), "wait"]

    def release(self, debugger, times):
        """A line for the debugger that lets it past that many of its waits."""
        shell = {"gdb": "shell", "lldb": "platform shell"}[debugger.name]
        return f"{shell} dd if=/dev/zero of=/proc/{self.pid}/fd/0 bs=1 count={times}"

    def finish(self):
        """Return its report, having seen it end as it does alone."""
        report = json.loads(self.read_line())
        assert self.process.wait(60) == 7
        return report


@pytest.mark.parametrize(
    "pair",
    [
        pytest.param(("gdb", paths.NET11), id="quick"),
        *(pytest.param(each.values[0], id=each.id, marks=SLOW) for each in PAIRS),
    ],
)
def test_trace_after_attach_equals_the_runtimes_log(request, pair, folder, stored):
    debugger = request.getfixturevalue(pair[0])
    with WaitingTracee(pair[1], folder) as tracee:
        lines = [
            f"jittrace start -o {folder}/t.jsonl --json",
            tracee.release(debugger, 2),
            "continue",
        ]
        transcript = debugger.launched(tracee.pid, lines)
        assert transcript.answers[0]["state"] == "running"
        assert tracee.finish()["sum"] == stored.report["sum"]
        assert_same_compilations(
            read_records(folder / "t.jsonl"), traces.compiled_bodies(folder, tracee.pid)[tracee.before :]
        )


def runtime_code(pid):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
        for line in maps:
            if " r-xp " in line and line.endswith(("libcoreclr.so\n", "libc.so.6\n")):
                start, end = (int(address, 16) for address in line.split()[0].split("-"))
                memory.seek(start)
                yield memory.read(end - start)


@SLOW
@pytest.mark.parametrize("ending", [["detach"], [], ["jittrace stop", "detach"]])
def test_leaving_removes_every_breakpoint(debugger, folder, stored, ending):
    with WaitingTracee(paths.NET10, folder) as tracee:
        before = list(runtime_code(tracee.pid))
        debugger.launched(
            tracee.pid,
            [
                f"jittrace start -o {folder}/t.xml",
                MIDWAY[debugger.name],
                tracee.release(debugger, 1),
                "continue",
                *ending,
            ],
        )
        assert list(runtime_code(tracee.pid)) == before
        assert len(before) == 2
        tracee.send("")
        assert tracee.finish()["sum"] == stored.report["sum"]
    assert "Timed" in [name.text for name in ElementTree.parse(folder / "t.xml").findall("item/function/name")]


@SLOW
def test_stop_ends_the_trace_and_delete_does_not(debugger, folder):
    delete = {"gdb": "delete", "lldb": "breakpoint delete"}[debugger.name]
    pending = ["set breakpoint pending on"] if debugger.name == "gdb" else []
    lines = [
        f"jittrace start -o {folder}/a",
        delete,
        *pending,
        MIDWAY[debugger.name],
        "run",
        delete,
        f"jittrace start -o {folder}/b",
        "jittrace stop",
    ]
    transcript = launch(debugger, paths.NET10, folder, [*lines, f"jittrace start -o {folder}/b", "continue"])
    assert "End it with 'jittrace stop'" in transcript.output
    first, second = read_records(folder / "a"), Trace(folder / "b", transcript)
    assert first
    assert second.all("FromNative")
    assert_same_compilations(first + second.records, second.logged)


def test_xml_is_whole_after_a_kill(gdb, folder):
    launch(gdb, paths.NET10, folder, [f"jittrace start -o {folder}/t.xml", "run"], "crash")
    items = ElementTree.parse(folder / "t.xml").getroot().findall("item")
    crash = next(item for item in items if item.findtext("function/name") == "Crash")
    assert [frame.text for frame in crash.findall("stacktrace/frame")] == ["Tracee.Program.Main(System.String[])"]
    (log,) = folder.glob("jit-*.dump")
    assert len(items) == len(traces.compiled_bodies(folder, int(log.stem[4:])))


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
    (log,) = folder.glob("jit-*.dump")
    assert (status["records"], status["filtered"]) == (9, len(traces.compiled_bodies(folder, int(log.stem[4:]))) - 9)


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


@SLOW
@pytest.mark.parametrize(
    "setting", ["TieredCompilation=0", "TC_QuickJit=0", "ReadyToRun=0", "TieredPGO=0", "gcServer=1"]
)
def test_other_settings(gdb, folder, major, setting):
    name, value = setting.split("=")
    lines = [f"jittrace start -o {folder}/t", "run"]
    trace = Trace(folder / "t", launch(gdb, major, folder, lines, **{f"DOTNET_{name}": value}))
    assert_same_compilations(trace.records, trace.logged)
    assert [record["problem"] for record in trace.records if record["problem"]] == []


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


def test_dump_is_refused_and_the_file_kept(gdb, zoo10, folder):
    (folder / "old").write_text("precious")
    for name in ["old", "new"]:
        (answer,) = gdb.answers(zoo10.targets["heap"], f"jittrace start -o {folder}/{name}")
        assert "a dump does not run" in answer["error"]["message"]
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("old", "precious")]
