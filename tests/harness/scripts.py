"""Runs a test's functions where the Python API runs: in plain Python, in gdb and in lldb.

Only a function's source goes there, so it may use no names but those of PRELUDE, and must suit Python 3.8.
"""

import inspect
import json
import shutil
import sys
import tempfile
import textwrap

import pytest

from harness import front_ends, paths

MARK = "result of the script: "
PRELUDE = """
import contextlib, json, os, signal, struct, sys, threading, time, warnings
import clrlens

warnings.simplefilter("error", clrlens.Notice)

@contextlib.contextmanager
def raises(kind, words=""):
    caught = []
    try:
        yield caught
    except kind as error:
        assert words in str(error), str(error)
        caught.append(error)
    assert caught, f"no {kind.__name__}"

def start(target, **options):
    return (clrlens.attach if isinstance(target, int) else clrlens.open)(target, **options)
"""


def script(opening, function, arguments):
    source = textwrap.dedent(inspect.getsource(function))
    call = f"{function.__name__}({opening}*json.loads({json.dumps(arguments, default=str)!r}))"
    return f"{PRELUDE}\n{source}\nprint('\\n{MARK}' + json.dumps({call}), flush=True)\n"


def result(transcript):
    lines = [line for line in transcript.stdout.split("\n") if line.startswith(MARK)]
    assert len(lines) == 1, transcript.output[-3000:]
    return json.loads(lines[0].removeprefix(MARK))


class Python:
    name = "python"

    def __init__(self, folder):
        self.program = shutil.which("python3", path=folder) if folder else sys.executable
        self.environment = {"PYTHONPATH": str(paths.existing(paths.PYTHON_PACKAGES))}

    def run(self, *arguments, stdin=""):
        return front_ends.run([self.program, *arguments], stdin, **self.environment)

    def call_bare(self, function, *arguments):
        """Gives what function(*arguments) returns."""
        return result(self.run("-", stdin=script("", function, arguments)))

    def call(self, target, function, *arguments):
        """Gives what function(session, *arguments) returns."""
        opening = f"start({target if isinstance(target, int) else str(target)!r}), "
        return result(self.run("-", stdin=script(opening, function, arguments)))


class InDebugger:
    def __init__(self, debugger):
        self.debugger = debugger
        self.name = debugger.name

    def call(self, target, function, *arguments):
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
            file.write(script("clrlens.current(), ", function, arguments))
            file.flush()
            line = f"{'python' if self.name == 'gdb' else 'script'} exec(open({file.name!r}).read(), {{}})"
            return result(self.debugger.launched(target, [line], follows=False))


@pytest.fixture(scope="session")
def python(request):
    return Python(request.config.getoption("--debuggers"))


@pytest.fixture
def host(request):
    """Parametrise it indirectly, with "python", "gdb" or "lldb"."""
    found = request.getfixturevalue(request.param)
    return found if request.param == "python" else InDebugger(found)


def everywhere(*quick):
    """Each host, live and on a dump, on each major version. Only the `quick` pairs, on .NET 10, are not slow."""
    cases = [
        pytest.param(
            host, kind, major, marks=() if (host, kind) in quick and major == paths.NET10 else pytest.mark.slow
        )
        for host in ("python", "gdb", "lldb")
        for kind in ("heap", "live")
        for major in paths.MAJORS
    ]
    return pytest.mark.parametrize(("host", "kind", "major"), cases, indirect=["host"])
