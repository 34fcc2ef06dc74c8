"""Lets the process run for a while from inside a command: `run_for` of ext/host.h.

gdb has no way to stop a process but a signal. Its own `interrupt` sends SIGINT, which stays pending if another
stop comes first, and can then end the process. So a local process gets a signal that it ignores anyway.
"""

from __future__ import annotations

import contextlib
import enum
import os
import re
import signal
import threading
import time
from collections.abc import Iterator

import gdb

_POLL_SECONDS = 0.05
_IGNORED_BY_DEFAULT = (signal.SIGURG, signal.SIGWINCH)
_QUIET = "with print thread-events off -- with print inferior-events off -- "


class Ending(enum.IntEnum):
    """enum run_ending"""

    TIMED_OUT = 0
    INTERRUPTED = 1
    STOPPED = 2
    EXITED = 3


def _choose_signal(inferior: gdb.Inferior) -> signal.Signals:
    if inferior.connection.type != "native":
        return signal.SIGINT
    with open(f"/proc/{inferior.pid}/status", "rb") as status:
        masks = [int(mask, 16) for mask in re.findall(rb"^Sig(?:Cgt|Blk):\s+(\w+)$", status.read(), re.MULTILINE)]
    unused = (each for each in _IGNORED_BY_DEFAULT if not any(mask >> (each - 1) & 1 for mask in masks))
    return next(unused, signal.SIGINT)


@contextlib.contextmanager
def _stopping_at(name: str) -> Iterator[None]:
    stops, prints = gdb.execute(f"info signals {name}", to_string=True).splitlines()[1].split()[1:3]
    if stops == "Yes":
        yield
        return
    try:
        gdb.execute(f"with confirm off -- handle {name} stop", to_string=True)
        yield
    finally:
        restored = "nostop" if prints == "Yes" else "noprint"
        gdb.execute(f"with confirm off -- handle {name} {restored}", to_string=True)


class TimedRun:
    """For one run. Only `_keep_time` is on another thread."""

    def __init__(self, seconds: float) -> None:
        self._inferior = gdb.selected_inferior()
        self._signal = _choose_signal(self._inferior)
        self._seconds = seconds
        self._deadline = 0.0
        self._over = threading.Event()
        self._has_asked = False
        self._is_interrupted = False
        self._stop: gdb.StopEvent | None = None

    def is_own(self, stop: object) -> bool:
        """Whether the stop is none that the user should see."""
        return isinstance(stop, gdb.SignalEvent) and stop.stop_signal in (self._signal.name, "SIGINT")

    def run(self) -> Ending:
        """The caller must put back gdb's own handler of SIGINT, which Python knows nothing of."""
        selected = gdb.selected_thread()
        # As an exception, Ctrl-C would be lost in whichever handler of an event it came to.
        on_interrupt = signal.signal(signal.SIGINT, self._note_interrupt)
        gdb.events.stop.connect(self._note_stop)
        try:
            with _stopping_at(self._signal.name), self._timer():
                ending = self._continue()
            if ending in (Ending.TIMED_OUT, Ending.INTERRUPTED) and selected.is_valid():
                selected.switch()
            return ending
        finally:
            gdb.events.stop.disconnect(self._note_stop)
            signal.signal(signal.SIGINT, on_interrupt or signal.default_int_handler)

    def _continue(self) -> Ending:
        is_locked = gdb.parameter("scheduler-locking") == "on"
        command = _QUIET + ("with scheduler-locking off -- continue" if is_locked else "continue")
        while True:
            self._stop = None
            try:
                said = gdb.execute(command, to_string=True)
            except KeyboardInterrupt:
                said, self._is_interrupted = "", True
            if not self._inferior.pid or (self._stop and not self.is_own(self._stop)):
                gdb.write(said)
                return Ending.STOPPED if self._inferior.pid else Ending.EXITED
            if not self._stop:
                return Ending.INTERRUPTED if self._is_interrupted else Ending.STOPPED
            self._conceal(self._stop.stop_signal, said)
            if self._is_interrupted:
                return Ending.INTERRUPTED
            # Otherwise the signal is that of an earlier run, which another stop ended first.
            if self._has_asked:
                return Ending.TIMED_OUT

    def _conceal(self, name: str, said: str) -> None:
        if name == "SIGINT" and not (self._has_asked and self._signal == signal.SIGINT):
            self._is_interrupted = True
        gdb.execute("queue-signal 0", to_string=True)
        gdb.write(re.split(rf"\n.* received signal {name}, ", said)[0])

    def _note_stop(self, stop: gdb.StopEvent) -> None:
        self._stop = stop

    def _note_interrupt(self, _number: int, _frame: object) -> None:
        self._is_interrupted = True

    @contextlib.contextmanager
    def _timer(self) -> Iterator[None]:
        self._deadline = time.monotonic() + self._seconds
        timer = threading.Thread(target=self._keep_time, daemon=True)
        # gdb would miss a SIGCHLD that went to this thread.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, range(1, signal.SIGRTMIN - 2))
        try:
            timer.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        try:
            yield
        finally:
            self._over.set()

    def _keep_time(self) -> None:
        left = self._seconds
        while not self._over.wait(left if 0 < left < _POLL_SECONDS else _POLL_SECONDS):
            left = self._deadline - time.monotonic()
            gdb.post_event(self._stop_if_due)

    def _stop_if_due(self) -> None:
        is_due = self._is_interrupted or time.monotonic() >= self._deadline
        if not is_due or self._has_asked or self._over.is_set():
            return
        with contextlib.suppress(ProcessLookupError, gdb.error):
            if self._signal == signal.SIGINT:
                gdb.execute("interrupt", to_string=True)
            else:
                os.kill(self._inferior.pid, self._signal)
            self._has_asked = True
