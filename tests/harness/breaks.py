"""Runs Breaks under a debugger. The program counts for itself what each breakpoint should count."""

import json
import re

from harness import paths
from harness.debuggee import Debuggee
from harness.scenes import source_line

APP = paths.DEBUGGEES / "breaks/Breaks.dll"
ASYNC_APP = paths.DEBUGGEES / "breaks-runtime-async/Breaks.dll"
LIST = "bpmd -list --json"


def precompiled(version):
    return paths.existing(paths.DEBUGGEES / f"precompiled-{version}/Breaks.dll")


def line(text):
    return source_line("Lines.cs", text, "Breaks")[1]


def place(name):
    """What bpmd calls the thing that the program counts under this name."""
    return f"Lines.cs:{line(json.dumps(name))}" if name.startswith("line ") else name


def counters(names):
    return [f"bpmd -count {place(name)}" for name in names]


def launch(debugger, version, lines, scenes, app=APP, **settings):
    program = [paths.runtime_root(version) / "dotnet", paths.existing(app), *scenes]
    return debugger.batch([paths.INSTALLED_CLI, debugger.name], lines, "", ["--", *program], **settings)


def reported(text):
    reports = re.findall(r'\{"counts".*\}', text)
    assert reports, text[-3000:]
    return json.loads(reports[-1])["counts"]


def listed(transcript, names):
    """The breakpoints of the last answer, under the names in their order."""
    assert transcript.answers, transcript.output[-3000:]
    return dict(zip(names, transcript.answers[-1]["breakpoints"], strict=True))


def assert_counts(breakpoints, counts):
    assert {name: each["hits"] for name, each in breakpoints.items()} == {name: counts[name] for name in breakpoints}


def count(debugger, version, names, scenes, **options):
    """Count in a process that the debugger starts, and hold each count to the program's own."""
    lines = [*counters(names), "bpmd Program.Done", "run", LIST, "continue"]
    transcript = launch(debugger, version, lines, [*scenes, "done"], **options)
    breakpoints = listed(transcript, [*names, "Done"])
    assert_counts(breakpoints, reported(transcript.stdout))
    return breakpoints, transcript


def tiers_hit(breakpoint):
    return [body["tier"] for body in breakpoint["bodies"] if body["hits"]]


class Listener(Debuggee):
    """Plays the scenes on each line of its input, under the default W^X."""

    def __init__(self, version, folder):
        super().__init__(version, folder, APP, DOTNET_PerfMapEnabled="0")

    def command(self, app):
        return [*super().command(app), "listen"]

    def play(self, scenes):
        return reported(self.ask(scenes))

    def cue(self, debugger, scenes):
        """A command of the debugger that has it play them once it runs on."""
        file = self.folder / scenes.replace("/", "-")[:100].replace(" ", "-")
        file.write_text(f"{scenes}\n")
        return f"{'shell' if debugger.name == 'gdb' else 'platform shell'} cp {file} /proc/{self.pid}/fd/0"
