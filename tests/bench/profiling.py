"""How much clrprof slows its target, by the target's own clock, and how much memory it needs."""

import json
import signal
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager

from harness import paths
from harness.burn import Burn
from harness.debuggee import Debuggee
from pairs import private_megabytes

DOTNET_TRACE = paths.DEPS / "dotnet-trace/dotnet-trace"


@contextmanager
def watching(command, expected, folder):
    """The tool's start is left out."""
    environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", TMPDIR=folder)
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as tool:
        time.sleep(1.5)
        yield
        assert tool.poll() is None, command
        tool.send_signal(signal.SIGINT)
        output = tool.communicate(timeout=60)[0]
        assert expected in output, output


def slowdown(burn, threads, command, expected):
    """In percent, against the mean of a run before and one after."""
    before = float(burn.ask(f"fixed={threads}"))
    with watching(command, expected, str(burn.folder)):
        during = float(burn.ask(f"fixed={threads}"))
    return (2 * during / (before + float(burn.ask(f"fixed={threads}"))) - 1) * 100


def cell(percents):
    return f"{statistics.median(percents):.1f}% ({min(percents):.1f} to {max(percents):.1f})"


def measure_slowdown(pairs, version):
    with tempfile.TemporaryDirectory() as folder, Burn(version, folder, DOTNET_PerfMapEnabled="0") as burn:
        ours = [paths.INSTALLED_CLI, "-p", burn.pid, "clrprof", "-seconds", "600"]
        peer = [
            paths.existing(DOTNET_TRACE),
            "collect",
            "-p",
            burn.pid,
            "--profile",
            "dotnet-sampled-thread-time",
            "-o",
            f"{folder}/t.nettrace",
        ]
        for threads in (1, 2):
            burn.ask(f"fixed={threads}")
            runs = [
                (slowdown(burn, threads, ours, b"Work.Churn"), slowdown(burn, threads, peer, b"Trace completed"))
                for _ in range(pairs)
            ]
            mine, theirs = zip(*runs, strict=True)
            title = f"Slowdown of {threads} busy threads, .NET {version.split('.')[0]}"
            print(f"| {title} | {cell(mine)} | {cell(theirs)} | |", flush=True)


def measure_service(version):
    with (
        tempfile.TemporaryDirectory() as folder,
        Debuggee(version, folder, paths.SERVICE, DOTNET_PerfMapEnabled="0") as service,
    ):
        command = [paths.INSTALLED_CLI, "-p", service.pid, "clrprof", "-seconds"]
        answer = json.loads(
            subprocess.run([*map(str, command), "20", "--json"], capture_output=True, check=True).stdout
        )
        whole = 100 - 100 * (answer["cut"] + answer["unnamed"]) / answer["samples"]
        short, long = (private_megabytes([*command, seconds], pause=0.05) for seconds in (5, 50))
    title = f"ASP.NET Core under load, .NET {version.split('.')[0]}"
    print(f"| {title}: whole and named stacks | {whole:.2f}% of {answer['samples']} | | |")
    print(f"| {title}: private memory for 5 s and for 50 s | {short:.1f} MB, {long:.1f} MB | | |", flush=True)


def run(pairs):
    for version in paths.MAJORS:
        measure_slowdown(pairs, version)
        measure_service(version)
