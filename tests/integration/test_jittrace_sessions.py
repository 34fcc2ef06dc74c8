"""jittrace as a process comes and goes, and where it cannot work."""

import re
from xml.etree import ElementTree

import pytest
from harness import paths, traces
from harness.debuggee import Debuggee
from harness.traces import PAIRS, SLOW, Trace, WaitingTracee, assert_same_compilations, launch, read_records

MIDWAY = {"gdb": "break getpgrp", "lldb": "breakpoint set -n getpgrp -s libc.so.6"}


def runtime_code(pid):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
        for line in maps:
            if " r-xp " in line and line.endswith(("libcoreclr.so\n", "libc.so.6\n")):
                start, end = (int(address, 16) for address in line.split()[0].split("-"))
                memory.seek(start)
                yield start, memory.read(end - start)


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


def test_dump_is_refused_and_the_file_kept(gdb, zoo10, folder):
    (folder / "old").write_text("precious")
    for name in ["old", "new"]:
        (answer,) = gdb.answers(zoo10.targets["heap"], f"jittrace start -o {folder}/{name}")
        assert "a dump does not run" in answer["error"]["message"]
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("old", "precious")]


def test_trace_that_never_began_is_partial(gdb, folder):
    lines = [f"jittrace start -o {folder}/t", "run", "jittrace stop --json", "jittrace report --json"]
    for answer in (answers := gdb.bare(lines, "/bin/true").answers):
        assert "before any process had loaded" in answer["warnings"][0]
    assert [answer["complete"] for answer in answers] == [False, False]


@SLOW
def test_runtime_that_is_too_old_is_left_alone(debugger, folder):
    run = {"gdb": "run", "lldb": "process launch -i /dev/null"}[debugger.name]
    lines = [f"jittrace start -o {folder}/t", run, "jittrace status --json"]
    after = ["--args" if debugger.name == "gdb" else "--", paths.runtime_root("9.0.23") / "dotnet", paths.IDLE]
    (status,) = debugger.bare(lines, after=after).answers
    assert (status["state"], status["records"], status["complete"]) == ("ended", 0, False)
    assert "runs .NET 9" in status["warnings"][0]


@SLOW
def test_hooks_stay_out_of_a_child_that_gdb_keeps(gdb, folder):
    lines = ["set detach-on-fork off", "set schedule-multiple on", f"jittrace start -o {folder}/t", "run"]
    trace = Trace(folder / "t", launch(gdb, paths.NET10, folder, [*lines, "inferior 1", "continue"], "child"))
    assert "Cannot insert" not in trace.transcript.output
    assert_same_compilations(trace.records, trace.logged)


@SLOW
def test_trace_can_be_started_before_the_attach(debugger, folder):
    with WaitingTracee(paths.NET10, folder) as tracee:
        program = [] if debugger.name == "gdb" else [f"target create {tracee.root}/dotnet"]
        lines = [
            *program,
            f"jittrace start -o {folder}/t",
            f"attach {tracee.pid}",
            tracee.release(debugger, 2),
            "continue",
        ]
        debugger.bare(lines)
        tracee.finish()
        assert_same_compilations(
            read_records(folder / "t"), traces.compiled_bodies(folder, tracee.pid)[tracee.before :]
        )


def test_hook_that_is_not_found_leaves_the_process_alone(gdb, folder):
    with Debuggee(paths.NET10, folder, paths.IDLE) as idle:
        # Without its lock prefix the runtime counts just as well.
        start, code = next(each for each in runtime_code(idle.pid) if b"\xf0\x4c\x01\x35" in each[1])
        with open(f"/proc/{idle.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(start + re.search(rb"\xf0\x4c\x01\x35.{20,48}\xf0\x48\xff\x05", code, re.DOTALL).start())
            memory.write(b"\x90")
        transcript = gdb.launched(idle.pid, [f"jittrace start -o {folder}/t --json", "maint info breakpoints"])
        assert "was not found in" in transcript.answers[0]["error"]["message"]
        assert "coreclr_initialize" not in transcript.stdout
        assert not (folder / "t").exists()
        assert idle.ask("ping") == "pong"


@SLOW
def test_hit_that_is_repeated_counts_once(gdb, folder):
    hook = "re.findall(r'(0x[0-9a-f]+) +inf 1$', gdb.execute('maint info breakpoints', to_string=True), re.M)[-1]"
    lines = ["set breakpoint pending on", MIDWAY["gdb"], f"jittrace start -o {folder}/t", "run"]
    lines += [f"python import re; gdb.execute('break *' + {hook})", "continue", "jump *$pc", "delete", "continue"]
    trace = Trace(folder / "t", launch(gdb, paths.NET10, folder, lines))
    first, second = re.findall(r"hit Breakpoint \d+, (0x\w+) in \?\?", trace.transcript.stdout)
    assert first == second
    assert_same_compilations(trace.records, trace.logged)
