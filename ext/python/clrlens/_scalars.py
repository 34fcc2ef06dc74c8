"""Python's forms of enums, and of the structs that the core writes as one word."""

from __future__ import annotations

import datetime
import decimal
import uuid
from collections.abc import Callable

from ._errors import printable


class EnumValue(int):
    """The value of a managed enum. It is an int, and prints as it does in .NET.

    `name` is what ToString gives, such as "Read, Write", or None if that is a number.
    """

    name: str | None
    type_name: str

    def __str__(self) -> str:
        return self.name or int.__repr__(self)

    def __repr__(self) -> str:
        return printable(f"<{self.type_name} {self!s}: {int(self)}>")


def _moment(text: str) -> datetime.datetime:
    # The seventh digit of the fraction is more than Python has.
    seconds, _, rest = text.partition(".")
    return datetime.datetime.fromisoformat(f"{seconds}.{rest[:6]}{rest[7:].replace('Z', '+00:00')}")


def _span(text: str) -> datetime.timedelta:
    front, minutes, back = text.lstrip("-").split(":")
    days, _, hours = front.rpartition(".")
    seconds, _, fraction = back.partition(".")
    length = datetime.timedelta(int(days or 0), int(seconds), int(fraction[:6] or 0), 0, int(minutes), int(hours))
    return -length if text.startswith("-") else length


_PARSERS: dict[str, Callable[[str], object]] = {
    "System.DateTime": _moment,
    "System.DateTimeOffset": _moment,
    "System.TimeSpan": _span,
    "System.Decimal": decimal.Decimal,
    "System.Guid": uuid.UUID,
}


def make_scalar(type_name: str, text: str, enum_number: int | None) -> object:
    if enum_number is None:
        return _PARSERS[type_name](text)
    value = EnumValue(enum_number)
    value.name = None if text == str(enum_number) else text
    value.type_name = type_name
    return value
