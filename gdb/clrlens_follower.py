"""Has the C core follow the process unasked: its code at each stop, and its signals."""

from __future__ import annotations

import os
from typing import Callable

import _clrlens
from clrlens_adapter import Adapter

import gdb

_UPDATE_COMMAND = "maintenance clrlens-update"
# With a dump and -batch there is neither a stop nor a prompt, so the commands that need symbols get hooks.
_HOOKED = (
    "backtrace",
    "frame",
    "up",
    "down",
    "list",
    "x",
    "disassemble",
    "thread",
    "print",
    "break",
    "tbreak",
    "hbreak",
)
_HOOKED_INFO = ("stack", "symbol", "line", "frame", "threads", "address", "functions")
_CONDITION = "!$_clr_signal_is_routine()"


class _Update(gdb.Command):  # type: ignore[misc]
    """Update the symbols of managed code. clrlens runs this by itself."""

    def __init__(self, update: Callable[[], None]) -> None:
        self._update = update
        super().__init__(_UPDATE_COMMAND, gdb.COMMAND_MAINTENANCE)

    def invoke(self, _arguments: str, _from_tty: bool) -> None:
        self._update()


class _SignalIsRoutine(gdb.Function):  # type: ignore[misc]
    """Whether the .NET runtime turns the signal that has just arrived into an exception."""

    def __init__(self, session: object, adapter: Adapter) -> None:
        self._session = session
        self._adapter = adapter
        super().__init__("_clr_signal_is_routine")

    def invoke(self) -> bool:
        with self._adapter.in_condition():
            return _clrlens.should_pass_signal(self._session)


def _add_hook(hook: str) -> None:
    """Leave the user's own hook alone."""
    try:
        gdb.execute(f"show user {hook}", to_string=True)
    except gdb.error:
        gdb.execute(f"define {hook}\n{_UPDATE_COMMAND}\nend")


def _is_live() -> bool:
    connection = gdb.selected_inferior().connection
    return connection is not None and connection.type != "core"


class Follower:
    def __init__(self, session: object, adapter: Adapter) -> None:
        self._session = session
        self._adapter = adapter
        self._libraries = 0
        self._updated_at: object = None
        self._has_met_runtime = False
        self._catchpoint = 0
        _Update(self._update)
        _SignalIsRoutine(session, adapter)
        for name in _HOOKED:
            _add_hook(f"hook-{name}")
        for name in _HOOKED_INFO:
            _add_hook(f"info hook-{name}")
        gdb.events.stop.connect(self._update)
        gdb.events.exited.connect(self._note_exit)
        gdb.events.before_prompt.connect(self._update)
        gdb.events.new_objfile.connect(lambda event: self._note_library(event.new_objfile))
        for objfile in gdb.objfiles():
            self._note_library(objfile)

    def note_command(self) -> None:
        """A command of ours may have changed a setting."""
        self._updated_at = None
        self._apply_signal_setting()

    def _note_library(self, objfile: gdb.Objfile) -> None:
        if self._adapter.is_loading:
            return
        self._libraries += 1
        if os.path.basename(objfile.filename or "") == "libcoreclr.so":
            self._meet_runtime()

    def _note_exit(self, event: gdb.ExitedEvent) -> None:
        self._adapter.is_leaving = event.inferior == gdb.selected_inferior()
        try:
            self._update()
        finally:
            self._adapter.is_leaving = False

    def _update(self, _event: object = None) -> None:
        state = (self._adapter.state(), self._libraries)
        if state != self._updated_at:
            self._updated_at = state
            if _clrlens.update_symbols(self._session, self._libraries, self._adapter.has_lost_files()):
                self._meet_runtime()

    def _meet_runtime(self) -> None:
        if _is_live() and not self._has_met_runtime:
            self._has_met_runtime = True
            gdb.execute("handle SIG34 nostop noprint pass", to_string=True)
        self._apply_signal_setting()

    def _apply_signal_setting(self) -> None:
        """A catchpoint, since it alone can stop for a signal on a condition. It returns after `delete`."""
        if not self._has_met_runtime:
            return
        exists = self._catchpoint and "No " not in gdb.execute(f"info breakpoints {self._catchpoint}", to_string=True)
        wanted = _clrlens.passes_signals(self._session)
        if wanted and not exists:
            last = gdb.convenience_variable("bpnum")
            answer = gdb.execute("catch signal SIGSEGV SIGFPE SIGPIPE", to_string=True)
            self._catchpoint = int(answer.split()[1])
            gdb.execute(f"condition {self._catchpoint} {_CONDITION}", to_string=True)
            gdb.set_convenience_variable("bpnum", last)
        elif exists and not wanted:
            gdb.execute(f"delete {self._catchpoint}", to_string=True)
