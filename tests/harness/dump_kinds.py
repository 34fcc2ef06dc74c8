"""Dumps of a running debuggee, by each program that writes them."""

import contextlib
import ctypes
import os
import re
import resource
import shutil
import signal
import time
from pathlib import Path

from harness import front_ends, paths, sos

TIMEOUT = 120

CREATEDUMP_FLAGS = {"full": "--full", "heap": "--withheap", "mini": "--normal", "triage": "--triage"}
# Values of /proc/PID/coredump_filter. Either kind ends the process.
KERNEL_FILTERS = {"kernel": 0x33, "kernel-0x3f": 0x3F}
# dotnet-dump has the running process write these itself.
COLLECT_TYPES = {"collect": "Full", "collect-heap": "Heap", "collect-mini": "Mini"}
KINDS = [*CREATEDUMP_FLAGS, *COLLECT_TYPES, "gcore", *KERNEL_FILTERS]

PTRACE_CONT = 7
PTRACE_SEIZE = 0x4206
WAIT_FOR_ANY_KIND = 0x40000000


def write_dump(debuggee, kind, path):
    if kind in CREATEDUMP_FLAGS:
        createdump = paths.framework(debuggee.version, debuggee.root) / "createdump"
        was_stopped = is_stopped(debuggee.pid)
        run([createdump, CREATEDUMP_FLAGS[kind], "-f", path, debuggee.pid])
        # Now and then it leaves a busy process stopped. Any other gets no SIGCONT, which .NET would react to.
        if not was_stopped and is_stopping(debuggee.pid):
            os.kill(debuggee.pid, signal.SIGCONT)
    elif kind in COLLECT_TYPES:
        arguments = [*sos.tool(), "collect", "-p", debuggee.pid, "--type", COLLECT_TYPES[kind], "-o", path]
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
    if is_stopped(process.pid):
        let_one_thread_take_the_signal(process.pid)
    assert process.wait(TIMEOUT) == -signal.SIGSYS
    return collect(path)


def thread_states(pid):
    stats = Path(f"/proc/{pid}/task").glob("*/stat")
    return {int(each.parent.name): each.read_text().rpartition(")")[2].split()[0] for each in stats}


def is_stopped(pid):
    try:
        return set(thread_states(pid).values()) == {"T"}
    except (FileNotFoundError, ProcessLookupError):
        return False


def is_stopping(pid):
    """A thread's state is read before its signals, so it takes two looks to miss no SIGSTOP that is being taken."""
    for status in 2 * list(Path(f"/proc/{pid}/task").glob("*/status")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            state, pending = re.search(r"State:\t(\w).*SigPnd:\t(\w+)", status.read_text(), re.DOTALL).groups()
            if state == "T" or int(pending, 16) >> (signal.SIGSTOP - 1) & 1:
                return True
    return False


def stop(pid):
    """Hold the process still, so that all its dumps show one moment."""
    os.kill(pid, signal.SIGSTOP)
    deadline = time.monotonic() + TIMEOUT
    while not is_stopped(pid):
        assert time.monotonic() < deadline, "the debuggee does not stop"
        time.sleep(0.01)


def let_one_thread_take_the_signal(pid):
    """SIGCONT would let the others run for a moment."""
    libc = ctypes.CDLL(None)

    def ptrace(request, data):
        assert libc.ptrace(*map(ctypes.c_long, (request, pid, 0, data))) == 0

    ptrace(PTRACE_SEIZE, 0)
    signal_to_pass = 0
    while not signal_to_pass:
        # It also reports that it is stopped, and any SIGSTOP that an earlier tracer left.
        _, status = os.waitpid(pid, WAIT_FOR_ANY_KIND)
        signal_to_pass = signal.SIGSYS if os.WSTOPSIG(status) == signal.SIGSYS else 0
        ptrace(PTRACE_CONT, signal_to_pass)
