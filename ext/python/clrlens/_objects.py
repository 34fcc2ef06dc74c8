"""Managed objects and structs."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any

from . import _clrlens
from ._errors import Error, NoFieldError, UnsupportedError, UsageError, make_error, printable, warn
from ._scalars import make_scalar


class Object(_clrlens.Value):
    """An object on the managed heap, or a struct inside one. It lasts until the process runs or the session ends.

    Its fields are attributes, as are properties that only return a field. `obj["name"]` reads a field whose name
    is no identifier, or is one of this class's own.

    An array or a collection also has a length, gives its items as foreach does, and takes a position from 0 as
    a subscript. A dictionary's items are pairs, so `dict(obj)` works, and `in` looks among its keys.
    """

    # Nothing private may be added here: it would hide a managed field of that name.
    __slots__ = ()

    def field_names(self) -> list[str]:
        """The instance fields, those of base classes first. One that another hides is called "Owner.field"."""
        return list(_clrlens.field_names(self))

    def raw_field(self, name: str) -> Object | None:
        """A field as an Object even if it is a string, a box or a date: for its address, or its own fields."""
        result: Object | None = _clrlens.field(self, name, True)
        return result

    def to_python(self, depth: int = 1) -> Any:
        """A copy that outlives the session: a str, a number, bytes, a list, or a dict of items or of fields.

        Structs inside it are copied too. The objects that it refers to are copied down to `depth` objects, of
        which this is the first; beyond that they stay Objects, as a dictionary's keys always do.
        """
        if depth < 1:
            raise UsageError("the depth is at least 1")
        plain = _clrlens.plain_value(self)
        if not isinstance(plain, Object):
            return plain
        shape = _clrlens.shape(plain)
        if shape is None:
            return {name: _copy(plain[name], depth) for name in _clrlens.field_names(plain)}
        form, lengths = shape
        if form == "bytes":
            return _clrlens.array_bytes(plain)
        if form == "items":
            return _nest([_copy(item, depth) for item in _clrlens.items(plain)], lengths)
        result = {key: _copy(value, depth) for key, value in _clrlens.items(plain)}
        if len(result) != lengths[0]:
            raise UnsupportedError("some keys of this dictionary are equal in Python. Iterate over its pairs")
        return result

    def __getitem__(self, key: str | int) -> Any:
        if isinstance(key, str):
            try:
                return _clrlens.field(self, key, False)
            except NoFieldError as error:
                shape = _clrlens.shape(self)
                if shape is None or shape[0] != "pairs":
                    raise
                raise NoFieldError(f"a subscript names a field. For a key, use dict(obj)[{key!r}]: {error}") from None
        form, lengths = _shape(self)
        if form == "pairs":
            raise TypeError("a dictionary's items are not found by subscript. Use dict(obj)")
        position = operator.index(key)
        if len(lengths) > 1:
            raise TypeError("this array has several dimensions. Use to_python(), which gives nested lists")
        if not -lengths[0] <= position < lengths[0]:
            raise IndexError(f"there is no item {position} among {lengths[0]}")
        return next(_clrlens.items(self, position % lengths[0]))

    def __len__(self) -> int:
        return math.prod(_shape(self)[1])

    def __iter__(self) -> Iterator[Any]:
        _shape(self)
        return _clrlens.items(self)

    def __contains__(self, wanted: object) -> bool:
        if _shape(self)[0] == "pairs":
            return any(key == wanted for key, _ in _clrlens.items(self))
        return wanted in _clrlens.items(self)

    def __bool__(self) -> bool:
        shape = _clrlens.shape(self)
        return shape is None or all(shape[1])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Object):
            return NotImplemented
        return self.address == other.address and _clrlens.identity(self) == _clrlens.identity(other)

    def __hash__(self) -> int:
        return hash(self.address)

    def __dir__(self) -> list[str]:
        try:
            fields = [name for name in _clrlens.field_names(self) if name.isidentifier()]
        except Error:
            fields = []
        return list({*dir(Object), *fields})

    def __repr__(self) -> str:
        try:
            name = printable(self.type_name)
        except Error as error:
            name = f"{error.code} object"
        return f"<{name} at {self.address:#x}>"


def is_inside_another(value: Object) -> bool:
    return _clrlens.identity(value)[2] != 0


def _shape(collection: Object) -> tuple[str, tuple[int, ...]]:
    shape = _clrlens.shape(collection)
    if shape is None:
        raise TypeError(f"{collection!r} is not a collection that clrlens knows. Read its fields")
    return shape


def _copy(value: object, depth: int) -> object:
    if not isinstance(value, Object):
        return value
    if is_inside_another(value):
        return value.to_python(depth)
    return value.to_python(depth - 1) if depth > 1 else value


def _nest(items: list[object], lengths: tuple[int, ...]) -> list[object]:
    if len(lengths) == 1:
        return items
    size = math.prod(lengths[1:])
    return [_nest(items[i * size : (i + 1) * size], lengths[1:]) for i in range(lengths[0])]


_clrlens.configure(Object, frozenset(dir(Object)), make_error, make_scalar, warn)
