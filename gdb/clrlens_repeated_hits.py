"""Tells a hit from gdb's return to one.

A signal that comes before a thread has left a breakpoint is handled first, and the thread then hits the
breakpoint again. gdb knows that by a momentary breakpoint of its own and does not stop, but it still asks ours.
"""

from __future__ import annotations

import re

import gdb

_RETURN_FROM_HANDLER = re.compile(r"high-priority step resume .*\s+stop only in thread (?:(\d+)\.)?(\d+)")


def is_repeated_hit() -> bool:
    thread = gdb.selected_thread()
    momentary = gdb.execute("maintenance info breakpoints 0", to_string=True)
    return any(
        int(number) == thread.num and int(inferior or thread.inferior.num) == thread.inferior.num
        for inferior, number in _RETURN_FROM_HANDLER.findall(momentary)
    )
