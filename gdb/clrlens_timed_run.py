"""Lets the process run for a while from inside a command: `run_for` of ext/host.h.

gdb has no way to stop a process but a signal. Its own `interrupt` sends SIGINT, which stays pending if another
stop comes first, and can then end the process. So a local process gets a signal that it ignores anyway.
"""

from __future__ import annotations

import contextlib
import enum
import os
import re
import select
import signal
import threading
import time
from collections.abc import Iterator

import gdb

_GRACE_SECONDS = 0.02
_PF_EXITING = 4
_STANDARD_SIGNALS = range(1, 32)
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
    try:
        os.kill(inferior.pid, 0)
    except PermissionError:
        raise gdb.GdbError("gdb may trace the process but not signal it. Use the clrlens program") from None
    with open(f"/proc/{inferior.pid}/status", "rb") as status:
        masks = [int(mask, 16) for mask in re.findall(rb"^Sig(?:Cgt|Blk):\s+(\w+)$", status.read(), re.MULTILINE)]
    unused = (each for each in _IGNORED_BY_DEFAULT if not any(mask >> (each - 1) & 1 for mask in masks))
    return next(unused, signal.SIGINT)


class QuietStop:
    """gdb announces a signal that stops it, unless a silent catchpoint takes it.

    That uses up a breakpoint's number, so one serves all the runs of a command.
    """

    def __init__(self) -> None:
        self.signal = _choose_signal(gdb.selected_inferior())
        self._selected = gdb.selected_thread()
        names = " ".join({self.signal.name, "SIGINT"})
        last = gdb.convenience_variable("bpnum")
        number = int(gdb.execute(f"catch signal {names}", to_string=True).split()[1])
        gdb.set_convenience_variable("bpnum", last)
        (self._catchpoint,) = (each for each in gdb.breakpoints() if each.number == number)
        self._catchpoint.silent = True

    def explains(self, stop: object) -> bool:
        return isinstance(stop, gdb.SignalEvent) and stop.stop_signal in (self.signal.name, "SIGINT")

    def restore_selection(self, hook_addresses: set[int]) -> None:
        """A thread that the signal met on its way out of a hook hits it again, unless it is the selected one.

        So this waits for the last run, and even then an exact count comes first.
        """
        if self._selected.is_valid() and gdb.newest_frame().pc() not in hook_addresses:
            self._selected.switch()

    def remove(self) -> None:
        if self._catchpoint.is_valid():
            self._catchpoint.delete()


class TimedRun:
    """For one run. Only `_keep_time` and `_ask_to_stop` are on another thread."""

    def __init__(self, quiet_stop: QuietStop) -> None:
        self._inferior = gdb.selected_inferior()
        self._pid = self._inferior.pid
        self._quiet_stop = quiet_stop
        self._signal = quiet_stop.signal
        self._is_running = False
        self._has_asked = False
        self._is_interrupted = False
        self._stop: gdb.StopEvent | None = None

    def note_stop(self, stop: gdb.StopEvent) -> None:
        """Call this before anything slow is done about the stop."""
        self._is_running = False
        self._stop = stop

    def run(self, seconds: float) -> Ending:
        """The caller must put back gdb's own handler of SIGINT, which Python knows nothing of."""
        # As an exception, Ctrl-C would be lost in whichever handler of an event it came to.
        on_interrupt = signal.signal(signal.SIGINT, self._note_interrupt)
        gdb.events.cont.connect(self._note_running)
        try:
            ending = self._continue(seconds)
            # gdb may have passed the Ctrl-C on as well, and the process must not be left with that.
            if ending == Ending.INTERRUPTED:
                ending = self._continue(_GRACE_SECONDS)
        except gdb.error:
            if not self._has_died():
                raise
            ending = Ending.EXITED
        finally:
            gdb.events.cont.disconnect(self._note_running)
            signal.signal(signal.SIGINT, on_interrupt or signal.default_int_handler)
        return Ending.INTERRUPTED if ending == Ending.TIMED_OUT and self._is_interrupted else ending

    def _continue(self, seconds: float) -> Ending:
        is_locked = gdb.parameter("scheduler-locking") == "on"
        command = _QUIET + ("with scheduler-locking off -- continue" if is_locked else "continue")
        self._has_asked = False
        with self._timer(seconds):
            while True:
                self._stop = None
                try:
                    said = gdb.execute(command, to_string=True)
                except KeyboardInterrupt:
                    said, self._is_interrupted = "", True
                if not self._inferior.pid or (self._stop and not self._quiet_stop.explains(self._stop)):
                    gdb.write(said)
                    return Ending.STOPPED if self._inferior.pid else Ending.EXITED
                if not self._stop and self._is_interrupted:
                    return Ending.INTERRUPTED
                if not self._stop:
                    raise gdb.error(said.strip() or "gdb gave up waiting for the process")
                self._conceal(self._stop.stop_signal, said)
                if self._is_interrupted:
                    return Ending.INTERRUPTED
                # Otherwise the signal is that of an earlier run, which another stop ended first.
                if self._has_asked:
                    return Ending.TIMED_OUT

    def _has_died(self) -> bool:
        """gdb fails in one of several ways if the process exits while it is being stopped."""
        if not self._inferior.pid or self._inferior.connection.type != "native":
            return not self._inferior.pid
        try:
            with open(f"/proc/{self._pid}/stat", "rb") as stat:
                fields = stat.read().rpartition(b")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return True
        return bool(int(fields[6]) & _PF_EXITING)

    def _conceal(self, name: str, said: str) -> None:
        if name == "SIGINT" and not (self._has_asked and self._signal == signal.SIGINT):
            self._is_interrupted = True
        gdb.execute("queue-signal 0", to_string=True)
        gdb.write(re.sub(r"\[Switching to .*\n", "", said))

    def _note_running(self, _event: object) -> None:
        self._is_running = True

    def _note_interrupt(self, _number: int, _frame: object) -> None:
        self._is_interrupted = True

    @contextlib.contextmanager
    def _timer(self, seconds: float) -> Iterator[None]:
        # Python runs no handler while gdb waits, but it does write the signal's number to this pipe.
        news, to_timer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        listener = signal.set_wakeup_fd(to_timer)
        timer = threading.Thread(target=self._keep_time, args=(news, seconds), daemon=True)
        # gdb would miss a SIGCHLD that went to this thread.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STANDARD_SIGNALS)
        try:
            timer.start()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            self._is_running = False
            signal.set_wakeup_fd(listener)
            os.close(to_timer)
            if timer.is_alive():
                timer.join()
            os.close(news)

    def _keep_time(self, news: int, seconds: float) -> None:
        poll = select.poll()
        poll.register(news, select.POLLIN)
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 or not self._is_running:
            if not poll.poll(max(left * 1000, 1)):
                continue
            numbers = os.read(news, 64)
            if not numbers:
                return
            if signal.SIGINT in numbers:
                self._is_interrupted, deadline = True, 0
        self._ask_to_stop()

    def _ask_to_stop(self) -> None:
        self._has_asked = True
        # Not for both: gdb 13 crashes at its exit if it has not got round to an event.
        if self._signal == signal.SIGINT:
            gdb.post_event(self._interrupt)
        else:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, self._signal)

    def _interrupt(self) -> None:
        if self._is_running:
            gdb.execute("interrupt", to_string=True)
