"""Has gdb pass on the runtime's own signals without stopping."""

from __future__ import annotations

import _clrlens
from clrlens_adapter import Adapter

import gdb


class _SignalIsRoutine(gdb.Function):  # type: ignore[misc]
    """Whether the signal that has just arrived is the .NET runtime's own business."""

    def __init__(self, session: object, adapter: Adapter) -> None:
        self._session = session
        self._adapter = adapter
        super().__init__("_clr_signal_is_routine")

    def invoke(self) -> bool:
        self._adapter.note_signal()
        number = self._adapter.signal()[1]
        # It cannot be read once another thread has ended the process.
        if not number:
            return False
        with self._adapter.in_condition():
            # A catchpoint overrides `handle`, where the user may have asked never to stop.
            handling = gdb.execute(f"info signals {number}", to_string=True)
            return handling.splitlines()[1].split()[1] == "No" or _clrlens.should_pass_signal(self._session)


class SignalFilter:
    """A catchpoint, since it alone can stop for a signal on a condition."""

    def __init__(self, session: object, adapter: Adapter) -> None:
        self._session = session
        self._number = 0
        _SignalIsRoutine(session, adapter)

    def apply(self, has_runtime: bool) -> None:
        listing = gdb.execute(f"info breakpoints {self._number}", to_string=True) if self._number else ""
        exists = "_clr_signal_is_routine" in listing
        if not (has_runtime and _clrlens.passes_signals(self._session)):
            if exists:
                gdb.execute(f"delete breakpoints {self._number}", to_string=True)
        elif not exists:
            last = gdb.convenience_variable("bpnum")
            self._number = int(gdb.execute("catch signal SIGSEGV SIGFPE SIGPIPE", to_string=True).split()[1])
            gdb.execute(f"condition {self._number} !$_clr_signal_is_routine()", to_string=True)
            gdb.set_convenience_variable("bpnum", last)
        elif " keep n " in listing:
            gdb.execute(f"enable {self._number}", to_string=True)
