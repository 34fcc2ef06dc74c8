"""clrstack, and what the symbols of managed code cost a debugger."""

import tempfile

from harness import front_ends, paths, sos
from harness.debuggee import Debuggee
from pairs import compare, has

BULK_METHODS = 50_000
STEPS = 2000
GDB = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
LLDB = ["lldb", "-x", "-b", "-O", "settings set symbols.enable-external-lookup false"]


def counts(text, least):
    return lambda output: output.count(text) >= least


def bench_threads(version, name, pairs):
    with tempfile.TemporaryDirectory() as folder, Debuggee(version, folder, paths.STACKS) as process:
        ours, gdb = {}, {}
        for added, count in ((100, 100), (900, 1000)):
            process.ask(f"threads={added}")
            core = process.dump("heap", f"{count}.core")
            check = counts(b"Scenes.cs", count)
            ours[count] = ([paths.INSTALLED_CLI, core, "clrstack", "-all"], check)
            gdb[count] = (
                [*GDB, "-iex", front_ends.Gdb().init_line, "-ex", "thread apply all bt", process.root / "dotnet", core],
                check,
            )
            peer = [*sos.command_line(core), "-c", "clrstack -all", "-c", "exit"]
            compare(f"`clrstack -all`, {name}, {count} threads", ours[count], (peer, check), pairs)
        compare(f"`clrstack -all`, {name}, 100 threads against 1000", ours[100], ours[1000], pairs)
        compare(f"gdb `thread apply all bt`, {name}, 100 threads against 1000", gdb[100], gdb[1000], min(pairs, 3))


def bench_first_backtrace(version, name, pairs):
    with tempfile.TemporaryDirectory() as folder, Debuggee(version, folder, paths.STACKS) as process:
        process.ask(f"bulk={BULK_METHODS}")
        core, dotnet = process.dump("heap"), process.root / "dotnet"
        gdb, lldb = [*GDB, dotnet, core], [*LLDB, "-c", core, dotnet]
        for debugger, plain, loaded in (
            ("gdb", gdb, [*gdb, "-iex", front_ends.Gdb().init_line, "-ex", "bt"]),
            ("lldb", lldb, [*lldb, "-O", front_ends.Lldb().init_line, "-o", "bt"]),
        ):
            title = f"{debugger} opening a dump and `bt`, {name}, {BULK_METHODS} methods"
            compare(title, (loaded, has(b"Program.cs")), (plain, has(b"Core ")), pairs)


def bench_stepping(pairs):
    start = [*GDB, "-iex", front_ends.Gdb().init_line, "-ex", "set breakpoint pending on", "-ex", "break getpgrp"]
    steps = f"python [gdb.execute('stepi', to_string=True) for _ in range({STEPS})]; print('stepped')"
    program = ["--args", paths.runtime_root(paths.NET10) / "dotnet", paths.STACKS, "steps", "exit"]
    on, off = (
        ([*start, "-ex", f"clrsymbols {state}", "-ex", "run", "-ex", steps, *program], has(b"stepped"))
        for state in ("on", "off")
    )
    compare(f"gdb, launch and {STEPS} `stepi`", on, off, pairs, DOTNET_TC_CallCounting="0", DOTNET_TieredPGO="0")


def run(pairs):
    for version in paths.MAJORS:
        name = f".NET {version.split('.')[0]}"
        bench_threads(version, name, pairs)
        bench_first_backtrace(version, name, pairs)
    bench_stepping(pairs)
