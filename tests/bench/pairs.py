"""Times two commands in turn."""

import statistics
import subprocess
import tempfile
import time

from harness import paths


def measure(command, stdin, check, settings):
    """Seconds and peak resident megabytes of one run, whose output must pass `check`."""
    environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", PATH="/usr/bin:/bin", **settings)
    with (
        open(stdin) as lines,
        tempfile.TemporaryFile(dir="/dev/shm") as output,
        tempfile.NamedTemporaryFile("r") as peak,
    ):
        # GNU time is small; a child of this process would start with our own resident size as its peak.
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        started = time.perf_counter()
        subprocess.run(timed, stdin=lines, stdout=output, stderr=subprocess.DEVNULL, env=environment, check=True)
        seconds = time.perf_counter() - started
        output.seek(0)
        assert check(output.read()), f"wrong output from {command}"
        return seconds, int(peak.read()) / 1024


def compare(title, ours, peer, pairs, stdin="/dev/null", **settings):
    """`ours` and `peer` are each a command and the check of its output. The first pair only warms the caches."""
    runs = [
        (measure(ours[0], stdin, ours[1], settings), measure(peer[0], stdin, peer[1], settings))
        for _ in range(pairs + 1)
    ][1:]
    ratios = sorted(theirs[0] / mine[0] for mine, theirs in runs)

    def cell(side):
        seconds, megabytes = (statistics.median(run[side][index] for run in runs) for index in (0, 1))
        return f"{seconds * 1000:.1f} ms, {megabytes:.0f} MB"

    print(
        f"| {title} | {cell(0)} | {cell(1)} | {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}) |",
        flush=True,
    )


def has(text):
    return lambda output: text in output
