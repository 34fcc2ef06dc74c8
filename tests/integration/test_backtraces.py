"""The debuggers' own commands on managed code."""

import json
import re
from pathlib import Path

import pytest
from harness import backtraces, paths
from harness.debuggee import debuggee_environment
from harness.scenes import lines_below_park, source_line

# Nothing is counted or compiled again, so that no step leads into the JIT.
SETTLED = {"DOTNET_TC_CallCounting": "0", "DOTNET_TieredPGO": "0"}
STEP_SCRIPT = Path(backtraces.__file__).with_name("step_gdb.py")


def launch(debugger, version, folder, commands, lines, **settings):
    """Run Stacks under the debugger from its start, and then the lines. It stops at each `mark`."""
    program = [paths.runtime_root(version) / "dotnet", paths.STACKS, *commands, "exit"]
    if debugger.name == "gdb":
        start = ["set breakpoint pending on", "break getpgrp", "run"]
    else:
        start = [
            "settings set target.disable-aslr false",
            "settings set stop-disassembly-display never",
            "b getpgrp",
            "run",
        ]
    separator = "--args" if debugger.name == "gdb" else "--"
    environment = debuggee_environment(version, folder) | {"DOTNET_PerfMapEnabled": "0"} | settings
    return debugger.bare([*start, *lines], after=[separator, *program], **environment)


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_bt_shows_every_managed_frame_with_its_line_and_reaches_the_root(debugger, scenes, kind):
    threads = backtraces.all_threads(debugger, scenes.target(kind))
    for name, own in scenes.threads.items():
        managed = [frame for frame in threads[own["os_id"]] if frame.is_managed]
        scenes.check_lines(name, lines_below_park((frame.file, frame.line) for frame in managed))
        expected = [backtraces.bare_name(method) for (_, _, method), _ in scenes.sos_stacks[own["os_id"]]]
        names = [backtraces.bare_name(frame.name) for frame in managed]
        # dotnet-dump leaves out the runtime's own dispatch of an exception while a catch block runs.
        assert [each for each in names if each in expected or "Runtime.EH." not in each] == expected, name
    assert [os_id for os_id, frames in threads.items() if not backtraces.reaches_root(frames)] == []


@pytest.mark.parametrize("kind", ["live", "heap"])
@pytest.mark.parametrize("name", ["plain", "precompiled"])
def test_the_other_commands_know_managed_code(cli, debugger, scenes10, kind, name):
    select = f"setthread -t {scenes10.os_id(name)}"
    frames = cli.complete(scenes10.heap, select, "clrstack")[1]["threads"][0]["frames"]
    frame = next(each for each in frames if (each["file"], each["line"]) == scenes10.lines(name)[0])
    symbol = {"plain": "Stacks.Scenes.Plain", "precompiled": "Relays.Relay.Pass$funclet"}[name]
    source = Path(frame["file"]).read_text().split("\n")[frame["line"] - 1]
    call = int(frame["ip"], 16) - 1
    # Each command comes first in a session of its own, so that none leans on another to load the symbols.
    expectations = {
        "gdb": [
            ([f"info symbol {call}"], [f"{symbol} + "]),
            ([f"info line *{call}"], [f'Line {frame["line"]} of "{frame["file"]}"']),
            ([f"x/i {frame['ip']}", f"disassemble {call}"], [f"<{symbol}+", f"function {symbol}:", "\tcall", "\tret"]),
            ([f"clr {select}", "up 99", f"list *{call}"], [source]),
        ],
        "lldb": [
            ([f"image lookup -a {call}"], [f"managed`{symbol} + ", f"{Path(frame['file']).name}:{frame['line']}"]),
            ([f"disassemble -a {call}", f"source list -a {call}"], [f"managed`{symbol}:", " callq ", " retq", source]),
        ],
    }
    for lines, parts in expectations[debugger.name]:
        transcript = debugger.launched(scenes10.target(kind), lines)
        assert [part for part in parts if part not in transcript.stdout] == [], transcript.output[-3000:]


