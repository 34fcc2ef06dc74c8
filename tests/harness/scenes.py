"""The Stacks debuggee: parked with a thread for each shape of stack, or dead."""

import functools
import json
import subprocess
import time
from pathlib import Path

from harness import paths, sos
from harness.debuggee import TIMEOUT, Debuggee, debuggee_environment

IN_HANDLERS = {"catch", "finally", "filter", "nested", "null", "divide", "precompiled", "embedded", "bytes"}


def wait_until_asleep(pid):
    """Return once no thread of the process runs."""
    deadline = time.monotonic() + TIMEOUT
    calm = 0
    while calm < 3:
        assert time.monotonic() < deadline, "the debuggee does not come to rest"
        time.sleep(0.05)
        try:
            states = {
                each.read_text().rpartition(")")[2].split()[0] for each in Path(f"/proc/{pid}/task").glob("*/stat")
            }
        except (FileNotFoundError, ProcessLookupError):
            states = set()
        calm = calm + 1 if states == {"S"} else 0


class Scenes(Debuggee):
    """`threads` has what each thread wrote down of itself, by name, and `exceptions` the same of some exceptions."""

    def __init__(self, version, folder, app=paths.STACKS, **settings):
        # No pool thread comes or goes, so that the process stays equal to its dumps.
        super().__init__(version, folder, app, DOTNET_ThreadPool_ThreadsToKeepAlive="-1", **settings)
        try:
            self.threads = json.loads(self.ask("scenes"))
            self.exceptions = json.loads(self.ask("exceptions"))
            wait_until_asleep(self.pid)
            self.heap = self.dump("heap")
        except BaseException:
            self.close()
            raise

    @functools.cached_property
    def full(self):
        return self.dump("full")

    @functools.cached_property
    def sos_stacks(self):
        """From the full dump: dotnet-dump dies on a dynamic method in a heap dump of .NET 10."""
        stacks = sos.stacks(self.full)
        # It also takes the line of cold code from the end of the hot part.
        frames = stacks[self.os_id("precompiled")]
        cold = next(i for i, ((_, _, name), _) in enumerate(frames) if "Relay.Pass" in name)
        frames[cold] = (frames[cold][0], source_line("Relay.cs", "action();", "Relay"))
        return stacks

    def target(self, kind):
        return self.pid if kind == "live" else getattr(self, kind)

    def os_id(self, name):
        return self.threads[name]["os_id"]

    def lines(self, name):
        """The lines of the frames below Park, as dotnet-dump has them."""
        return lines_below_park(place for _, place in self.sos_stacks[self.os_id(name)] if place)

    def check_lines(self, name, lines):
        """Hold them to dotnet-dump's, and to the thread's own StackTrace."""
        assert lines == self.lines(name) != [], name
        own = [(each["file"], each["line"]) for each in self.threads[name]["frames"] if each["file"]]
        if name in IN_HANDLERS:
            # StackTrace goes from a handler straight to the method that owns it.
            remaining = iter(lines)
            assert own, name
            assert all(line in remaining for line in own), name
        elif name != "normal finally":
            # There it gives the method's first line for the call of the block, which belongs to none.
            assert lines == own, name

    def check_own_stacks(self, answer):
        """Hold the lines of `clrstack -all` to the threads' own StackTraces, which leave out some frames."""
        threads = {thread["os_id"]: thread for thread in answer["threads"]}
        # A dump without the heap lacks a PDB that was loaded from bytes.
        for name in self.threads.keys() - {"bytes", "normal finally"}:
            frames = threads[self.os_id(name)]["frames"]
            ours = iter(lines_below_park((each["file"], each["line"]) for each in frames))
            own = [(each["file"], each["line"]) for each in self.threads[name]["frames"] if each["file"]]
            assert own or name not in ("plain", "catch", "recursion"), name
            assert all(line in ours for line in own), name


def lines_below_park(places):
    """The (file, line) pairs that Scenes.lines is to be compared with."""
    return [(file, line) for file, line in places if file and not file.endswith("Parking.cs")]


def crash(version, how, folder, **settings):
    """Let Stacks die. Gives its dump, the id of the thread that died, and what the runtime printed."""
    core = Path(folder) / f"{how}-{len(list(Path(folder).glob('*.core')))}.core"
    settings |= {
        "DOTNET_DbgEnableMiniDump": "1",
        "DOTNET_DbgMiniDumpName": str(core),
        "DOTNET_GCHeapHardLimit": "0x4000000",
    }
    done = subprocess.run(
        [paths.runtime_root(version) / "dotnet", paths.existing(paths.STACKS), f"crash={how}"],
        env=debuggee_environment(version, folder) | settings,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT,
    )
    assert done.returncode < 0, done.stdout + done.stderr
    return core, int(done.stdout.split(b"\n")[1]), done.stderr.decode()


def source_line(name, text, project="Stacks"):
    """The path of one of the debuggee's sources, and the number of its one line that has the text."""
    path = paths.ROOT / "tests/debuggees" / project / name
    (number,) = (number for number, line in enumerate(path.read_text().split("\n"), 1) if text in line)
    return str(path), number
