"""What gdb and lldb add: names, expressions, completion, and following the process."""

import re
import shutil
import subprocess

import pexpect
import pytest
from harness import front_ends, paths, runtime_logs
from harness.debuggee import Debuggee, debuggee_environment

SPIN = "Zoo.Program.Spin(Int32)"


def text_commands(zoo):
    hot = runtime_logs.body_of(zoo, "Tiers::Hot", "tier1")
    return [
        "codeheaps -methods",
        f"ip2md {hot.start + 3:x} {zoo.method('NeverCalled')['entry']:#x} $pc",
        f"ip2md -short {hot.start:x}",
        f"dumpmd {zoo.method('dynamic_hostile')['method_desc']:x}",
        f"dumpmt -md {zoo.report['types']['Zoo.Cat']['method_table']:x}",
        "name2ee Zoo!Zoo.Signatures.Größe",
        "clrmodules",
        "clrmodules -v",
        "eeversion",
        "help",
        "help ip2md",
    ]


def test_same_answers_as_the_cli(debugger, cli, zoo, target):
    # clrinfo names the files that symbols and earlier commands used, so it goes first.
    commands = [form for command in ["clrinfo", *text_commands(zoo)] for form in (command, f"{command} --json")]
    transcript = debugger.launched(target, [f"clr {command}" for command in commands], follows=False)
    for command in commands:
        expected = cli.run(target, command)
        assert (expected.status, expected.stderr) == (0, "")
        assert len(expected.stdout) > 50
        assert expected.stdout in transcript.stdout, command


def test_names_in_any_case_with_and_without_clr(debugger, zoo10):
    lines = [
        "ip2md 0 --json",
        "IP2MD 0 --JSON",
        "clr ip2md 0 -json",
        "clr iP2Md 0 --json",
        "EEVersion --json",
        "clr CODEHEAPS -Methods --json",
        "soshelp --json",
    ]
    answers = debugger.launched(zoo10.targets["heap"], lines).answers
    assert [answer["command"] for answer in answers] == ["ip2md"] * 4 + ["eeversion", "codeheaps", "help"]


def test_builtin_help_is_not_hidden_and_knows_our_commands(debugger):
    output = debugger.bare(["help", "help ip2md", debugger.init_line, "clr help"]).stdout
    assert ("List of classes of commands" if debugger.name == "gdb" else "Debugger commands:") in output
    assert "ip2md -short --json -" in output
    assert "Commands (in a debugger" in output


def test_lldbs_own_abbreviations_still_work(lldb):
    transcript = lldb.bare(["set show auto-confirm", "ver"])
    assert "auto-confirm (boolean)" in transcript.stdout
    assert "lldb version" in transcript.stdout


def test_gdbs_own_abbreviations_still_work(gdb):
    lines = [f"help {word}" for word in ("ret", "thr", "ref", "du", "sy")] + ["thr apply all bt"]
    loaded, plain = gdb.bare(lines), gdb.batch([gdb.program], lines, "")
    assert loaded.stderr == plain.stderr
    assert set(re.findall(r"^[A-Z].*", plain.stdout, re.MULTILINE)) <= set(loaded.stdout.splitlines())
    assert "return to its caller" in loaded.stdout


def test_gdb_loads_it_from_a_python_script(gdb, folder):
    script = folder / "mine.py"
    script.write_text(f"gdb.execute({gdb.init_line!r})")
    assert "Commands (in a debugger" in gdb.batch([gdb.program], [f"source {script}", "clr help"], "").stdout


@pytest.mark.slow
def test_pc_of_a_managed_thread(debugger, version, folder):
    with Debuggee(version, folder) as zoo:
        spinner = int(zoo.ask("spin"))
        # While methods are promoted, the runtime sends the spinner into a signal handler now and then.
        zoo.settle()
        body = runtime_logs.body_of(zoo, "Program::Spin")
        for target in (zoo.pid, zoo.dump("heap")):
            if debugger.name == "gdb":
                select = f"python next(t for t in gdb.selected_inferior().threads() if t.ptid[1] == {spinner}).switch()"
            else:
                listing = debugger.launched(target, ["thread list"]).stdout
                select = "thread select " + re.search(rf"thread #(\d+): tid = {spinner}\b", listing)[1]
            lines = [select, f"ip2md $pc $pc-1 $rsp+8 {body.start:016x}+2 --json", "codeheaps $pc --json"]
            lookup, heaps = debugger.launched(target, lines).answers
            here, before, stack, computed = lookup["results"]
            assert (here["method"], here["start"]) == (SPIN, hex(body.start))
            assert (before["offset"], stack["kind"], computed["offset"]) == (here["offset"] - 1, "native", 2)
            assert [heap["address"] for heap in heaps["heaps"]] == [here["heap"]]


def launch_lines(debugger, arguments):
    if debugger.name == "gdb":
        return [f"run {paths.ZOO} {arguments} </dev/null >/dev/null"]
    return [f"process launch -i /dev/null -o /dev/null -- {paths.ZOO} {arguments}"]


