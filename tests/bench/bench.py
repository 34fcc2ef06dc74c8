"""Paired runs of clrlens and its peers. Prints the rows of docs/performance.md."""

import argparse
from pathlib import Path

import code_lookup
import hangs
import heap
import profiling
import scripting
import stacks
import tracing
from harness import front_ends
from pairs import compare, has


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
            pairs * 3,
        )


GROUPS = {
    "code": code_lookup.run,
    "stacks": stacks.run,
    "heap": heap.run,
    "scripting": scripting.run,
    "hangs": hangs.run,
    "tracing": tracing.run,
    "profiling": profiling.run,
    "loading": bench_loading,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--only", choices=GROUPS, action="append")
    options = parser.parse_args()
    processor = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    print(f"{processor.split(': ')[1]}; medians of {options.pairs} pairs\n")
    print("| Task | clrlens | Peer | Peer's time / ours (range) |\n|---|---|---|---|")
    for group in options.only or GROUPS:
        GROUPS[group](options.pairs)


if __name__ == "__main__":
    main()
