"""bpmd, stoponthrow, and the launcher's part in them."""

import re
import shutil
import subprocess

import pytest
from harness import breaks, paths
from harness.breaks import LIST, Listener, assert_counts, count, counters, launch, listed, reported, tiers_hit

slow = pytest.mark.slow
SHAPES = [
    *(f"Calls.{name}" for name in ["Spin", "Drain", "Descend", "Twice", "Pick"]),
    *["Box.Put", "Box.Lid.Close", "Box..ctor", "Square.Area", "Stack.TrimExcess"],
]
LINES = [f"line {name}" for name in ["loop", "lambda", "async", "iterator", "catch", "finally", "generic", "optimised"]]
AWAITS = ["Calls.Awaits", "Calls.ReturnsTask"]


def pairs(*quick):
    """Each debugger with each runtime. Those that are not named are slow."""
    every = [(name, version) for name in ("gdb", "lldb") for version in paths.RUNTIMES]
    marked = [pytest.param(*pair, marks=() if pair in quick else slow) for pair in every]
    return pytest.mark.parametrize(("debugger", "version"), marked, indirect=True)


@pairs(("gdb", paths.NET10))
def test_every_call_and_line_is_counted_once(debugger, version):
    names = ["Calls.Hot", "Calls.Shared", *SHAPES, *LINES, *AWAITS]
    found, _ = count(debugger, version, names, ["tiers", "shapes", "lines", "async", "spawn", "threads=1000"])
    assert (tiers_hit(found["Calls.Hot"])[0], tiers_hit(found["Calls.Hot"])[-1]) == ("tier0", "tier1")
    assert len(tiers_hit(found["Calls.Pick"])) == 4


@pairs(("gdb", paths.NET11))
def test_precompiled_code_of_a_module_that_is_loaded_later(debugger, version):
    names = ["Calls.Hot", *SHAPES, *LINES]
    scenes = [f"load={breaks.precompiled(version)}=tiers,shapes,lines"]
    found, _ = count(debugger, version, names, scenes)
    assert tiers_hit(found["Calls.Hot"])[0] == "readytorun"
    assert tiers_hit(found["Calls.Hot"])[-1].startswith("tier1")
    for name in ["Calls.Twice", "Calls.Pick", "Box.Put", "Box.Lid.Close", "line lambda", "line catch", "line generic"]:
        assert "readytorun" in tiers_hit(found[name]), name


def crossgen(version, folder, app, *options):
    """A runnable, precompiled copy of the app."""
    out = folder / "out"
    out.mkdir()
    output = out / ("Breaks.r2r.dll" if "--composite" in options else app.name)
    program = paths.existing(paths.DEPS / f"crossgen2/{version}/crossgen2")
    references = f"{paths.framework(version)}/*.dll"
    subprocess.run([program, *options, app, "-O", "-o", output, "-r", references], check=True, capture_output=True)
    for name in ("Breaks.pdb", "Breaks.runtimeconfig.json"):
        shutil.copy(app.parent / name, out)
    return out / app.name


@slow
@pytest.mark.parametrize("kind", ["composite", "cross-module"])
def test_other_kinds_of_image(gdb, major, folder, kind):
    """The second holds the framework's code for Stack<Square>, under its name."""
    options = {
        "composite": ["--composite", paths.DEBUGGEES / "relay/Relay.dll", paths.DEBUGGEES / "zoo/Plugin.dll"],
        "cross-module": ["--opt-cross-module:*"],
    }[kind]
    names = [*(name for name in SHAPES if name != "Stack.TrimExcess"), "Stack.PushWithResize", "line generic"]
    found, _ = count(gdb, major, names, ["shapes", "lines"], app=crossgen(major, folder, breaks.APP, *options))
    assert "readytorun" in tiers_hit(found["Calls.Twice"])
    assert "readytorun" in tiers_hit(found["Calls.Pick"])
    assert tiers_hit(found["Stack.PushWithResize"]) == ["tier0" if kind == "composite" else "readytorun"]


