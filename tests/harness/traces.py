"""Runs the Tracee under jittrace."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from harness import paths, runtime_logs
from harness.debuggee import debuggee_environment
from harness.front_ends import Transcript

TRACEE = paths.DEBUGGEES / "tracee/Tracee.dll"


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
