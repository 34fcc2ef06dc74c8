"""Dumps of a running debuggee, by each program that writes them."""

import re
import resource
import shutil
import signal
from pathlib import Path

from harness import front_ends, paths, sos

TIMEOUT = 120

CREATEDUMP_FLAGS = {"full": "--full", "heap": "--withheap", "mini": "--normal", "triage": "--triage"}
# Values of /proc/PID/coredump_filter. Either kind ends the process.
KERNEL_FILTERS = {"kernel": 0x33, "kernel-0x3f": 0x3F}
# "collect" is dotnet-dump's default, which the process itself has createdump write.
KINDS = [*CREATEDUMP_FLAGS, "collect", "gcore", *KERNEL_FILTERS]


def write_dump(debuggee, kind, path):
    if kind in CREATEDUMP_FLAGS:
        createdump = paths.framework(debuggee.version, debuggee.root) / "createdump"
        run([createdump, CREATEDUMP_FLAGS[kind], "-f", path, debuggee.pid])
    elif kind == "collect":
        arguments = [*sos.tool(), "collect", "-p", debuggee.pid, "-o", path]
        run(arguments, TMPDIR=str(debuggee.folder), DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    elif kind == "gcore":
        gcore(debuggee.pid, path)
    else:
        kernel_core(debuggee.process, path, KERNEL_FILTERS[kind])
    return paths.existing(path)


def run(arguments, **environment):
    transcript = front_ends.run(arguments, **environment)
    assert transcript.status == 0, transcript.output


def gcore(pid, path):
    options = ["-nx", "-batch", "--readnever", "-iex", "set debuginfod enabled off"]
    run(["gdb", *options, "-p", pid, "-ex", f"gcore {path}"])


def allow_kernel_core(pid, coredump_filter=KERNEL_FILTERS["kernel"]):
    """Only the process's own settings are changed. Gives the function that collects the core once it is dead."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    assert re.fullmatch("core[^/]*", pattern), (
        f"kernel.core_pattern is '{pattern}'. This test needs the kernel to write cores into a process's own folder"
    )
    resource.prlimit(pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    Path(f"/proc/{pid}/coredump_filter").write_text(hex(coredump_filter))
    folder = Path(f"/proc/{pid}/cwd").resolve()
    before = set(folder.glob("core*"))

    def collect(path):
        (core,) = set(folder.glob("core*")) - before
        return Path(shutil.move(core, path))

    return collect


def kernel_core(process, path, coredump_filter=KERNEL_FILTERS["kernel"]):
    """The runtime has no handler for SIGSYS, so the process dies just as it stood."""
    collect = allow_kernel_core(process.pid, coredump_filter)
    process.send_signal(signal.SIGSYS)
    assert process.wait(TIMEOUT) == -signal.SIGSYS
    return collect(path)