@slow
@pytest.mark.parametrize("is_precompiled", [False, True])
def test_runtime_async_counts_no_thunk_and_no_resumption(debugger, folder, is_precompiled):
    app = crossgen(paths.NET11, folder, breaks.ASYNC_APP) if is_precompiled else breaks.ASYNC_APP
    found, _ = count(debugger, paths.NET11, [*AWAITS, "line async"], ["async", "lines"], app=app)
    assert tiers_hit(found["Calls.Awaits"]) == ["readytorun" if is_precompiled else "tier0"]
    assert len(tiers_hit(found["Calls.ReturnsTask"])) == 2


@pairs(("gdb", paths.NET10))
def test_unloaded_code_loses_its_breakpoints(debugger, version):
    names = ["Calls.Pick", "Stack.PushWithResize"]
    found, _ = count(debugger, version, names, [f"unload={breaks.APP}={scene}" for scene in ["shapes", "lines"] * 2])
    assert found["Calls.Pick"]["bodies"] == []
    assert {body["tier"] for body in found["Stack.PushWithResize"]["bodies"]} == {"readytorun"}


@pairs(("gdb", paths.NET11), ("lldb", paths.NET10))
def test_attach_under_write_xor_execute_and_detach(debugger, version, folder):
    names = ["Calls.Hot", *SHAPES, "Done"]
    with Listener(version, folder) as app:
        app.play("shapes")
        lines = [*counters(names[:-1]), "bpmd Program.Done", app.cue(debugger, "reset shapes spawn tiers done")]
        transcript = debugger.launched(app.pid, [*lines, "continue", LIST, "clrstack", "finish", "bt 1", "detach"])
        found = listed(transcript, names)
        assert_counts(found, counts := reported(app.read_line()))
        assert not any(body["hardware"] for each in found.values() for body in each["bodies"])
        assert re.search(r"Managed breakpoint \d+, hit 1, thread \d+: Breaks.Program.Done\(\)", transcript.output)
        assert "Breaks.Program.Done() [" in transcript.stdout
        assert re.search(r"#0\b.*Breaks.Program.Play", transcript.stdout)
        # A breakpoint that was left behind would kill it.
        assert app.play("shapes done")["Calls.Pick"] == 2 * counts["Calls.Pick"]


@slow
def test_breakpoints_from_before_an_attach_and_after_a_second_run(debugger, folder):
    dotnet = paths.runtime_root(paths.NET10) / "dotnet"
    with Listener(paths.NET10, folder) as app:
        lines = ["stoponthrow DivideByZeroException", f"attach {app.pid}", app.cue(debugger, "throws"), "continue"]
        transcript = debugger.bare([*lines, "detach"], dotnet)
        assert "hit 1" in transcript.output, transcript.output[-3000:]
        assert reported(app.read_line())["caught"] == 7
    transcript = launch(debugger, paths.NET10, [*counters(["Calls.Pick"]), "run", LIST, "run", LIST], ["shapes"])
    hits = [answer["breakpoints"][0]["hits"] for answer in transcript.answers]
    assert hits == [reported(transcript.stdout)["Calls.Pick"]] * 2


def test_gdb_by_hand_uses_hardware_and_stops_when_that_runs_out(gdb, folder):
    with Listener(paths.NET10, folder) as app:
        app.play("shapes")
        lines = [f"attach {app.pid}", "bpmd -count Calls.Twice --json", "bpmd Calls.Pick --json"]
        lines += ["bpmd -count Calls.Hot", app.cue(gdb, "reset shapes tiers"), "continue", LIST, "detach"]
        transcript = gdb.bare(lines)
        accepted, refused, _ = transcript.answers
        found = listed(transcript, ["Calls.Twice", "Calls.Hot"])
        assert "DOTNET_EnableWriteXorExecute=0" in accepted["warnings"][0]
        assert "no hardware breakpoint is left" in refused["error"]["message"]
        assert "the process is stopped, since it cannot fire in the tier1 code of Breaks.Calls.Hot" in transcript.stderr
        assert [body["hardware"] for body in found["Calls.Hot"]["bodies"]] == [True, True, False]
        assert found["Calls.Twice"]["hits"] == reported(app.read_line())["Calls.Twice"]


