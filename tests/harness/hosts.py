"""Runtimes in other hosts, and other runtimes. scripts/hosts.sh installs and builds them."""

import json
import subprocess
from pathlib import Path

from harness import paths
from harness.debuggee import Debuggee
from harness.scenes import wait_until_asleep

ANCIENT_RUNTIMES = ["3.1.32", "6.0.36"]
NATIVE_AOT_VERSIONS = ["10.0.16", "11.0.0"]
OLD_SINGLE_FILE_VERSION = "6.0.36"
HOST = paths.DEBUGGEES / "guest/host"
MONO = paths.DEPS / "mono/usr"


class Program(Debuggee):
    """Any program that prints a report and then waits for input."""

    def __init__(self, folder, program, *arguments, version=None, root=None, **settings):
        self.version = version
        self.root = root
        self.folder = Path(folder)
        self.process = subprocess.Popen(
            [paths.existing(program), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=paths.clean_environment(TMPDIR=str(folder), DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", **settings),
            cwd=folder,
        )
        self.pid = self.process.pid
        try:
            self.report = json.loads(self.read_line())
            wait_until_asleep(self.pid)
        except BaseException:
            self.close()
            raise


def coreclr(version):
    return (paths.framework(version) / "libcoreclr.so").resolve()


def hostfxr(version):
    return (paths.runtime_root(version) / f"host/fxr/{version}/libhostfxr.so").resolve()


def listed(cli, pid):
    """What ps says of a process: (kind, version, runtime), or None."""
    processes = cli("ps", "--json").answers[0]["processes"]
    return next(((each["kind"], each["version"], each["runtime"]) for each in processes if each["pid"] == pid), None)


def refusal(front_end, target):
    """The error of a command, as (code, message). The front end must live on."""
    error = front_end.answers(target, "clrthreads")[0]["error"]
    return error["code"], error["message"]
