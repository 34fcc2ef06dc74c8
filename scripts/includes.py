#!/usr/bin/env python3
"""Checks that every #include of the project's own headers points to the same layer or a lower one."""

import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)

# From the top down. Parts that share a line do not know each other. A file belongs to its longest prefix.
LAYERS = [
    ["lldb/", "ext/cli/", "ext/preload/"],
    ["ext/python/"],
    ["ext/scripting/"],
    ["ext/execute.", "ext/completion."],
    ["ext/commands/"],
    ["ext/profiling/"],
    ["ext/"],  # the session, with ext/tracing, whose state it owns
    ["ext/output/"],
    ["common/hang/", "common/memory/", "common/breakpoints/", "common/jit/", "common/pgo/", "common/profile/"],
    ["common/heap/", "common/symbols/"],
    ["common/analysis/"],
    ["common/contracts/"],
    ["common/descriptor/"],
    ["common/image/"],
    ["common/files/"],
    ["common/target/"],
    ["common/base/"],
]
DEPTHS = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def part_of(file: Path) -> str:
    name = str(file.relative_to(ROOT))
    parts = [part for part in DEPTHS if name.startswith(part)]
    if not parts:
        sys.exit(f"{name} is in no layer. Add its folder to LAYERS in scripts/includes.py.")
    return max(parts, key=len)


def faults(file: Path) -> Iterator[str]:
    for name in INCLUDE.findall(file.read_text()):
        # What is not found is made by the build.
        found = [path for folder in (file.parent, ROOT / "ext", ROOT / "common") if (path := folder / name).exists()]
        for header in found[:1]:
            own, other = part_of(file), part_of(header.resolve())
            if own != other and DEPTHS[other] <= DEPTHS[own]:
                yield f"{file.relative_to(ROOT)} includes {name}, but {other} does not lie below {own}"


def main() -> None:
    files = [file for top in ("common", "ext", "lldb") for file in sorted((ROOT / top).rglob("*"))]
    found = [fault for file in files if file.suffix in (".c", ".h", ".cpp") for fault in faults(file)]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
