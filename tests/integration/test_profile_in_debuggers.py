"""clrprof runs the debugger's process from inside a command, and must leave no trace of that."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pexpect
import pytest
from harness import breaks, paths
from harness.burn import Burn

slow = pytest.mark.slow
MODES = ["", "-wall"]


@pytest.fixture
def burn(folder):
    with Burn(paths.NET10, folder, DOTNET_PerfMapEnabled="0") as process:
        process.run_only("Split=10000000", "Alternate")
        yield process


def pick(debugger, for_gdb, for_lldb):
    return for_gdb if debugger.name == "gdb" else for_lldb


def cue(debugger, process, command):
    return breaks.Listener.cue(process, debugger, command)


def total(answer, name):
    return sum(each["total"] for each in answer["functions"] if name in each["name"])


def assert_unharmed(process):
    for status in Path(f"/proc/{process.pid}/task").glob("*/status"):
        assert re.findall(r"^S..Pnd:\s+0*(\w*)$", status.read_text(), re.MULTILINE) == ["", ""]
    assert process.ask("stop") == "stop"


@pytest.mark.parametrize("debugger", ["gdb", pytest.param("lldb", marks=slow)], indirect=True)
def test_both_modes_are_quiet_and_keep_the_selected_thread(debugger, burn):
    select, show = pick(debugger, ("thread 2", "thread"), ("thread select 2", "thread info"))
    handling = pick(debugger, "info signals", "process handle")
    listing = pick(debugger, "info breakpoints", "breakpoint list")
    lines = ["clrprof -seconds 0.2 -hz 500 --json", "clrprof -seconds 0.2 -wall --json"]
    transcript = debugger.launched(burn.pid, [select, handling, *lines, show, handling, "clrinfo --json", listing])
    by_event, by_ticks, _ = transcript.answers
    assert (by_event["ended_by"], by_ticks["ended_by"]) == ("time", "time")
    assert total(by_event, "Burn.Work.Split(") > 0
    assert total(by_ticks, "Burn.Work.Alternate(") == total(by_ticks, "Burn.Work.Split(") > 0

    before, between, after, _ = re.split(r'\{"command".*\n', transcript.stdout)
    assert re.sub(r"\(lldb\).*\n", "", between) == ""
    assert "received signal" not in transcript.output
    assert re.search(r"Current thread is 2 |^thread #2:", after, re.MULTILINE)
    handlings = [re.findall(r"^SIG\w+ .*", part, re.MULTILINE) for part in (before, after)]
    assert handlings[0] == handlings[1] != []
    assert "SIGINT" not in transcript.stdout.rpartition('"command":"clrinfo"')[2]
    assert_unharmed(burn)


@slow
@pytest.mark.parametrize("mode", MODES)
def test_new_threads_and_collections_go_unmentioned(debugger, burn, mode):
    burn.run_only("Brief=5000000", "Allocate", "Split=10000000")
    transcript = debugger.launched(burn.pid, ["clrinfo --json", f"clrprof -seconds 2 {mode} --json"])
    assert transcript.answers[1]["ended_by"] == "time", transcript.output[-3000:]
    assert re.sub(r"\(lldb\).*\n", "", re.split(r'\{"command".*\n', transcript.stdout)[1]) == ""
    assert burn.ask("stop") == "stop"


@slow
@pytest.mark.parametrize("mode", MODES)
def test_an_exit_keeps_the_profile(debugger, burn, mode):
    lines = [cue(debugger, burn, "exit=1500"), f"clrprof -seconds 100 {mode} --json"]
    transcript = debugger.launched(burn.pid, lines)
    (answer,) = transcript.answers
    assert answer["ended_by"] == "exit"
    assert total(answer, "Burn.Work.Split(") > 0
    # An exit in the middle of a tick's stop costs either debugger the status.
    assert mode or pick(debugger, "exited normally", "exited with status = 0") in transcript.output


@slow
@pytest.mark.parametrize("mode", MODES)
def test_hooks_count_routine_signals_pass_and_a_breakpoint_is_shown(debugger, folder, mode):
    names = ["Calls.Hot"]
    with breaks.Listener(paths.NET10, folder) as listener:
        lines = [*breaks.counters(names), "bpmd Program.Done", listener.cue(debugger, "tiers throws done")]
        lines += [f"clrprof -seconds 200 -hz 500 {mode} --json", "bt 1", breaks.LIST]
        transcript = debugger.launched(listener.pid, lines)
        assert transcript.answers[0]["ended_by"] == "stop"
        shown, _, backtrace = transcript.stdout.partition('{"command":"clrprof"')
        assert "Managed breakpoint 2, hit 1" in transcript.output
        assert pick(debugger, "hit Breakpoint", "stop reason = breakpoint") in shown
        assert re.search(r"#0.*Breaks.Program.Done", backtrace)
        breaks.assert_counts(breaks.listed(transcript, [*names, "Done"]), breaks.reported(listener.read_line()))


@contextmanager
def terminal_of(debugger, arguments, after=()):
    options = pick(debugger, ["-nx", "-q"], ["-x", "--no-use-colors", "-O", "settings set auto-confirm true"])
    environment = paths.clean_environment(TERM="dumb", **debugger.environment)
    command = [debugger.name, *map(str, arguments), *options, *map(str, after)]
    with pexpect.spawn(
        str(paths.INSTALLED_CLI), command, env=environment, dimensions=(5000, 500), timeout=12
    ) as terminal:
        yield terminal


def interrupt_profiles(debugger, terminal, mode):
    for _ in range(5):
        terminal.sendline("eeversion")
        terminal.expect_exact("Workstation mode")
        terminal.sendline(f"clrprof -seconds 1000 {mode} --json")
        terminal.expect_exact("--json")
        time.sleep(1.5)  # nothing shows that sampling has begun
        terminal.sendintr()
        terminal.expect(r'"ended_by":"(\w+)"')
        assert terminal.match[1] == b"interrupt"
        assert not re.search(rb"signal|stopped|Exception", terminal.before)
        terminal.expect_exact('"warnings"')
    terminal.sendline(f"clrprof -seconds 0.2 {mode} --json")
    terminal.expect_exact('"ended_by":"time"')
    # Ctrl-C is the debugger's again.
    terminal.sendline("continue")
    terminal.expect_exact(pick(debugger, "Continuing", "resuming"))
    time.sleep(0.5)
    terminal.sendintr()
    terminal.expect_exact(pick(debugger, "received signal SIGINT", "signal SIGSTOP"))


@slow
@pytest.mark.parametrize("mode", MODES)
def test_ctrl_c_keeps_the_profile_and_spares_the_process(debugger, burn, mode):
    with terminal_of(debugger, ["-p", burn.pid]) as terminal:
        terminal.expect_exact(pick(debugger, "(gdb) ", "Architecture set"))
        interrupt_profiles(debugger, terminal, mode)
        terminal.sendline("detach")
        terminal.expect_exact("detached")
    assert_unharmed(burn)


@slow
@pytest.mark.parametrize("mode", MODES)
def test_ctrl_c_with_a_process_that_has_the_terminal(debugger, mode):
    program = ["--", paths.runtime_root(paths.NET10) / "dotnet", breaks.APP, "done", "listen"]
    with terminal_of(debugger, [], program) as terminal:
        terminal.expect_exact(pick(debugger, "(gdb) ", "Current executable"))
        terminal.sendline("bpmd Program.Done")
        terminal.sendline("run")
        terminal.expect_exact(pick(debugger, "hit Breakpoint", "stop reason = breakpoint"))
        time.sleep(1)  # lldb takes the terminal back after it has shown the stop
        interrupt_profiles(debugger, terminal, mode)


@slow
def test_a_signal_for_the_user_ends_the_run(debugger, burn):
    send = f"{pick(debugger, 'shell', 'platform shell')} kill -{signal.SIGUSR1.value} {burn.pid}"
    transcript = debugger.launched(burn.pid, [send, "clrprof -seconds 100 --json", "kill"])
    assert transcript.answers[0]["ended_by"] == "stop"
    assert "signal SIGUSR1" in transcript.output


@slow
def test_gdb_runs_all_threads_despite_its_settings(gdb, burn):
    lines = ["set scheduler-locking on", "clrprof -seconds 0.5 --json", "show scheduler-locking"]
    transcript = gdb.launched(burn.pid, lines)
    assert total(transcript.answers[0], "Burn.Work.Split(") > 0
    assert 'during execution is "on"' in transcript.stdout


class GroupLeader(Burn):
    """gdbserver sends its interrupt to the group that has the id of the process."""

    def command(self, app):
        return ["setsid", *super().command(app)]


@slow
def test_ticks_through_gdbserver(gdb, folder):
    with GroupLeader(paths.NET10, folder, DOTNET_PerfMapEnabled="0") as burn:
        burn.run_only("Split=10000000")
        command = ["gdbserver", "--once", "--attach", "127.0.0.1:0", str(burn.pid)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = next(line for line in server.stderr if line.startswith("Listening")).split()[-1]
                connect = f"target remote 127.0.0.1:{port}"
                transcript = gdb.bare(["set sysroot /", connect, "clrprof -seconds 1 -wall --json", "detach"])
            finally:
                server.kill()
        assert transcript.answers[0]["ended_by"] == "time"
        assert total(transcript.answers[0], "Burn.Work.Split(") > 0
        assert "received signal" not in transcript.output
        assert_unharmed(burn)


# What lldb's server does to a thread that has stopped for another reason just before its request.
LATE_STOP = """
import ctypes, os, signal, sys
libc, pid = ctypes.CDLL(None), int(sys.argv[1])
ATTACH, DETACH, TGKILL = 16, 17, 234
assert libc.ptrace(ATTACH, pid, None, None) == 0
os.waitpid(pid, 0)
assert libc.syscall(TGKILL, pid, pid, signal.SIGSTOP) == 0
assert libc.ptrace(DETACH, pid, None, None) == 0
"""


@pytest.mark.parametrize("is_preloaded", [False, True])
def test_a_stop_that_the_debugger_left_pending_does_not_outlive_it(is_preloaded):
    library = paths.existing(paths.INSTALLED_CLI.parents[1] / "lib/clrlens/libclrlens-preload.so")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        try:
            environment = {"LD_PRELOAD": str(library)} if is_preloaded else {}
            subprocess.run([sys.executable, "-c", LATE_STOP, str(process.pid)], env=environment, check=True)
            process.stdin.close()
            outcome = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT).si_code
            assert outcome == (os.CLD_EXITED if is_preloaded else os.CLD_STOPPED)
        finally:
            process.kill()
