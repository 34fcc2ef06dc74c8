"""Times two commands in turn."""

import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import paths

# Where a run prints two of these, only the time between them counts.
STAMP = "date +@%s.%N"
TIMED_OUT = 124


def measure(command, stdin, check, settings, limit=None):
    """Seconds and peak resident megabytes of one run, whose output must pass `check` unless `limit` ends it."""
    environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", PATH="/usr/bin:/bin", **settings)
    with (
        open(stdin) as lines,
        tempfile.TemporaryFile(dir="/dev/shm") as output,
        tempfile.NamedTemporaryFile("r") as peak,
    ):
        # GNU time is small; a child of this process would start with our own resident size as its peak.
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        timed[5:5] = ["timeout", f"{limit:.1f}"] if limit else []
        started = time.perf_counter()
        status = subprocess.run(
            timed, stdin=lines, stdout=output, stderr=subprocess.DEVNULL, env=environment
        ).returncode
        seconds = time.perf_counter() - started
        if limit and status == TIMED_OUT:
            return seconds, int(peak.read().split()[-1]) / 1024
        assert status == 0, f"status {status} from {command}"
        output.seek(0)
        text = output.read()
        assert check(text), f"wrong output from {command}"
        if stamps := re.findall(rb"^@([\d.]+)\r?$", text, re.MULTILINE):
            seconds = float(stamps[1]) - float(stamps[0])
        return seconds, int(peak.read()) / 1024


def private_megabytes(command, pause=0):
    """The peak of one run's anonymous memory."""
    peak = 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            sizes = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, *map(int, sizes), 0)
            time.sleep(pause)
    assert process.returncode == 0, command
    return peak / 1024


def compare(title, ours, peer, pairs, stdin="/dev/null", warm_ups=1, patience=None, **settings):
    """`ours` and `peer` are each a command and the check of its output. The peer gets `patience` times our time."""

    def pair():
        mine = measure(ours[0], stdin, ours[1], settings)
        return mine, measure(peer[0], stdin, peer[1], settings, patience and patience * mine[0])

    runs = [pair() for _ in range(pairs + warm_ups)][warm_ups:]
    ratios = sorted(theirs[0] / mine[0] for mine, theirs in runs)

    def cell(side):
        seconds, megabytes = (statistics.median(run[side][index] for run in runs) for index in (0, 1))
        return f"{seconds * 1000:.1f} ms, {megabytes:.0f} MB"

    verdict = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    if patience and ratios[0] >= patience - 0.1:
        verdict = f"over {patience}: it was stopped"
    print(f"| {title} | {cell(0)} | {cell(1)} | {verdict} |", flush=True)


def has(text):
    return lambda output: text in output
