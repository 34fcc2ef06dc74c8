"""Each reason for a refused attach is named. Those of Yama need a setting of the machine, and have unit tests."""

import os
from pathlib import Path

import pytest
from harness import front_ends, paths, unprivileged
from harness.debuggee import Debuggee


class Idle(Debuggee):
    def __init__(self, folder, prefix=()):
        self.prefix = prefix
        super().__init__(paths.NET10, folder, paths.IDLE, DOTNET_ROLL_FORWARD="Major")

    def command(self, app):
        return [*self.prefix, *super().command(app)]


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with Idle(tmp_path_factory.mktemp("idle")) as process:
        yield process
        assert process.ask("ping") == "pong"


def refusal(prefix, program, pid):
    transcript = front_ends.run([*prefix, program, "-p", pid, "clrthreads", "--json"])
    assert (transcript.status, transcript.answers[0]["error"]["code"]) == (1, "permission")
    return transcript.stderr


def test_another_user(idle):
    """As root, ask as nobody. As anyone else, ask about the first process, which is root's."""
    with unprivileged.PublicCopy(paths.INSTALLED_CLI) as program:
        message = refusal(unprivileged.AS_NOBODY, program, idle.pid) if os.geteuid() == 0 else refusal([], program, 1)
    assert "it belongs to another user (uid 0, and clrlens has " in message
    assert "CAP_SYS_PTRACE" in message


def test_root_without_the_capability(idle):
    message = refusal(unprivileged.without("sys_ptrace"), paths.INSTALLED_CLI, idle.pid if os.geteuid() == 0 else 1)
    assert "with CAP_SYS_PTRACE" in message
    assert ("it has capabilities that clrlens lacks" in message) == (os.geteuid() == 0)


def test_not_dumpable(gdb, folder):
    prefix = unprivileged.without("sys_ptrace")
    with Idle(folder, prefix) as process:
        assert process.ask("undumpable") == "0"
        assert "it is not dumpable" in refusal(prefix, paths.INSTALLED_CLI, process.pid)
        launched = gdb.batch([*prefix, paths.INSTALLED_CLI, "gdb", "-p", process.pid], [], "")
        assert "it is not dumpable" in launched.stderr
        assert process.ask("ping") == "pong"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (unprivileged.SYS_PTRACE, "a seccomp filter forbids clrlens to call ptrace"),
        (unprivileged.SYS_PROCESS_VM_READV, "process_vm_readv is refused"),
    ],
)
def test_seccomp(idle, call, words):
    assert words in refusal(unprivileged.without_call(call), paths.INSTALLED_CLI, idle.pid)


def test_ps_counts_what_it_may_not_read(folder):
    prefix = unprivileged.without("sys_ptrace", "sys_admin", "perfmon")
    with Idle(folder, prefix) as process:
        before = front_ends.run([*prefix, paths.INSTALLED_CLI, "ps", "--json"]).answers[0]
        assert process.ask("undumpable") == "0"
        transcript = front_ends.run([*prefix, paths.INSTALLED_CLI, "ps", "--json"])
        text = front_ends.run([*prefix, paths.INSTALLED_CLI, "ps"]).stdout
        arguments = Path(f"/proc/{process.pid}/cmdline").read_text().split("\0")[:-1]
    seen = [
        (each["readable"], each["version"], each["arguments"])
        for answer in (before, transcript.answers[0])
        for each in answer["processes"]
        if each["pid"] == process.pid
    ]
    assert seen == [(True, paths.NET10, arguments), (False, None, arguments)]
    assert (transcript.status, transcript.answers[0]["unreadable"] > 0) == (3, True)
    assert "Not readable" in text
