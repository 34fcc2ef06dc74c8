"""Runs the Tracee under jittrace."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import paths, runtime_logs
from harness.debuggee import Debuggee, debuggee_environment
from harness.front_ends import Transcript

TRACEE = paths.DEBUGGEES / "tracee/Tracee.dll"
SLOW = pytest.mark.slow
QUICK = [("gdb", paths.NET10), ("lldb", paths.NET11)]
PAIRS = [
    pytest.param((name, version), id=f"{name}-{version}", marks=() if (name, version) in QUICK else SLOW)
    for name in ["gdb", "lldb"]
    for version in paths.RUNTIMES
]
EXIT_STATUS = {"gdb": "exited with code 07", "lldb": "exited with status = 7"}


def read_records(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def compiled_bodies(folder, pid):
    """What the runtime logged of the JIT's work."""
    return [body for body in runtime_logs.perf_map(SimpleNamespace(folder=folder, pid=pid)) if not body.is_stub]


def launch(debugger, version, folder, lines, *arguments, **settings):
    """Run the debugger's lines with the Tracee as its program."""
    program = [paths.runtime_root(version) / "dotnet", paths.existing(TRACEE), *arguments]
    after = ["--args" if debugger.name == "gdb" else "--", *program]
    return debugger.bare(lines, after=after, **debuggee_environment(version, folder) | settings)


@dataclass
class Trace:
    path: Path
    transcript: Transcript

    def __post_init__(self):
        self.records = read_records(self.path)
        self.report = json.loads(self.transcript.stdout[self.transcript.stdout.index('{"pid"') :].split("\n")[0])
        self.logged = compiled_bodies(self.path.parent, self.report["pid"])

    def all(self, name):
        return [record for record in self.records if record["function"]["name"] == name]

    def only(self, name):
        (record,) = self.all(name)
        return record


def assert_same_compilations(records, logged):
    traced = [(int(each["start"], 16), each["native_size"], each["tier"], each["function"]["name"]) for each in records]
    expected = Counter((body.start, body.size, body.tier, body.name) for body in logged)
    # The runtime closes its log as it shuts down, while its background thread may go on promoting methods.
    while traced and traced[-1] not in expected and records[len(traced) - 1]["background"]:
        traced.pop()
    assert Counter(traced) == expected


class WaitingTracee(Debuggee):
    def __init__(self, version, folder):
        super().__init__(version, folder, TRACEE)
        self.before = len(compiled_bodies(folder, self.pid))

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


def logged_in(folder):
    """The same for the one process that ran there."""
    (log,) = folder.glob("jit-*.dump")
    return compiled_bodies(folder, int(log.stem[4:]))