def test_clru_shows_lines_and_the_targets_of_calls(cli, debugger, scenes):
    frames = cli.complete(scenes.heap, f"setthread -t {scenes.os_id('catch')}", "clrstack")[1]["threads"][0]["frames"]
    funclet, thrower, parent = (frame for frame in frames if "Stacks.Scenes." in frame["method"])
    by_code, by_method = debugger.complete(scenes.heap, f"clru {parent['ip']}", f"clru {parent['method_desc']}")
    assert by_code == by_method
    ends = {int(each["address"], 16) + each["size"]: each for each in by_code["instructions"]}
    assert sum(each["size"] for each in ends.values()) == by_code["size"]
    for frame, callee, place in zip(
        (funclet, parent), ("Stacks.Parking.Park()", thrower["method"]), scenes.lines("catch")[::2], strict=True
    ):
        call = ends[int(frame["ip"], 16)]
        assert (call["text"][:4], call["target"], (call["file"], call["line"])) == ("call", callee, place)
    text = debugger.run(scenes.pid, f"clru {parent['ip']}").stdout
    assert f">>> {int(parent['ip'], 16):016x} " in text
    assert f"{parent['file']} @ {parent['line']}:\n" in text
    refusal = cli.run(scenes.heap, f"clru {parent['ip']}")
    assert (refusal.status, "clrlens gdb" in refusal.stderr) == (1, True)


def test_symbols_follow_the_process(debugger, major, folder):
    find = {"gdb": "info address {}", "lldb": "image lookup -s {}"}[debugger.name]
    look = [find.format("DynamicClass.Passing"), find.format("Relays.Relay.Pass"), "clrsymbols --json"]
    step = ["si", "si", "clrsymbols --json"]
    lines = [*look, *step, "continue", *look, "continue", *look]
    # Without tiering nothing is compiled in the background meanwhile.
    commands = ["mark", "load", "mark", "unload", "mark"]
    transcript = launch(debugger, major, folder, commands, lines, DOTNET_TieredCompilation="0")
    before, _, loaded, unloaded, _ = re.split(r'^\{"command".*', transcript.stdout, flags=re.MULTILINE)
    found = r"(?:Symbol \"|Summary: managed`)(DynamicClass.Passing|Relays.Relay.Pass)\b"
    assert re.findall(found, before) == []
    assert re.findall(found, loaded) == ["DynamicClass.Passing", "Relays.Relay.Pass"], transcript.output[-3000:]
    assert re.findall(found, unloaded) == []
    loads = [answer["loads"] for answer in transcript.answers]
    assert loads[0] == loads[1] < loads[2] < loads[3]


def test_a_setting_turns_the_symbols_off(debugger, scenes10):
    select = f"clr setthread -t {scenes10.os_id('plain')}"
    lines = [select, "bt", "clrsymbols off --json", "bt", "clrsymbols on --json", "bt"]
    transcript = debugger.launched(scenes10.heap, lines)
    parts = re.split(r'^\{"command".*', transcript.stdout, flags=re.MULTILINE)
    assert ["Stacks.Scenes.Plain" in part for part in parts] == [True, False, True]
    assert [(answer["on"], answer["symbols"] > 0) for answer in transcript.answers] == [(False, False), (True, True)]


def test_gdb_keeps_the_users_displays_and_hooks(gdb, folder):
    (folder / "hook.gdb").write_text("define hook-backtrace\necho my hook\\n\nend\n")
    lines = ["display/i $pc", "display $rsp", "disable display 2", "continue", "info display", "bt"]
    program = [paths.runtime_root(paths.NET10) / "dotnet", paths.STACKS, "mark", "load", "mark", "exit"]
    transcript = gdb.bare(
        ["set breakpoint pending on", "break getpgrp", "run", *lines],
        *("-ix", folder / "hook.gdb"),
        after=["--args", *program],
        **debuggee_environment(paths.NET10, folder),
    )
    assert sorted(re.findall(r"^\d+: +([yn] .*)", transcript.stdout, re.MULTILINE)) == ["n  $rsp", "y  /1bi $pc"]
    assert "my hook\n" in transcript.stdout
    assert " in Stacks.Program.Main () at " in transcript.stdout


