"""The ways to a session."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Union

from . import _clrlens
from ._errors import NoTargetError, UsageError
from ._session import Session

if TYPE_CHECKING:
    _Path = Union[str, bytes, os.PathLike[str], os.PathLike[bytes]]

_lldb_links: dict[int, _clrlens.Link] = {}


def open(path: _Path, search: _Path | Iterable[_Path] = (), *, allow_partial: bool = False) -> Session:
    """Open a core dump, which may be compressed.

    `search` is a folder, or several, in which to look for the runtime's files, assemblies and PDBs. With
    `allow_partial`, an answer that is not whole gives a PartialWarning in place of a PartialError.
    """
    return Session(_clrlens.open_link(os.fsencode(path), 0, _folders(search)), allow_partial)


def attach(pid: int, search: _Path | Iterable[_Path] = (), *, allow_partial: bool = False) -> Session:
    """Stop a process, and keep it stopped until `resume` or `close`. The other arguments are as for `open`.

    It also runs on if the session and its objects are dropped, and however Python ends.
    """
    if not 0 < pid < 1 << 31:
        raise UsageError(f"{pid} is not a process id")
    if pid == os.getpid():
        raise UsageError("a process cannot attach to itself")
    return Session(_clrlens.open_link(b"", pid, _folders(search)), allow_partial)


def current(*, allow_partial: bool = False) -> Session:
    """In gdb or lldb: the debugger's own session, which reads whichever process or dump is selected."""
    if "clrlens_gdb" in sys.modules:
        link, after_command = sys.modules["clrlens_gdb"].for_scripts[0]
        if not isinstance(link, _clrlens.Link):
            raise NoTargetError("gdb has loaded another copy of clrlens. Import the package that came with it")
        return Session(link, allow_partial, after_command)
    # See lldb/python_door.cpp.
    door = getattr(sys, "_clrlens_lldb", None)
    if door is None:
        raise NoTargetError("current() needs a gdb or lldb that has loaded clrlens. Elsewhere use open() or attach()")
    debugger = getattr(sys.modules.get("lldb"), "debugger", None)
    number = debugger.GetID() if debugger else vars(sys)["_clrlens_debugger"]
    return Session(_lldb_links.setdefault(number, _clrlens.link_to_lldb(door, number)), allow_partial)


def _folders(search: _Path | Iterable[_Path]) -> list[bytes]:
    if isinstance(search, (str, bytes, os.PathLike)):
        return [os.fsencode(search)]
    return [os.fsencode(each) for each in search]
