"""Runs commands in the CLI, gdb and lldb, through one interface."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness import paths, schemas

TIMEOUT = 300
# Said of gcore, default kernel cores, and heap dumps with a composite image. test_dump_kinds.py checks where.
BY_SHAPE = "this dump does not record which builds of its assemblies ran"


@dataclass
class Transcript:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @cached_property
    def answers(self):
        found = [schemas.parse(line) for line in self.stdout.split("\n") if line.startswith('{"command"')]
        for answer in found:
            answer["warnings"] = [each for each in answer["warnings"] if not each.startswith(BY_SHAPE)]
        return found


def run(arguments, stdin="", **environment):
    done = subprocess.run(
        [str(argument) for argument in arguments],
        input=stdin if isinstance(stdin, bytes) else stdin.encode(),
        capture_output=True,
        timeout=TIMEOUT,
        env=paths.clean_environment(**environment),
    )
    transcript = Transcript(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
    assert done.returncode >= 0, f"killed by signal {-done.returncode}:\n{transcript.output[-3000:]}"
    assert "Sanitizer" not in transcript.stderr, transcript.stderr
    assert "runtime error:" not in transcript.stderr, transcript.stderr
    return transcript


def target_arguments(target):
    """A target is a pid or the path of a core."""
    return ["-p", target] if isinstance(target, int) else [target]


class FrontEnd:
    def run(self, target, *commands, search=(), stdin=""):
        """Run clrlens commands on the target."""
        raise NotImplementedError

    def answers(self, target, *commands, **options):
        transcript = self.run(target, *(f"{command} --json" for command in commands), **options)
        assert len(transcript.answers) == len(commands), transcript.output[-3000:]
        return transcript.answers

    def complete(self, target, *commands, **options):
        """The JSON answers, none of which may be partial."""
        answers = self.answers(target, *commands, **options)
        for answer in answers:
            assert (answer["complete"], answer["warnings"], answer.get("error")) == (True, [], None)
        return answers

    def look_up(self, target, addresses, **options):
        """ip2md's results, for addresses given on standard input."""
        lines = "".join(f"{address:x}\n" for address in addresses)
        results = self.complete(target, "ip2md -", stdin=lines, **options)[0]["results"]
        assert [int(result["address"], 16) for result in results] == list(addresses)
        return results


def search_arguments(search):
    return [word for folder in search for word in ("--search", folder)]


class Cli(FrontEnd):
    name = "cli"

    def __init__(self, program):
        self.program = paths.existing(Path(program).resolve())

    def __call__(self, *arguments, stdin=""):
        return run([self.program, *arguments], stdin)

    def run(self, target, *commands, search=(), stdin=""):
        options = [word for command in commands for word in ("-c", command)]
        return self(*search_arguments(search), *target_arguments(target), *options, stdin=stdin)


class Debugger(FrontEnd):
    def __init__(self, folder=None):
        self.program = shutil.which(self.name, path=folder)
        assert self.program, f"{self.name} is missing: run scripts/setup"
        self.environment = {"PATH": f"{Path(self.program).parent}:/usr/bin:/bin"}
        self.init_line = run([paths.existing(paths.INSTALLED_CLI), "init", self.name]).stdout.strip()

    def run(self, target, *commands, search=(), stdin=""):
        return self.launched(target, [f"clr {command}" for command in commands], search, stdin)

    def launched(self, target, lines, search=(), stdin="", follows=True):
        """Run the debugger's own command lines, in a debugger that `clrlens gdb` or `clrlens lldb` opened."""
        launcher = [paths.INSTALLED_CLI, *search_arguments(search), self.name, *target_arguments(target)]
        launcher += [] if follows else [self.early_flag, "clrsymbols off", self.early_flag, "clrsignals off"]
        return self.batch(launcher, lines, stdin)

    def bare(self, lines, *arguments, after=(), **environment):
        """The same in a debugger that was started by hand, and loads the extension with the printed line."""
        lines = [self.init_line, *self.preamble, *lines]
        return self.batch([self.program, *arguments], lines, "", after, **environment)


class Gdb(Debugger):
    name = "gdb"
    early_flag = "-iex"
    preamble = ()

    def batch(self, command, lines, stdin, after=(), **environment):
        options = [word for line in lines for word in ("-ex", line)]
        return run(
            [*command, "-nx", "-batch", "-iex", "set debuginfod enabled off", *options, *after],
            stdin,
            **(environment | self.environment),
        )


class Lldb(Debugger):
    name = "lldb"
    early_flag = "-O"
    preamble = ("settings set target.parallel-module-load false",)

    def batch(self, command, lines, stdin, after=(), **environment):
        # A sourced file can go on after an error or a stop, which -o cannot.
        with tempfile.NamedTemporaryFile("w", suffix=".lldb") as script:
            script.write("".join(f"{line}\n" for line in lines))
            script.flush()
            options = [
                "-x",
                "-O",
                "settings set symbols.enable-external-lookup false",
                "-O",
                "settings set auto-confirm true",
            ]
            options += ["-o", f"command source -e false -c false {script.name}", "-o", "quit"]
            return run([*command, *options, *after], stdin, **(environment | self.environment))