@pytest.mark.parametrize("write_xor_execute", ["1", pytest.param("0", marks=pytest.mark.slow)])
def test_the_runtimes_own_signals_do_not_stop_the_session(debugger, major, folder, write_xor_execute):
    settings = {"DOTNET_EnableWriteXorExecute": write_xor_execute}
    transcript = launch(debugger, major, folder, ["signals", "mark"], ["bt"], **settings)
    assert "Stacks.Workouts.Mark" in transcript.stdout, transcript.output[-3000:]


def test_gdb_passes_them_on_after_its_breakpoints_are_deleted_or_disabled(gdb, folder):
    lines = [
        "delete",
        "break getpgrp",
        "continue",
        "disable",
        "break getpgrp",
        "continue",
        "bt",
        "kill",
        "info breakpoints",
    ]
    transcript = launch(gdb, paths.NET10, folder, ["mark", "signals", "mark", "signals", "mark"], lines)
    assert "Stacks.Workouts.Mark" in transcript.stdout
    assert "SIGSEGV" not in transcript.stdout


def test_gdb_stops_in_code_that_it_cannot_write_to(gdb, folder):
    file, line = source_line("Program.cs", 'return $"{command[0]} done"')
    lines = ["delete", "finish", f"break Program.cs:{line}", "continue"]
    transcript = launch(gdb, paths.NET10, folder, ["mark"], lines)
    assert re.search(r"^(0x\w+ in )?Stacks.Workouts.Mark \(\) at ", transcript.stdout, re.MULTILINE), transcript.output[
        -2000:
    ]
    assert re.search(rf"Breakpoint \d+, .*Stacks.Program.Obey \(\) at {file}:{line}", transcript.stdout)


def test_gdbs_python_api_has_the_frames_of_a_dump(gdb, scenes10):
    walk = "python f = gdb.newest_frame(); print([f.name() for _ in range(9) if (f := f.older())])"
    assert "'System.Console" in gdb.launched(scenes10.heap, [walk]).stdout


def test_a_setting_lets_them_stop_it(debugger, folder):
    transcript = launch(debugger, paths.NET10, folder, ["mark", "signals"], ["clrsignals off", "continue", "bt"])
    assert "SIGSEGV" in transcript.stdout
    assert re.search(r"#0.*Stacks.Scenes.LengthOfNothing", transcript.stdout)


@pytest.mark.parametrize(
    ("how", "kind", "text"),
    [
        ("native", "native-fault", "strlen(8)"),
        ("wild", "access-violation", "+= ReadWild()"),
        pytest.param("overflow", "stack-overflow", "+= Even(0)", marks=pytest.mark.slow),
    ],
)
def test_a_real_crash_stops_the_session(debugger, major, folder, how, kind, text):
    transcript = launch(debugger, major, folder, [f"crash={how}"], ["clrcrash --json"])
    (answer,) = transcript.answers
    assert (answer["kind"], answer["signal"], answer["thread"]["name"]) == (kind, "SIGSEGV", "victim")
    assert source_line("Failures.cs", text) in [(each["file"], each["line"]) for each in answer["thread"]["frames"]]


def test_a_sigsegv_from_kill_stops_the_session_and_is_no_fault(gdb, major, folder):
    send = "python import os; os.kill(gdb.selected_inferior().pid, 11)"
    # If another thread took the signal, this one could end the process before gdb has seen it.
    lines = [send, "set scheduler-locking on", "continue", "clrcrash --json"]
    (answer,) = launch(gdb, major, folder, ["mark"], lines).answers
    assert (answer["kind"], answer["signal"], answer["fault_address"]) == ("signal", "SIGSEGV", None)


END_THE_PROCESS = """
import os, time

class EndTheProcess(gdb.Function):
    def invoke(self):
        pid = gdb.selected_inferior().pid
        os.kill(pid, 9)
        while open(f"/proc/{pid}/maps").read():
            time.sleep(0.01)
        return False

EndTheProcess("end_the_process")
"""