@slow
def test_lldb_by_hand_refuses_code_that_it_cannot_write_to(lldb, folder):
    with Listener(paths.NET10, folder) as app:
        lines = [f"attach {app.pid}", "bpmd Program.Main --json", "bpmd Calls.Hot --json", LIST, "detach"]
        *refused, listing = lldb.bare(lines).answers
        assert len(refused) == 2
        for answer in refused:
            assert re.search("DOTNET_EnableWriteXorExecute=0.*clrlens lldb -p", answer["error"]["message"])
        assert listing["breakpoints"] == []


@pairs(("gdb", paths.NET10), ("lldb", paths.NET11))
def test_throws_equal_the_runtimes_first_chances(debugger, version):
    types = ["System.Exception", "Breaks.Trouble", "Breaks.Trouble`1", "System.ArithmeticException"]
    lines = [*(f"stoponthrow -count '{name}'" for name in types), "stoponthrow NullReferenceException", "run"]
    lines += ["pe --json", "bt", "clrstack", "stoponthrow -clear 5", "continue", LIST]
    transcript = launch(debugger, version, lines, ["throws"])
    assert_counts(listed(transcript, [f"throw {name}" for name in types]), reported(transcript.stdout))
    assert "throw of System.NullReferenceException in Breaks.Throws.Null()" in transcript.output
    assert transcript.answers[0]["exceptions"][0]["type"] == "System.NullReferenceException"
    assert re.search(r"#\d+\b.*Breaks.Throws.Null\b.* at ", transcript.stdout)
    assert "Breaks.Throws.Null() [" in transcript.stdout


@slow
def test_inlining_is_told_of_and_the_settings_prevent_it(gdb, major):
    inlined = launch(gdb, major, ["bpmd -count Calls.Small", "run", LIST], ["inline"])
    assert (reported(inlined.stdout)["Calls.Small"], inlined.answers[0]["breakpoints"][0]["hits"]) == (1, 0)
    settings = dict(re.findall(r"(DOTNET_\w+)=(\d)", inlined.stderr))
    count(gdb, major, ["Calls.Small"], ["inline", f"load={breaks.precompiled(major)}=shapes"], **settings)


def test_what_cannot_fire_is_not_accepted_silently(gdb):
    errors = {
        "bpmd Breaks.dll Calls.Cold": "declares no method Cold",
        "bpmd Breaks!Cells.Hot": "has no type Cells",
        "bpmd Breaks.Calls.Cold": "declares no method Cold",
        "bpmd IShape.Area": "is abstract or native",
        "bpmd Lines.cs:1": "outside any method's statements",
        "bpmd Lines.cs:9999": "has no statement",
        "bpmd Breaks.dll Lanes.cs:3": "was not built from",
        "bpmd System.Console.dll Console.cs:3": "has no PDB",
        "bpmd Lines.cs:0": "is not a file and a line",
        "bpmd Hot": "is not a type and a method",
        "bpmd Breaks.dll": "is only a file",
        "bpmd Calls.Twice(int)": "has parameters",
        "bpmd -clear 99": "no such breakpoint",
        "bpmd -clear -list": "only one of",
        "stoponthrow System.String": "does not derive from",
    }
    blank = breaks.line("// no statement")
    accepted = ["bpmd Later.dll A.B", "stoponthrow Unheard", f"bpmd Lines.cs:{blank}", "bpmd -clear 6"]
    early = ["bpmd Breaks.dll Calls.Cold", f"bpmd {breaks.place('line dead')}", "bpmd Program.Done", "run"]
    lines = [*early, *(f"{command} --json" for command in [*errors, *accepted]), "continue"]
    transcript = launch(gdb, paths.NET10, lines, ["done", "lines"])
    *failed, module, throw, moved, cleared = transcript.answers
    for (command, words), answer in zip(errors.items(), failed, strict=True):
        assert words in answer["error"]["message"], command
    assert [answer["breakpoints"][0]["state"] for answer in (module, throw, moved)] == ["pending"] * 2 + ["uncompiled"]
    assert f"so it is at line {blank + 1}" in moved["warnings"][0]
    assert cleared["cleared"] == [6]
    assert "breakpoint 1 (Breaks.dll Calls.Cold): Calls in Breaks.dll declares no method" in transcript.stderr
    assert re.search(r"breakpoint 2 .*optimized code of Breaks.Lines.Folded.*has no code", transcript.stderr)
    assert "breakpoint 4 (Later.dll A.B): nothing in that process matched it" in transcript.stderr
    assert reported(transcript.stdout)["line finally"] == 1


