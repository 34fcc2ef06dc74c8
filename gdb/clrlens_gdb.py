"""Registers the commands with gdb."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import _clrlens
from clrlens_adapter import Adapter
from clrlens_follower import Follower
from clrlens_functions import add_functions

import gdb


class Command(gdb.Command):  # type: ignore[misc]
    """One name for gdb. `prefix` is what goes before the user's arguments."""

    def __init__(self, session: object, follower: Follower, name: str, prefix: str, help_text: str) -> None:
        self.__doc__ = help_text
        self._session = session
        self._follower = follower
        self._prefix = prefix
        super().__init__(name, gdb.COMMAND_DATA)

    def invoke(self, arguments: str, _from_tty: bool) -> None:
        self.dont_repeat()
        try:
            failure = _clrlens.execute(self._session, self._prefix + arguments)
        finally:
            self._follower.note_command()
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


def _abbreviations(names: list[str]) -> dict[str, str]:
    """The beginnings of these names that stand for one of gdb's commands, as `ret` does for `return`."""
    letters = {name[0] for name in names}
    known = [command for letter in letters for command in gdb.execute(f"complete {letter}", to_string=True).split()]
    meanings: dict[str, list[str]] = {name[:length]: [] for name in names for length in range(1, len(name))}
    for command in known:
        for length in range(1, len(command) + 1):
            if command[:length] in meanings:
                meanings[command[:length]].append(command)
    return {word: found[0] for word, found in meanings.items() if len(found) == 1 and found[0] != word}


# What clrlens.current() needs: the link to the session, and what is to follow each command.
for_scripts: list[tuple[object, Callable[[], None]]] = []


def register() -> None:
    """Add `clr`, and each command under its own name unless gdb already gives that a meaning."""
    if for_scripts:
        return
    adapter = Adapter()
    session = _clrlens.create_session(adapter)
    follower = Follower(session, adapter)
    for_scripts.append((_clrlens.link_to_gdb(session), follower.note_command))
    add_functions(adapter)
    free = [entry for entry in _clrlens.commands() if not _is_taken(entry[0])]
    abbreviations = _abbreviations([entry[0] for entry in free])
    Command(session, follower, "clr", "", "Inspect a .NET process or core dump.\n'clr help' lists the commands.")
    for spelling, name, help_text in free:
        Command(
            session, follower, spelling, name + " ", help_text if spelling == name else f"The same as 'clr {name}'."
        )
    for word, command in abbreviations.items():
        # It may be an alias already, which completion does not list.
        with contextlib.suppress(gdb.error):
            gdb.execute(f"alias -a {word} = {command}")
