"""Tells gdb which code it cannot write a breakpoint into, so that it uses hardware ones there.

Under W^X the runtime's code is a shared mapping without write access. gdb says nothing when it fails to
insert a breakpoint into code that has a symbol file, and `finish` would then run to the program's end.
With the launcher's library (ext/preload) gdb can write there, and nothing is marked.
"""

from __future__ import annotations

import re
from contextlib import suppress

import gdb

_REGION = re.compile(r"^(\d+) +[yn]\s+(0x\w+) (0x\w+) ", re.MULTILINE)


class ReadOnlyCode:
    def __init__(self) -> None:
        self._marked: set[tuple[int, int]] = set()

    def mark(self, ranges: set[tuple[int, int]]) -> None:
        """Replace the ranges marked so far, and leave the user's own regions alone."""
        gone, new = self._marked - ranges, ranges - self._marked
        for number, start, end in _REGION.findall(gdb.execute("info mem", to_string=True)) if gone else []:
            if (int(start, 16), int(end, 16)) in gone:
                gdb.execute(f"delete mem {number}", to_string=True)
        self._marked -= gone
        if new:
            gdb.execute("set mem inaccessible-by-default off")
        for low, high in new:
            with suppress(gdb.error):
                gdb.execute(f"mem {low} {high} ro", to_string=True)
                self._marked.add((low, high))
