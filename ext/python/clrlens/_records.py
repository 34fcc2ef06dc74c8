"""What a session tells of code, threads and roots. Fields may be added, so do not go by their order."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeVar

from ._objects import Object

_Kind = TypeVar("_Kind", bound="_Record")
_HEXADECIMAL = frozenset({"address", "start", "end", "ip", "sp", "slot", "method_desc", "token"})


@dataclass(frozen=True, repr=False)
class _Record:
    def __repr__(self) -> str:
        parts = (
            f"{name}={value:#x}" if value and name in _HEXADECIMAL else f"{name}={value!r}"
            for name, value in vars(self).items()
        )
        return f"{type(self).__name__}({', '.join(parts)})"


@dataclass(frozen=True, repr=False)
class CodeHeap(_Record):
    """A heap of compiled code, as in `codeheaps`. `methods` is a count."""

    kind: str
    address: int
    start: int
    end: int
    reserved: int
    committed: int | None
    used: int | None
    methods: int
    collectible: bool


@dataclass(frozen=True, repr=False)
class Method(_Record):
    """The method at an address, as in `ip2md`. For a stub, `start` and `size` are the stub's."""

    name: str
    kind: str
    start: int | None
    size: int | None
    offset: int | None
    tier: str | None
    method_desc: int
    token: int | None
    module: str | None
    file: str | None
    line: int | None


@dataclass(frozen=True, repr=False)
class Frame(_Record):
    """A managed frame, as in `clrstack`."""

    ip: int
    sp: int
    method: str
    method_desc: int
    module: str | None
    offset: int
    file: str | None
    line: int | None


@dataclass(frozen=True, repr=False)
class Thread(_Record):
    """A managed thread. `id` is the managed one; `frames` begins with the newest."""

    os_id: int
    id: int | None
    name: str | None
    frames: list[Frame]
    complete: bool


@dataclass(frozen=True, repr=False)
class Step(_Record):
    """An object on the way from a root. `via` is the member of the one before that leads to it."""

    object: Object
    via: str | None


@dataclass(frozen=True, repr=False)
class Root(_Record):
    """A root, as in `gcroot`, and a shortest path from it. The last step is the object that was asked about."""

    kind: str
    name: str
    slot: int | None
    os_id: int | None
    conservative: bool
    path: list[Step]


def from_json(record: type[_Kind], keys: dict[str, Any], **given: object) -> _Kind:
    """Fill in the fields that are not given from the keys of the same names."""
    for field in dataclasses.fields(record):
        value = keys.get(field.name)
        given.setdefault(field.name, int(value, 16) if value and field.name in _HEXADECIMAL else value)
    return record(**given)