def test_fresh_after_continue_and_rerun(debugger, version, folder):
    ask = ["name2ee Zoo!Zoo.Tiers.Late --json", "clrinfo --json"]
    first, second = launch_lines(debugger, "break late break"), launch_lines(debugger, "break")
    lines = [*first, *ask, "continue", *ask, "continue", "codeheaps --json", *second, *ask, "kill"]
    transcript = debugger.bare(lines, paths.runtime_root(version) / "dotnet", **debuggee_environment(version, folder))
    before, info, after, _, exited, again, new_info = transcript.answers
    assert [answer["results"][0]["code"] is not None for answer in (before, after, again)] == [False, True, False]
    assert exited["error"]["code"] == "no_target"
    assert info["target"]["pid"] != new_info["target"]["pid"]


def test_fresh_after_switching_between_processes_and_dumps(debugger, zoo10, zoo11, folder):
    """Two of the dumps are of one process, and differ in one compiled method."""
    with Debuggee(paths.NET11, folder) as zoo:
        early = zoo.dump("heap", "early.core")
        zoo.ask("late")
        late = zoo.dump("heap", "late.core")
    targets = [zoo10.pid, early, late, zoo11.pid]
    ask = ["clrinfo --json", "name2ee Zoo!Zoo.Tiers.Late --json"]
    lines = []
    for number, target in enumerate(targets):
        if debugger.name == "gdb":
            lines += [
                "add-inferior -no-connection",
                f"inferior {number + 2}",
                f"attach {target}" if isinstance(target, int) else f"core-file {target}",
            ]
        elif isinstance(target, int):
            lines += [f"target create /proc/{target}/exe", f"process attach -p {target}"]
        else:
            lines += [f"target create --core {target} {paths.runtime_root(paths.NET11)}/dotnet"]
        lines += ask
    for number in range(len(targets)):
        lines += [f"inferior {number + 2}" if debugger.name == "gdb" else f"target select {number}", *ask]
    transcript = debugger.bare(lines)
    answers = transcript.answers
    assert len(answers) == 16, transcript.output[-3000:]
    found = [
        (info["target"]["pid"], info["runtime"]["version"], name["results"][0]["code"] is not None)
        for info, name in zip(answers[::2], answers[1::2], strict=True)
    ]
    assert (
        found
        == [
            (zoo10.pid, paths.NET10, False),
            (zoo.pid, paths.NET11, False),
            (zoo.pid, paths.NET11, True),
            (zoo11.pid, paths.NET11, False),
        ]
        * 2
    )


def test_fresh_after_a_write_to_memory(debugger, cli, own_zoo):
    own_zoo.settle()
    heaps = cli.complete(own_zoo.pid, "codeheaps")[0]["heaps"]
    head, second = heaps[0]["node"], heaps[1]["node"]

    def link(value):
        return (
            f"set *(unsigned long *){head} = {value}" if debugger.name == "gdb" else f"memory write -s 8 {head} {value}"
        )

    ask = "codeheaps --json"
    answers = debugger.launched(own_zoo.pid, [ask, link(head), ask, link(second), ask]).answers
    assert [(answer["complete"], len(answer["heaps"])) for answer in answers] == [
        (True, len(heaps)),
        (False, 1),
        (True, len(heaps)),
    ]
    assert own_zoo.ask("ping") == "pong"


@pytest.mark.slow
def test_a_runtime_that_is_still_starting(debugger, version, folder):
    stop_at = "break" if debugger.name == "gdb" else "breakpoint set -n"
    ask = "codeheaps --json"
    lines = ["set breakpoint pending on"] if debugger.name == "gdb" else []
    lines += [
        f"{stop_at} hostfxr_main_startupinfo",
        f"{stop_at} coreclr_initialize",
        f"{stop_at} coreclr_execute_assembly",
    ]
    lines += [*launch_lines(debugger, "break"), ask, "continue", ask, "continue", ask, "continue", ask, "kill"]
    transcript = debugger.bare(lines, paths.runtime_root(version) / "dotnet", **debuggee_environment(version, folder))
    unloaded, starting, started, running = transcript.answers
    assert (unloaded["error"]["code"], starting["error"]["code"]) == ("not_ready", "not_ready")
    assert "has not loaded the runtime yet" in unloaded["error"]["message"]
    assert "still starting" in starting["error"]["message"]
    assert (started["complete"], running["complete"]) == (True, True)
    assert started["totals"]["methods"] < running["totals"]["methods"]


def test_a_failure_is_an_error_of_the_debugger(gdb, lldb, zoo10, folder):
    core, script = zoo10.targets["heap"], folder / "script"
    script.write_text("eeversion --json\ndumpmd 10\nclrinfo --json\n")
    for debugger, options in ((gdb, ["-nx", "-batch", "-x", script]), (lldb, ["-x", "-b", "-s", script])):
        transcript = front_ends.run([paths.INSTALLED_CLI, debugger.name, core, *options], **debugger.environment)
        assert [answer["command"] for answer in transcript.answers] == ["eeversion"]
        assert transcript.status == 1
        assert "0x10 is not a MethodDesc" in transcript.stderr


