"""Starts a .NET debuggee and talks to it."""

import json
import select
import subprocess
from pathlib import Path

from harness import dump_kinds, paths

TIMEOUT = 120


def debuggee_environment(version, folder):
    settings = {
        "TMPDIR": str(folder),
        "DOTNET_PerfMapEnabled": "1",
        "DOTNET_PerfMapJitDumpPath": str(folder),
        # Log each stub. 10.0.0 abandons its jitdump when it logs a whole block of them.
        "DOTNET_PerfMapStubGranularity": "2",
        "STACKS_RELAYS": str(paths.DEBUGGEES),
        "ZOO_DEBUG_PLUGIN": str(paths.existing(paths.DEBUGGEES / "debug/Plugin.dll")),
    }
    if version in paths.RUNTIMES:
        settings["ZOO_PRECOMPILED_PLUGIN"] = str(paths.precompiled_plugin(version))
    return paths.clean_environment(**settings)


class Debuggee:
    """A running process that has printed its report. Use it in a `with` block."""

    def __init__(self, version, folder, app=paths.ZOO, root=None, **settings):
        self.version = version
        self.folder = Path(folder)
        self.root = root or paths.runtime_root(version)
        self.process = subprocess.Popen(
            self.command(app),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=debuggee_environment(version, folder) | settings,
            cwd=folder,
        )
        self.pid = self.process.pid
        try:
            self.report = json.loads(self.read_line())
            assert self.report["version"] == version
        except BaseException:
            self.close()
            raise

    def command(self, app):
        return [self.root / "dotnet", paths.existing(app)]

    def read_line(self):
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "the debuggee does not answer"
        return self.process.stdout.readline().decode().strip()

    def send(self, command):
        self.process.stdin.write(f"{command}\n".encode())

    def ask(self, command):
        self.send(command)
        return self.read_line()

    def settle(self):
        """Return once the runtime compiles nothing more. The first round itself calls new methods."""
        for _ in range(2):
            assert self.ask("quiet") == "quiet"

    def dump(self, kind, name=None):
        """Write a dump of one of dump_kinds.KINDS."""
        return dump_kinds.write_dump(self, kind, self.folder / (name or f"{kind}.core"))

    def handle_target(self, handle):
        """The address of a GC handle's object."""
        with open(f"/proc/{self.pid}/mem", "rb") as memory:
            memory.seek(handle)
            return int.from_bytes(memory.read(8), "little")

    def method(self, label):
        return self.report["methods"][label]

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
