"""What jittrace costs an ASP.NET Core start, beside a breakpoint that only counts its hits."""

import re
import statistics
import tempfile
import time
from pathlib import Path

from harness import front_ends, paths

STAMP = "date +@%s.%N"
# The JIT's entry point is the first virtual method of the object that getJit returns.
LINES = {
    "gdb": {
        "start": ["set breakpoint pending on", "tbreak getJit", "run", "finish"],
        "bare": ['eval "break *%lu", **(unsigned long**)$rax', "ignore $bpnum 1000000"],
        "stamp": f"shell {STAMP}",
        "count": "info breakpoints",
    },
    "lldb": {
        "start": ["breakpoint set -o true -n getJit", "run", "finish"],
        "bare": ["breakpoint set -i 1000000 -a `**(unsigned long**)$rax`"],
        "stamp": f"platform shell {STAMP}",
        "count": "breakpoint list",
    },
}
COUNT = re.compile(r"(?:already hit|hit count =|Records:) +(\d+)")


def start_in(debugger, program, mode, settings):
    """The seconds from the JIT's loading to the exit, and how many compilations were seen."""
    words = LINES[debugger.name]
    with tempfile.TemporaryDirectory() as folder:
        setup = {"none": [], "bare": words["bare"], "traced": [f"jittrace start -o {folder}/trace.jsonl"]}[mode]
        ending = "jittrace status" if mode == "traced" else words["count"]
        lines = ["clrsymbols off", *words["start"], *setup, words["stamp"], "continue", words["stamp"], ending]
        after = ["--args" if debugger.name == "gdb" else "--", *program]
        run = debugger.bare(lines, after=after, TMPDIR=folder, **settings)
    assert "item 0" in run.stdout, run.output
    # The exit can overtake the reading of the last record.
    assert run.output.count("partial answer") == run.output.count("partial answer: 1 records"), run.output
    began, ended = map(float, re.findall(r"@(\d+\.\d+)", run.stdout))
    return ended - began, int(COUNT.findall(run.stdout)[-1]) if mode != "none" else 0


def start_alone(program, settings):
    began = time.perf_counter()
    assert "item 0" in front_ends.run(program, **settings).stdout
    return time.perf_counter() - began


def print_row(title, ours, peer, unit):
    ratios = sorted(theirs / mine for mine, theirs in zip(ours, peer, strict=True))
    mine, theirs = (f"{statistics.median(side) * 1000:.{unit}f} ms" for side in (ours, peer))
    print(
        f"| {title} | {mine} | {theirs} | {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}) |",
        flush=True,
    )


def run(pairs):
    gdb, lldb = front_ends.Gdb(), front_ends.Lldb()
    for version in paths.MAJORS:
        program = [Path(paths.runtime_root(version), "dotnet"), paths.existing(paths.SERVICE), "once"]
        for debugger, settings in ((gdb, {}), (gdb, {"DOTNET_ReadyToRun": "0"}), (lldb, {})):
            rounds = [
                {mode: start_in(debugger, program, mode, settings) for mode in ("none", "bare", "traced")}
                | {"alone": start_alone(program, settings)}
                for _ in range(pairs if debugger is gdb else pairs // 2 + 1)
            ]
            assert all(0.8 < each["bare"][1] / each["traced"][1] < 1.25 for each in rounds), rounds
            costs = {
                mode: [(each[mode][0] - each["none"][0]) / each[mode][1] for each in rounds]
                for mode in ("bare", "traced")
            }
            traced = [each["traced"][0] for each in rounds]
            what = f"{debugger.name}, .NET {version.split('.')[0]}{', no ReadyToRun' if settings else ''}"
            count = statistics.median_low(each["traced"][1] for each in rounds)
            print_row(f"One of {count} compilations against a bare stop, {what}", costs["traced"], costs["bare"], 3)
            print_row(
                f"Traced start against one with no debugger, {what}", traced, [each["alone"] for each in rounds], 0
            )