def test_a_process_that_ends_while_gdb_weighs_its_signal(gdb, folder):
    (folder / "end.py").write_text(END_THE_PROCESS)
    program = ["--args", paths.runtime_root(paths.NET10) / "dotnet", paths.STACKS, "signals", "exit"]
    # Conditions are evaluated in the order of their numbers, so this one comes before ours.
    lines = [f"source {folder}/end.py", "catch signal SIGSEGV", "condition 1 $end_the_process()", "run"]
    run = gdb.bare([*lines, "clrcrash --json"], after=program, **debuggee_environment(paths.NET10, folder))
    assert "Python Exception" not in run.output
    assert run.answers[0]["error"]["code"] == "no_target", run.output


def check_steps(stacks, least):
    """Each stack is a list of names. Returns the names that were on top."""
    ours = [names for names in stacks if backtraces.Frame(0, names[0]).is_managed or "clr$" in names[0]]
    assert len(ours) >= least
    for names in ours:
        managed = [name for name in names if name.startswith("Stacks.")]
        assert managed[-2:] == ["Stacks.Program.Obey", "Stacks.Program.Main"], names
        assert "Stacks.Workouts.Steps" in managed, names
        assert names[1] or "Compare" in names[0], names
        assert any("libc_start_main" in name for name in names), names
    # One instruction can enter or leave one frame, or replace one in a tail call: no frame is skipped.
    depths = [sum(backtraces.Frame(0, name).is_managed for name in names[1:]) for names in stacks]
    jumps = [
        (a, b)
        for a, b, x, y in zip(stacks, stacks[1:], depths, depths[1:], strict=False)
        if abs(x - y) > 1 and a in ours and b in ours
    ]
    assert jumps == []
    return {names[0] for names in ours}


@pytest.mark.parametrize(
    ("limit", "least", "settings"),
    [
        (1200, 700, {}),
        pytest.param(9000, 5000, {}, marks=pytest.mark.slow),
        pytest.param(9000, 5000, {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}, marks=pytest.mark.slow),
    ],
    ids=["short", "tiered", "optimised"],
)
def test_single_stepping_in_gdb_never_loses_the_root(gdb, major, folder, limit, least, settings):
    lines = [f"source {STEP_SCRIPT}", "set backtrace past-main on", f"python step_to_mark({limit}, 7)"]
    transcript = launch(gdb, major, folder, ["steps"], lines, **(SETTLED | settings))
    steps = [json.loads(line[5:]) for line in transcript.stdout.split("\n") if line.startswith("STEP ")]
    tops = check_steps([step["names"] for step in steps], least)
    assert {"Stacks.Workouts.TailCall", "Stacks.Workouts.Roomy", "DynamicClass.Emitted"} <= tops
    for step in steps:
        if step["walked"] is not None:
            managed = [name for name in step["names"] if backtraces.Frame(0, name).is_managed]
            assert step["walked"], step
            assert [backtraces.bare_name(name) for name in step["walked"]] == [
                backtraces.bare_name(name) for name in managed
            ]


@pytest.mark.parametrize(("count", "least"), [(400, 300), pytest.param(9000, 5000, marks=pytest.mark.slow)])
def test_single_stepping_in_lldb_never_loses_the_root(lldb, major, folder, count, least):
    formats = [
        'settings set frame-format "#${frame.index} {${function.name}}\\n"',
        "settings set stop-line-count-before 0",
    ]
    lines = [
        *formats,
        "settings set stop-line-count-after 0",
        "breakpoint disable",
        *["thread step-inst -m this-thread", "bt"] * count,
    ]
    transcript = launch(lldb, major, folder, ["steps"], lines, **SETTLED)
    traces = [part.partition("(lldb) ")[0] for part in transcript.stdout.split("(lldb) bt\n")[1:]]
    assert len(traces) == count
    check_steps([re.findall(r"^[ *]*#\d+ (.*)", trace, re.MULTILINE) for trace in traces], least)