def test_a_dump_that_is_overwritten_while_open(debugger, zoo10, folder):
    core = shutil.copy(zoo10.targets["heap"], folder / "app.core")
    shell = "shell" if debugger.name == "gdb" else "platform shell"
    lines = ["eeversion --json", f"{shell} truncate -s 1000000 {core}", "codeheaps --json"]
    before, after = debugger.launched(core, lines).answers
    assert before["complete"]
    assert "has been rewritten since it was opened" in after["error"]["message"]


@pytest.mark.parametrize("is_read", [False, True])
def test_a_dump_that_is_replaced_while_open(debugger, zoo10, zoo11, folder, is_read):
    core = shutil.copy(zoo10.targets["heap"], folder / "app.core")
    other = shutil.copy(zoo11.targets["heap"], folder / "other.core")
    shell = "shell" if debugger.name == "gdb" else "platform shell"
    lines = ["bt", f"{shell} mv {other} {core}", "clrinfo --json"]
    (answer,) = debugger.launched(core, lines, follows=is_read).answers
    if is_read:
        assert answer["runtime"]["version"] == paths.NET10
    else:
        assert answer["error"]["code"] == "no_target"


def test_ctrl_c_ends_a_wait_for_addresses(debugger, zoo10):
    options = ["-nx"] if debugger.name == "gdb" else ["-x", "--no-use-colors"]
    arguments = [debugger.name, str(zoo10.targets["heap"]), *options]
    environment = paths.clean_environment(TERM="dumb", **debugger.environment)
    with pexpect.spawn(str(paths.INSTALLED_CLI), arguments, env=environment, dimensions=(500, 500)) as terminal:
        terminal.expect_exact("(gdb) " if debugger.name == "gdb" else "was loaded")
        terminal.sendline("eeversion")
        terminal.expect_exact("Workstation mode")
        terminal.expect_exact(f"({debugger.name}) ")
        terminal.sendline("ip2md -")
        # Nothing shows that the command has begun to wait, so give it a second each time.
        for _ in range(30):
            if terminal.expect([pexpect.TIMEOUT, "Quit", "Interrupted"], timeout=1):
                break
            terminal.sendintr()
        else:
            pytest.fail("Ctrl-C had no effect")
        terminal.sendline("eeversion")
        terminal.expect_exact("Workstation mode")


def test_running_process_is_refused(gdb, own_zoo):
    (answer,) = gdb.launched(own_zoo.pid, ["continue &", "codeheaps --json"]).answers
    assert answer["error"]["code"] == "not_ready"
    assert "the process is running" in answer["error"]["message"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("clr code", ["clr codeheaps"]),
        ("clr dumpm", ["clr dumpmd", "clr dumpmt"]),
        ("name2", ["name2ee"]),
        ("codeheaps -m", ["codeheaps -methods"]),
        ("clr dumpmt --j", ["clr dumpmt --json"]),
        ("clr help ip", ["clr help ip2md"]),
    ],
)
def test_completion_in_gdb(gdb, typed, expected):
    assert gdb.bare([f"complete {typed}"]).stdout.splitlines() == expected


def test_completion_in_lldb(lldb):
    environment = paths.clean_environment(TERM="vt100", **lldb.environment)
    with pexpect.spawn(
        lldb.program, ["-x", "--no-use-colors", "-O", lldb.init_line], env=environment, timeout=60
    ) as terminal:
        terminal.expect("plugin load")
        for typed, completed in (("codeh", "eaps"), ("name2", "ee")):
            terminal.expect_exact("(lldb) ")
            terminal.send(f"{typed}\t")
            terminal.expect_exact(completed)
            terminal.sendline("--help")
            terminal.expect_exact("Examples:")


@pytest.mark.parametrize(
    ("library", "symbol"),
    [
        ("python/clrlens/_clrlens.abi3.so", "PyInit__clrlens"),
        ("libclrlens-lldb.so", "_ZN4lldb16PluginInitializeENS_10SBDebuggerE"),
    ],
)
def test_extensions_export_one_symbol_and_link_no_debugger(library, symbol):
    path = paths.INSTALLED_CLI.parents[1] / "lib/clrlens" / library
    assert subprocess.check_output(["nm", "-D", "--defined-only", "-j", path], text=True).split() == [symbol]
    needed = re.findall(r"NEEDED.*\[(.*)\]", subprocess.check_output(["readelf", "-d", path], text=True))
    assert needed
    assert not [name for name in needed if "python" in name or "lldb" in name]


@pytest.mark.slow
@pytest.mark.parametrize("paging", ["on", "off"])
def test_gdb_opens_without_its_pager_and_then_has_the_users_setting(gdb, zoo10, paging):
    arguments = ["gdb", str(zoo10.targets["heap"]), "-nx", "-iex", f"set pagination {paging}"]
    environment = paths.clean_environment(TERM="xterm", **gdb.environment)
    with pexpect.spawn(
        str(paths.INSTALLED_CLI), arguments, env=environment, dimensions=(6, 80), timeout=120
    ) as terminal:
        assert terminal.expect_exact(["(gdb) ", "--Type <RET>"]) == 0
        terminal.sendline("show pagination")
        terminal.expect_exact(f"pagination is {paging}")
