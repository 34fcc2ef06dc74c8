"""The answers of gdb's $clr_method and $clr_type. An empty one means that there surely is none."""

from __future__ import annotations

from . import _clrlens
from ._errors import BadDataError, NotFoundError, PartialError, UnreadableError
from ._session import Session, hexadecimal


def method_name(session: Session, address: int) -> str:
    return session.command(f"ip2md -short {hexadecimal(address)}")["results"][0]["method"] or ""


def type_name(session: Session, address: int) -> str:
    if not address:
        return ""
    try:
        place = session.command(f"gcwhere {hexadecimal(address)}")
    except NotFoundError as error:
        if error.warnings:
            raise
        return ""
    except PartialError as doubt:
        # During a condition the other threads go on allocating, which the walk can take for damage.
        if doubt.result["object"] and int(doubt.result["object"], 16) != address:
            raise
        try:
            return _clrlens.object_at(session._link, address, 0).type_name
        except (BadDataError, UnreadableError):
            raise doubt from None
    is_start = place["object"] and int(place["object"], 16) == address and place["type"] != "Free"
    return str(place["type"]) if is_start else ""
