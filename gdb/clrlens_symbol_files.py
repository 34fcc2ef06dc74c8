"""Loads and unloads the symbol files that the C core writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gdb

_DISPLAY = re.compile(r"^(\d+): +([yn]) +(.*?)(?: \(cannot be evaluated in the current context\))?$", re.MULTILINE)


def _path(descriptor: int) -> str:
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def _displays() -> list[tuple[str, str, str]]:
    return _DISPLAY.findall(gdb.execute("info display", to_string=True))


@contextmanager
def _displays_kept() -> Iterator[None]:
    """gdb forgets the user's displays whenever a symbol file is removed."""
    before = _displays()
    yield
    for _, is_enabled, expression in [] if _displays() else reversed(before):
        with suppress(gdb.error):
            gdb.execute(f"display {expression}", to_string=True)
            if is_enabled == "n":
                gdb.execute(f"disable display {max(int(each[0]) for each in _displays())}")


@contextmanager
def _inferior_of(space: gdb.Progspace) -> Iterator[None]:
    selected = gdb.selected_inferior()
    if selected.progspace == space:
        yield
        return
    thread = gdb.selected_thread()
    try:
        owner = next(inferior for inferior in gdb.inferiors() if inferior.progspace == space)
        gdb.execute(f"inferior {owner.num}", to_string=True)
        yield
    finally:
        gdb.execute(f"inferior {selected.num}", to_string=True)
        if thread:
            thread.switch()


class SymbolFiles:
    """The adapter's callbacks for symbol files, which are known by their descriptors."""

    def __init__(self) -> None:
        self._objfiles: dict[int, gdb.Objfile] = {}
        self._has_news = False
        self.is_loading = False

    def take_news(self) -> bool:
        """Whether any file has come or gone since the last call."""
        has_news, self._has_news = self._has_news, False
        return has_news

    def has_files(self) -> bool:
        return bool(self._objfiles)

    def has_files_outside(self, space: gdb.Progspace) -> bool:
        return any(objfile.is_valid() and objfile.progspace != space for objfile in self._objfiles.values())

    @contextmanager
    def _loading(self) -> Iterator[None]:
        self.is_loading = True
        try:
            yield
        finally:
            self.is_loading = False

    def has_lost_files(self) -> bool:
        """Whether gdb has dropped any by itself, as `file` does."""
        return not all(objfile.is_valid() for objfile in self._objfiles.values())

    def load_symbols(self, descriptor: int) -> None:
        self._has_news = True
        with self._loading():
            gdb.execute(f"add-symbol-file {_path(descriptor)}", to_string=True)
        self._objfiles[descriptor] = next(each for each in gdb.objfiles() if each.username == _path(descriptor))

    def unload_symbols(self, descriptor: int) -> None:
        self._has_news = True
        objfile = self._objfiles.pop(descriptor)
        if objfile.is_valid():
            with _inferior_of(objfile.progspace), _displays_kept():
                gdb.execute(f"remove-symbol-file {_path(descriptor)}", to_string=True)

    def amend_library(self, build_id: str, descriptor: int) -> None:
        # Through a command, whose output can be caught: gdb warns of each section that the file lacks.
        with self._loading():
            gdb.execute(
                f"python gdb.lookup_objfile('{build_id}', by_build_id=True)"
                f".add_separate_debug_file('{_path(descriptor)}')",
                to_string=True,
            )
