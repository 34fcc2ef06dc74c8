"""Has the C core follow the process unasked."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

import _clrlens
from clrlens_adapter import Adapter
from clrlens_read_only_code import ReadOnlyCode
from clrlens_signals import SignalFilter

import gdb

_UPDATE_COMMAND = "maintenance clrlens-update"
# With -batch a dump has neither a stop nor a prompt, and without its executable it loads no library either.
_DUMP_HOOKS = (
    *(f"hook-{name}" for name in ["backtrace", "frame", "up", "down", "list", "x", "disassemble", "thread"]),
    *(f"info hook-{name}" for name in ["stack", "symbol", "line", "frame", "threads", "address"]),
)
# These take the catchpoint for signals along with the user's breakpoints.
_PROCESS_HOOKS = ("hookpost-delete", "hookpost-disable")


class _Update(gdb.Command):  # type: ignore[misc]
    """Update the symbols of managed code. clrlens runs this by itself."""

    def __init__(self, update: Callable[[], None]) -> None:
        self._update = update
        super().__init__(_UPDATE_COMMAND, gdb.COMMAND_MAINTENANCE)

    def invoke(self, _arguments: str, _from_tty: bool) -> None:
        self._update()


def _add_hooks(hooks: tuple[str, ...]) -> None:
    """Leave the user's own alone. No command here may fail: that would end gdb's wait for a running process."""
    defined = gdb.execute("show user", to_string=True)
    for hook in hooks:
        if f'User command "{hook}"' not in defined:
            gdb.execute(f"define {hook}\n{_UPDATE_COMMAND}\nend")


def _has_dump() -> bool:
    connection = gdb.selected_inferior().connection
    return connection is not None and connection.type == "core"


def _can_write_code() -> bool:
    inferior = gdb.selected_inferior()
    return (
        inferior.connection is not None
        and inferior.connection.type == "native"
        and _clrlens.can_write_code(inferior.pid)
    )


class Follower:
    def __init__(self, session: object, adapter: Adapter) -> None:
        self._session = session
        self._adapter = adapter
        self._signals = SignalFilter(session, adapter)
        self._read_only = ReadOnlyCode()
        self._libraries = 0
        self._updated_at: object = None
        self._has_live_runtime = False
        self._runtime_inferior = 0
        self._has_dump_hooks = False
        _Update(self._follow)
        adapter.on_hook = partial(_clrlens.hook_hit, session)
        gdb.events.stop.connect(self._note_stop)
        gdb.events.before_prompt.connect(self._update)
        gdb.events.exited.connect(self._note_exit)
        gdb.events.new_thread.connect(self._note_thread)
        gdb.events.new_objfile.connect(lambda event: self._note_library(event.new_objfile))
        self._note_thread()
        for objfile in gdb.objfiles():
            self._note_library(objfile)

    def note_command(self) -> None:
        """A command of ours may have changed a setting, or let the process run."""
        self._adapter.end_timed_runs()
        if self._adapter.has_unseen_stop:
            self._adapter.has_unseen_stop = False
            self._update()
        self._updated_at = None
        self._signals.apply(self._has_live_runtime)

    def _follow(self) -> None:
        self._update()
        self._signals.apply(self._has_live_runtime)

    def _note_stop(self, _event: object) -> None:
        if not self._adapter.has_unseen_stop:
            self._update()

    def _note_thread(self, _event: object = None) -> None:
        if not self._has_dump_hooks and _has_dump():
            self._has_dump_hooks = True
            _add_hooks(_DUMP_HOOKS)

    def _note_library(self, objfile: gdb.Objfile) -> None:
        if self._adapter.is_loading:
            return
        self._libraries += 1
        if os.path.basename(objfile.filename or "") != "libcoreclr.so":
            return
        if _has_dump():
            self._update()
        else:
            self._meet_runtime()

    def _note_exit(self, event: gdb.ExitedEvent) -> None:
        _clrlens.check_process(self._session)
        if self._has_live_runtime and event.inferior.num != self._runtime_inferior:
            return
        # gdb selects each inferior to end it, and crashes if we then switch to the one that has our files.
        if event.inferior != gdb.selected_inferior() or self._adapter.has_files_outside(event.inferior.progspace):
            return
        self._has_live_runtime = False
        self._adapter.is_leaving = True
        try:
            self._follow()
        finally:
            self._adapter.is_leaving = False

    def _update(self, _event: object = None) -> None:
        state = (self._adapter.state(), self._libraries)
        if state == self._updated_at:
            return
        self._updated_at = state
        if _clrlens.update_symbols(self._session, self._libraries, self._adapter.has_lost_files()):
            self._meet_runtime()
        if self._adapter.take_news():
            needs_marks = self._has_live_runtime and self._adapter.has_files() and not _can_write_code()
            mappings = self._adapter.mappings() if needs_marks else []
            self._read_only.mark(
                {(start, end) for start, end, _, path, is_code in mappings if is_code and b"doublemapper" in path}
            )

    def _meet_runtime(self) -> None:
        if not self._has_live_runtime and gdb.selected_inferior().connection and not _has_dump():
            self._has_live_runtime = True
            self._runtime_inferior = gdb.selected_inferior().num
            # The GC's signal is the first that the C library leaves to programs.
            is_musl = any("/ld-musl-" in (objfile.username or "") for objfile in gdb.objfiles())
            gdb.execute(f"handle SIG34 {'SIG35 ' if is_musl else ''}nostop noprint pass", to_string=True)
            _add_hooks(_PROCESS_HOOKS)
            self._signals.apply(True)
