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

ALTERNATIONS = 12
DOTNET_TRACE = paths.DEPS / "dotnet-trace/dotnet-trace"


def work(burn, threads, rest, repeats=1):
    time.sleep(rest)
    return sum(float(burn.ask(f"fixed={threads}")) for _ in range(repeats))


@contextmanager
def watching(burn, command, expected):
    environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", TMPDIR=str(burn.folder))
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as tool:
        time.sleep(1)
        yield tool
        assert tool.poll() is None, command
        tool.send_signal(signal.SIGINT)
        output = tool.communicate(timeout=60)[0]
        assert expected(output), output


def our_slowdown(burn, threads):
    """The machine's speed drifts by more than the effect, so short runs alternate, with sampling paused for half."""
    command = [paths.INSTALLED_CLI, "-p", burn.pid, "clrprof", "-seconds", "600", "-paused", "--json"]
    ratios, sampled = [], 0

    def has_sampled_all(output):
        return json.loads(output)["samples"] > 0.9 * 99 * threads * sampled

    with watching(burn, command, has_sampled_all) as tool:
        for _ in range(ALTERNATIONS):
            alone = work(burn, threads, 0.06)
            tool.send_signal(signal.SIGUSR2)
            watched = work(burn, threads, 0.06)
            tool.send_signal(signal.SIGUSR1)
            ratios.append(watched / alone)
            sampled += watched
    return (statistics.median(ratios) - 1) * 100


def peer_slowdown(burn, threads):
    command = [paths.existing(DOTNET_TRACE), "collect", "-p", burn.pid, "-o", burn.folder / "trace.nettrace"]
    before = work(burn, threads, 0, 4)
    with watching(burn, [*command, "--profile", "dotnet-sampled-thread-time"], lambda text: b"Trace completed" in text):
        watched = work(burn, threads, 0, 4)
    return (2 * watched / (before + work(burn, threads, 0, 4)) - 1) * 100


def cell(percents):
    return f"{statistics.median(percents):.1f}% ({min(percents):.1f} to {max(percents):.1f})"


def measure_slowdown(pairs, version):
    with tempfile.TemporaryDirectory() as folder, Burn(version, folder, DOTNET_PerfMapEnabled="0") as burn:
        for threads in (1, 2):
            work(burn, threads, 0, 4)
            runs = [(our_slowdown(burn, threads), peer_slowdown(burn, threads)) for _ in range(pairs)]
            mine, theirs = zip(*runs, strict=True)
            title = f"Slowdown with {threads} of 2 CPUs busy, .NET {version.split('.')[0]}"
            print(f"| {title} | {cell(mine)} | {cell(theirs)} | |", flush=True)


def measure_service(version):
    with (
        tempfile.TemporaryDirectory() as folder,
        Debuggee(version, folder, paths.SERVICE, DOTNET_PerfMapEnabled="0") as service,
    ):
        command = [paths.INSTALLED_CLI, "-p", service.pid, "clrprof", "-seconds"]
        answer = json.loads(
            subprocess.run([*map(str, command), "15", "--json"], capture_output=True, check=True).stdout
        )
        whole = 100 - 100 * (answer["cut"] + answer["unnamed"]) / answer["samples"]
        short, long = (private_megabytes([*command, seconds], pause=0.05) for seconds in (4, 40))
    title = f"ASP.NET Core under load, .NET {version.split('.')[0]}"
    print(f"| {title}: whole and named stacks | {whole:.2f}% of {answer['samples']} | | |")
    print(f"| {title}: private memory for 4 s and for 40 s | {short:.1f} MB, {long:.1f} MB | | |", flush=True)


def run(pairs):
    for version in paths.MAJORS:
        measure_slowdown(pairs, version)
        measure_service(version)
