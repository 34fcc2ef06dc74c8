"""The CLI leaves a live process as it found it."""

import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pexpect
import pytest
from harness import paths, schemas
from harness.debuggee import Debuggee

# glibc and the runtime use the first few real-time signals.
QUEUED_SIGNAL = signal.SIGRTMIN + 6


def thread_statuses(pid):
    statuses = []
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        try:
            statuses.append(dict(line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line))
        except (FileNotFoundError, ProcessLookupError):
            continue
    return statuses


def states(pid):
    return {status["State"][0] for status in thread_statuses(pid)}


def is_traced(pid):
    return any(status["TracerPid"] != "0" for status in thread_statuses(pid))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start(cli, *arguments, **options):
    return subprocess.Popen([cli.program, *map(str, arguments)], env=paths.clean_environment(), **options)


def catch_while_holding(cli, zoo, folder):
    """Start a long command, and freeze it at a moment when it holds the process."""
    addresses = folder / "addresses"
    addresses.write_text(f"{zoo.method('Hot')['entry']:x}\n" * 400_000)
    with addresses.open() as lines:
        process = start(
            cli, "-p", zoo.pid, "ip2md", "-short", "-", stdin=lines, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
    while states(zoo.pid) != {"t"}:
        assert process.poll() is None
    process.send_signal(signal.SIGSTOP)
    eventually(lambda: states(process.pid) == {"T"})
    assert states(zoo.pid) == {"t"}
    return process


def test_a_stopped_process_stays_stopped(cli, own_zoo):
    os.kill(own_zoo.pid, signal.SIGSTOP)
    eventually(lambda: states(own_zoo.pid) == {"T"})
    assert cli.complete(own_zoo.pid, "codeheaps", "codeheaps")[1]["heaps"]
    own_zoo.send("ping")
    eventually(lambda: states(own_zoo.pid) == {"T"})
    assert not is_traced(own_zoo.pid)
    os.kill(own_zoo.pid, signal.SIGCONT)
    assert own_zoo.read_line() == "pong"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_process_runs_on_after_we_are_ended(cli, own_zoo, folder, ending):
    with catch_while_holding(cli, own_zoo, folder) as process:
        process.send_signal(ending)
        process.send_signal(signal.SIGCONT)
        message = process.communicate()[1]
    assert (process.returncode, message) == (
        (1, b"clrlens: interrupted\n") if ending == signal.SIGINT else (-ending, b"")
    )
    assert own_zoo.ask("ping") == "pong"
    assert not is_traced(own_zoo.pid)


def test_a_process_that_dies_midway(cli, own_zoo, folder):
    with catch_while_holding(cli, own_zoo, folder) as process:
        own_zoo.process.kill()
        process.send_signal(signal.SIGCONT)
        process.communicate(timeout=60)
    assert process.returncode in (0, 1, 3)
    assert own_zoo.process.wait(timeout=60) == -signal.SIGKILL


def test_a_process_that_dies_while_its_heap_is_read(cli, own_zoo):
    """The command may also end before it is caught, or have read all that it needs; but it never answers wrongly."""
    own_zoo.settle()
    (whole,) = cli.complete(own_zoo.pid, "dumpheap -stat")
    commands = ["-c", "dumpheap -stat --json"] * 2000
    with start(cli, "-p", own_zoo.pid, *commands, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        answers = [schemas.parse(process.stdout.readline())]
        while states(own_zoo.pid) != {"t"}:
            assert process.poll() is None
        own_zoo.process.kill()
        answers += map(schemas.parse, process.stdout)
        message = process.stderr.read()
    assert process.returncode == 1
    assert re.search(f"process {own_zoo.pid}( exited while it was being read|, or it has exited)", message)
    assert [answer for answer in answers if answer["complete"] and answer != whole] == []


def test_no_signal_is_lost(cli, own_zoo):
    """Signals rain on the process while clrlens attaches, and is often killed, over and over."""
    assert own_zoo.ask(f"listen={QUEUED_SIGNAL}") == "listening"
    generator = random.Random(1)
    sent = completed = 0
    for round_number in range(300):
        limit = generator.randrange(400) if round_number % 2 else None
        with start(cli, "-p", own_zoo.pid, "codeheaps", stdout=subprocess.DEVNULL) as process:
            for count in range(1000):
                if process.poll() is not None or count == limit:
                    break
                os.kill(own_zoo.pid, QUEUED_SIGNAL)
                sent += 1
                time.sleep(0.00002)
            if limit is not None:
                process.kill()
        completed += process.returncode == 0
        eventually(lambda sent=sent: int(own_zoo.ask("signals")) == sent)
    assert completed >= 150


def test_threads_that_come_and_go(cli, own_zoo):
    assert own_zoo.ask("threads") == "threads"
    assert len(cli.complete(own_zoo.pid, *["codeheaps"] * 300)) == 300
    assert own_zoo.ask("ping") == "pong"


def test_not_held_while_the_output_is_blocked(cli, own_zoo):
    with start(
        cli, "-p", own_zoo.pid, "ip2md", *[f"{own_zoo.method('Hot')['entry']:x}"] * 5000, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.read(8) == b"Address:"
        assert own_zoo.ask("ping") == "pong"
        assert process.poll() is None
        assert process.stdout.read().count(b"Zoo.Tiers.Hot") == 5000


def test_held_only_during_a_command_and_fresh_afterwards(cli, own_zoo, folder):
    environment = paths.clean_environment(XDG_STATE_HOME=str(folder))
    with pexpect.spawn(str(cli.program), ["-p", str(own_zoo.pid)], env=environment, timeout=60) as terminal:
        for expected in ("Not JITTED yet", "JITTED Code Address"):
            terminal.expect_exact("(clrlens) ")
            terminal.sendline("name2ee Zoo!Zoo.Tiers.Late")
            terminal.expect_exact(expected)
            assert not is_traced(own_zoo.pid)
            assert own_zoo.ask("late") == "late 0"


def test_a_thread_id_selects_that_thread(cli, own_zoo):
    spinner = int(own_zoo.ask("spin"))
    assert cli.complete(spinner, "ip2md $pc")[0]["results"][0]["method"] == "Zoo.Program.Spin(Int32)"


def test_already_traced(cli, gdb, lldb, own_zoo, folder):
    with catch_while_holding(cli, own_zoo, folder) as process:
        (answer,) = cli.answers(own_zoo.pid, "codeheaps")
        refusals = [debugger.run(own_zoo.pid, "codeheaps") for debugger in (gdb, lldb)]
        process.kill()
    assert answer["error"]["code"] == "permission"
    assert f"already traced by process {process.pid} (clrlens)" in answer["error"]["message"]
    assert {(each.status, each.stderr) for each in refusals} == {(1, f"clrlens: {answer['error']['message']}\n")}
    assert own_zoo.ask("ping") == "pong"


def test_it_works_without_the_runtimes_diagnostics(front_end, folder):
    with Debuggee(paths.NET10, folder, paths.IDLE, DOTNET_ROLL_FORWARD="Major", DOTNET_EnableDiagnostics="0") as idle:
        assert not list(folder.glob("dotnet-diagnostic-*"))
        (thread,) = front_end.complete(idle.pid, "clrstack")[0]["threads"]
        assert thread["frames"][-1]["method"] == "Program.<Main>$(System.String[])"


def test_a_thread_in_uninterruptible_sleep(cli, gdb, folder):
    os.mkfifo(folder / "pipe")
    with Debuggee(paths.NET10, folder, paths.IDLE, DOTNET_ROLL_FORWARD="Major") as idle:
        stuck = int(idle.ask(f"vfork={folder}/pipe"))
        try:
            eventually(lambda: Path(f"/proc/{idle.pid}/task/{stuck}/children").read_text() and "D" in states(idle.pid))
            listing, stacks = cli.answers(idle.pid, "clrthreads", "clrstack -all")
            refusal = gdb.run(idle.pid, "clrthreads")
            assert idle.ask("ping") == "pong"
            assert not is_traced(idle.pid)
        finally:
            (folder / "pipe").write_text("")
        assert idle.read_line() == "spawned 0"
    message = f"thread {stuck} is in uninterruptible sleep"
    assert [each["name"] for each in listing["threads"] if each["os_id"] == stuck] == ["vfork"]
    assert not stacks["complete"]
    (thread,) = (each for each in stacks["threads"] if not each["complete"])
    assert (thread["os_id"], message in thread["reason"]) == (stuck, True)
    assert any("SpawnThrough" in frame["method"] for frame in thread["frames"])
    assert (refusal.status, message in refusal.stderr) == (1, True)


@pytest.mark.slow
def test_a_thousand_rounds_lose_no_request(cli, major, folder):
    with Debuggee(major, folder, paths.SERVICE, DOTNET_PerfMapEnabled="0") as service:
        before = int(service.ask("count"))
        for _ in range(1000):
            (answer,) = cli.answers(service.pid, "clrstack -all")
            assert len(answer["threads"]) > 4
            assert [each["reason"] for each in answer["threads"] if not each["complete"]] == []
            # Names are objects, which a GC may be moving.
            assert [each for each in answer["warnings"] if not each.startswith("cannot read a thread's name")] == []
        assert not is_traced(service.pid)
        tally = json.loads(service.ask("finish"))
    assert tally["sent"] > before + 1000
    assert tally == dict.fromkeys(("sent", "received", "served"), tally["sent"]) | {"wrong": 0, "failed": 0}


@pytest.mark.slow
def test_the_service_counts_what_it_loses(folder):
    with Debuggee(paths.NET10, folder, paths.SERVICE, DOTNET_PerfMapEnabled="0") as service:
        service.ask("misbehave")
        tally = json.loads(service.ask("finish"))
    assert (tally["wrong"], tally["failed"], tally["served"]) == (1, 1, tally["sent"] - 2)
