"""Paired runs of clrlens and its peers. Prints the table of docs/performance.md."""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import front_ends, paths, runtime_logs, sos
from harness.debuggee import Debuggee

LOOKUPS = 100_000
BULK_METHODS = 50_000


def measure(command, stdin, check):
    """Seconds and peak resident megabytes of one run, whose output must pass `check`."""
    environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", PATH="/usr/bin:/bin")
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


def compare(title, ours, peer, pairs, stdin="/dev/null"):
    """`ours` and `peer` are each a command and the check of its output. The first pair only warms the caches."""
    runs = [(measure(ours[0], stdin, ours[1]), measure(peer[0], stdin, peer[1])) for _ in range(pairs + 1)][1:]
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


def names_everything(output):
    """All but a few, which ClrMD misses."""
    return output.count(b"(") >= LOOKUPS * 0.99


def bench_dump(zoo, label, pairs):
    zoo.settle()
    core = zoo.dump("heap")
    cli = [paths.INSTALLED_CLI, core]
    eeheap = [*sos.command_line(core), "-c", "eeheap -loader", "-c", "exit"]
    compare(f"`codeheaps`, {label}", ([*cli, "codeheaps"], has(b"HostCodeHeap")), (eeheap, has(b"HostCodeHeap")), pairs)

    # The peer dies on the names of dynamic methods in a .NET 10 heap dump.
    bodies = [
        body
        for body in runtime_logs.live_bodies(zoo) + runtime_logs.precompiled_bodies(zoo)
        if body.owner != "dynamicClass"
    ]
    generator = random.Random(1)
    addresses = zoo.folder / "addresses"
    addresses.write_text(
        "".join(f"{body.start + generator.randrange(body.size):x}\n" for body in generator.choices(bodies, k=LOOKUPS))
    )
    dac = paths.framework(zoo.version) / "libmscordaccore.so"
    clrmd = [paths.runtime_root(paths.NET10) / "dotnet", paths.ROOT / "build/bench/ClrMdLookup.dll", core, dac]
    for options in ([], ["--json"], ["-short"]):
        title = f"`{' '.join(['ip2md', *options])} -`, {label}"
        compare(title, ([*cli, "ip2md", *options, "-"], names_everything), (clrmd, names_everything), pairs, addresses)
    core.unlink()


def bench_loading(pairs):
    gdb, lldb = front_ends.Gdb(), front_ends.Lldb()
    sessions = (
        (gdb, ["-nx", "-batch", "-ex", "run", "/bin/true"], "-iex", b"exited normally"),
        (lldb, ["-x", "-b", "-o", "run", "/bin/true"], "-O", b"exited with status = 0"),
    )
    for debugger, session, option, ending in sessions:
        loaded = [debugger.program, option, debugger.init_line, *session]
        compare(
            f"{debugger.name} running `/bin/true`",
            (loaded, has(ending)),
            ([debugger.program, *session], has(ending)),
            pairs,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=7)
    pairs = parser.parse_args().pairs
    processor = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    print(f"{processor.split(': ')[1]}; medians of {pairs} pairs\n")
    print("| Task | clrlens | Peer | Peer's time / ours (range) |\n|---|---|---|---|")
    for version in (paths.NET10, paths.NET11):
        with tempfile.TemporaryDirectory() as folder, Debuggee(version, folder) as zoo:
            name = f".NET {version.split('.')[0]}"
            bench_dump(zoo, f"{name}, small", pairs)
            zoo.ask(f"bulk={BULK_METHODS}")
            bench_dump(zoo, f"{name}, large", pairs)
    bench_loading(pairs * 3)


if __name__ == "__main__":
    main()
