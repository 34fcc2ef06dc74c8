"""gdb's side of clrlens: its target, and the registration of the commands."""

from __future__ import annotations

import os

import _clrlens

import gdb

_CORE_HEADING = "Local core dump file:\n\t`"
_INTEGER_TYPES = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ENUM)


class AdapterError(Exception):
    """An error for the C core; `code` is one of its error codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Adapter:
    """The callbacks of ext/python/adapter_host.c, on gdb's selected inferior."""

    def __init__(self) -> None:
        self._changes = 0
        self._lives = 0
        for event in (gdb.events.cont, gdb.events.stop, gdb.events.memory_changed, gdb.events.inferior_call):
            event.connect(self._note_change)
        gdb.events.exited.connect(self._note_exit)

    def _note_change(self, _event: object) -> None:
        self._changes += 1

    def _note_exit(self, _event: object) -> None:
        self._lives += 1

    def identify(self) -> str:
        inferior = gdb.selected_inferior()
        if not inferior.pid:
            raise AdapterError("no_target", "there is no process or core dump. Use run, attach or core-file first")
        return f"{inferior.num} {inferior.connection_num} {inferior.pid} {self._lives}"

    def describe(self) -> tuple[int, bytes]:
        """Return the pid, and the path of the core dump if it is one.

        clrlens reads a core itself, because gdb fills its gaps from files that may be the wrong ones.
        """
        inferior = gdb.selected_inferior()
        if inferior.connection.type != "core":
            return inferior.pid, b""
        listing = gdb.execute("info target", to_string=True)
        path, found, _ = listing.partition(_CORE_HEADING)[2].partition("', ")
        if not found:
            raise AdapterError("no_target", "gdb does not say which file the core dump is. Use the clrlens program")
        return inferior.pid, os.fsencode(path)

    def stop_id(self) -> int:
        if any(thread.is_running() for thread in gdb.selected_inferior().threads()):
            raise AdapterError("not_ready", "the process is running. Stop all its threads first: interrupt -a")
        return self._changes

    def read(self, address: int, size: int) -> bytes | None:
        try:
            return bytes(gdb.selected_inferior().read_memory(address, size))
        except gdb.MemoryError:
            return None

    def mappings(self) -> list[tuple[int, int, int, bytes]]:
        found = []
        has_permissions = False
        for line in gdb.execute("info proc mappings", to_string=True).splitlines():
            has_permissions |= "Start Addr" in line and "Perms" in line
            if line.lstrip().startswith("0x"):
                columns = 5 if has_permissions else 4
                start, end, _size, offset, *rest = line.split(None, columns)
                path = rest[-1].rstrip() if len(rest) > columns - 4 else ""
                found.append((int(start, 16), int(end, 16), int(offset, 16), os.fsencode(path)))
        return found

    def threads(self) -> list[int]:
        current = gdb.selected_thread()
        threads = sorted(gdb.selected_inferior().threads(), key=lambda thread: (thread != current, thread.num))
        return [_os_id(thread) for thread in threads]

    def register(self, os_id: int, name: str) -> int:
        selected_thread, selected_frame = gdb.selected_thread(), gdb.selected_frame()
        try:
            next(thread for thread in gdb.selected_inferior().threads() if _os_id(thread) == os_id).switch()
            return int(gdb.newest_frame().read_register(name))
        finally:
            selected_thread.switch()
            selected_frame.select()

    def evaluate(self, expression: str) -> int:
        try:
            value = gdb.parse_and_eval(expression)
            code = value.type.strip_typedefs().code
            if code == gdb.TYPE_CODE_FUNC:
                return int(value.address)
            if code in _INTEGER_TYPES:
                return int(value)
        except gdb.error as error:
            raise AdapterError("usage", str(error).rstrip(".")) from error
        raise AdapterError("usage", f"its type is {value.type}")

    def write(self, text: str, is_warning: bool) -> None:
        stream = gdb.STDERR if is_warning else gdb.STDOUT
        gdb.write(text, stream)


def _os_id(thread: gdb.InferiorThread) -> int:
    return int(thread.ptid[1] or thread.ptid[0])


class Command(gdb.Command):  # type: ignore[misc]
    """One name for gdb. `prefix` is what goes before the user's arguments."""

    def __init__(self, session: object, name: str, prefix: str, help_text: str) -> None:
        self.__doc__ = help_text
        self._session = session
        self._prefix = prefix
        super().__init__(name, gdb.COMMAND_DATA)

    def invoke(self, arguments: str, _from_tty: bool) -> None:
        self.dont_repeat()
        failure = _clrlens.execute(self._session, self._prefix + arguments)
        if failure:
            raise gdb.GdbError(failure)

    def complete(self, text: str, word: str | None) -> list[str]:
        # gdb replaces only `word`, which for it begins after any dash.
        typed = text.rpartition(" ")[2]
        kept = len(typed) - len(word or "")
        return [candidate[kept:] for candidate in _clrlens.complete(self._prefix + text)]


def _is_taken(name: str) -> bool:
    try:
        gdb.execute(f"help {name}", to_string=True)
    except gdb.error as error:
        return "Ambiguous" in str(error)
    return True


_sessions: list[object] = []


def register() -> None:
    """Add `clr`, and each command under its own name unless gdb already gives that a meaning."""
    if _sessions:
        return
    session = _clrlens.create_session(Adapter())
    _sessions.append(session)
    free = [entry for entry in _clrlens.commands() if not _is_taken(entry[0])]
    Command(session, "clr", "", "Inspect a .NET process or core dump.\n'clr help' lists the commands.")
    for spelling, name, help_text in free:
        Command(session, spelling, name + " ", help_text if spelling == name else f"The same as 'clr {name}'.")
