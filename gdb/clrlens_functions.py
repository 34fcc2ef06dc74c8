"""$clr_method and $clr_type."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

from clrlens_adapter import Adapter

import gdb

_ADDRESS_MASK = (1 << 64) - 1


class _Function(gdb.Function):  # type: ignore[misc]
    def __init__(self, adapter: Adapter, name: str, answer: str, help_text: str) -> None:
        self.__doc__ = help_text
        self._adapter = adapter
        self._name = name
        self._answer = answer
        super().__init__(name)

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        # Not before it is needed, since it would slow gdb's start.
        import clrlens
        from clrlens import _errors, _expressions

        try:
            (value,) = arguments
            address = int(value.address if value.type.strip_typedefs().code == gdb.TYPE_CODE_FUNC else value)
        except (ValueError, gdb.error):
            raise gdb.GdbError(f"${self._name} takes one address") from None
        try:
            with self._readable():
                return _string(getattr(_expressions, self._answer)(clrlens.current(), address & _ADDRESS_MASK))
        except clrlens.PartialError as error:
            reason = _errors.printable("; ".join(error.warnings))
            raise gdb.GdbError(f"${self._name} cannot tell: {reason}") from None
        except clrlens.Error as error:
            raise gdb.GdbError(f"${self._name}: {error}") from None

    def _readable(self) -> AbstractContextManager[None]:
        """In a condition gdb calls the threads running, but the selected one has a frame."""
        if not any(thread.is_running() for thread in gdb.selected_inferior().threads()):
            return nullcontext()
        try:
            gdb.newest_frame()
        except gdb.error:
            return nullcontext()
        return self._adapter.in_condition()


def _string(text: str) -> gdb.Value:
    """printf copies a string into the target, unless it has been through a convenience variable."""
    data = text.encode() + b"\0"
    character = gdb.Value("x").type.target()
    gdb.set_convenience_variable("_clr_answer", gdb.Value(data, character.array(len(data) - 1)))
    return gdb.parse_and_eval("$_clr_answer")


def add_functions(adapter: Adapter) -> None:
    _Function(
        adapter,
        "clr_method",
        "method_name",
        'The managed method at a code address, or "".\nUsage: $clr_method(ADDR)',
    )
    _Function(
        adapter,
        "clr_type",
        "type_name",
        'The type of the managed object that begins at an address, or "".\nUsage: $clr_type(ADDR)',
    )