@slow
def test_they_need_a_debugger_and_a_process(cli, debugger, zoo10):
    assert cli("bpmd", "A.B", "--json").answers[0]["error"]["code"] == "unsupported"
    for answer in debugger.answers(zoo10.targets["heap"], "bpmd A.B", "stoponthrow"):
        assert "a dump does not run" in answer["error"]["message"]


@pytest.mark.parametrize(
    "own", [{}, pytest.param({"DOTNET_EnableWriteXorExecute": "1", "LD_PRELOAD": "libz.so.1"}, marks=slow)]
)
def test_the_launcher_changes_the_programs_environment_alone(debugger, own):
    def settings(lines):
        command = [paths.INSTALLED_CLI, debugger.name]
        output = debugger.batch(command, lines, "", ["--", "env", "WORDS=a  b"], **own).stdout
        return dict(re.findall(r"^(DOTNET_Enable\w+|LD_PRELOAD|WORDS)=(.*?)\r?$", output, re.MULTILINE))

    assert settings(["run"]) == {"DOTNET_EnableWriteXorExecute": "0", "WORDS": "a  b"} | own
    assert settings(["shell env" if debugger.name == "gdb" else "platform shell env"]) == own


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--"], "must follow"),
        (["-batch"], "-- PROGRAM"),
        (["--", "A.dll"], "dotnet A.dll"),
        (["--", "no-such"], "PATH"),
    ],
)
def test_the_launcher_needs_a_program(cli, arguments, words):
    transcript = cli("gdb", *arguments)
    assert transcript.status in (1, 2)
    assert words in transcript.stderr


@slow
def test_gdb_by_hand_counts_no_hit_twice_for_the_gcs_signal(gdb, major):
    program = ["--args", paths.runtime_root(major) / "dotnet", breaks.APP, "threads=4"]
    transcript = gdb.bare([*counters(["Calls.Shared"]), "run", LIST], after=program, DOTNET_EnableWriteXorExecute="0")
    assert_counts(listed(transcript, ["Calls.Shared"]), reported(transcript.stdout))


@slow
def test_the_first_managed_call_beside_a_trace(debugger, major, folder):
    lines = ["bpmd System.AppContext.Setup", f"jittrace start -o {folder}/trace.jsonl", *counters(["Calls.Pick"])]
    lines += ["run", "clrstack", "jittrace stop", "continue", LIST]
    transcript = launch(debugger, major, lines, ["shapes"])
    assert re.search(r"^[0-9A-F]{16} [0-9A-F]{16} System.AppContext.Setup", transcript.stdout, re.MULTILINE)
    assert_counts(listed(transcript, ["Setup", "Calls.Pick"]), reported(transcript.stdout) | {"Setup": 1})


@slow
@pytest.mark.parametrize("scene", ["signals", "children"])
def test_counts_are_exact_among_signals_and_child_processes(debugger, major, scene):
    _, transcript = count(debugger, major, ["Calls.Shared"], [scene])
    counts = reported(transcript.stdout)
    assert ("child" in counts, "failed child" in counts) == (scene == "children", False)


@slow
@pytest.mark.parametrize("command", ["bpmd A.B", "stoponthrow", "jittrace start -o {}/trace.jsonl"])
def test_lldb_by_hand_warns_of_child_processes(lldb, folder, command):
    lines = [command.format(folder)]
    assert "starts a child" in lldb.bare(lines, paths.runtime_root(paths.NET10) / "dotnet").output
    assert "starts a child" not in launch(lldb, paths.NET10, lines, []).output
