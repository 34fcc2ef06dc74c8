"""codeheaps and ip2md."""

import random
import tempfile

from harness import paths, runtime_logs, sos
from harness.debuggee import Debuggee
from pairs import compare, has

LOOKUPS = 100_000
BULK_METHODS = 50_000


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


def run(pairs):
    for version in paths.MAJORS:
        with tempfile.TemporaryDirectory() as folder, Debuggee(version, folder) as zoo:
            name = f".NET {version.split('.')[0]}"
            bench_dump(zoo, f"{name}, small", pairs)
            zoo.ask(f"bulk={BULK_METHODS}")
            bench_dump(zoo, f"{name}, large", pairs)
