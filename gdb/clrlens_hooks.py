"""The breakpoints of ext/tracing/hooks.h."""

from __future__ import annotations

from collections.abc import Callable

import gdb


class _Hook(gdb.Breakpoint):  # type: ignore[misc]
    def __init__(self, place: str, owner: gdb.Inferior | None, hit: Callable[[], bool]) -> None:
        super().__init__(place, internal=True)
        self._owner = owner
        self._hit = hit
        self.confine()

    def confine(self) -> None:
        """gdb sets an address in every inferior, and it means something in one alone."""
        if self._owner is None:
            return
        for location in self.locations:
            if location.enabled and self._owner.num not in location.thread_groups:
                location.enabled = False

    def stop(self) -> bool:
        return self._owner in (None, gdb.selected_inferior()) and self._hit()


def _confine(changed: gdb.Breakpoint) -> None:
    if isinstance(changed, _Hook) and len(gdb.inferiors()) > 1:
        changed.confine()


class Hooks:
    """`on_hit` takes a hook's id, and says whether to stop."""

    def __init__(self, on_hit: Callable[[int], bool]) -> None:
        self._on_hit = on_hit
        self._hooks: dict[int, _Hook] = {}
        self._retired: list[_Hook] = []
        self._is_in_hit = False
        gdb.events.breakpoint_modified.connect(_confine)
        gdb.events.stop.connect(self._delete_retired)
        gdb.events.exited.connect(self._delete_retired)

    def add(self, hook_id: int, address: int, symbol: str | None) -> None:
        owner = None if symbol else gdb.selected_inferior()
        self._hooks[hook_id] = _quietly(lambda: _Hook(symbol or f"*{address}", owner, lambda: self._hit(hook_id)))

    def addresses(self) -> set[int]:
        return {location.address for hook in self._hooks.values() for location in hook.locations}

    def remove(self, hook_id: int) -> None:
        hook = self._hooks.pop(hook_id)
        hook.enabled = False
        self._retired.append(hook)
        self._delete_retired()

    def _hit(self, hook_id: int) -> bool:
        self._is_in_hit = True
        try:
            return self._on_hit(hook_id)
        finally:
            self._is_in_hit = False

    def _delete_retired(self, _event: object = None) -> None:
        """gdb crashes if a breakpoint is deleted while it is deciding about it."""
        while self._retired and not self._is_in_hit:
            self._retired.pop().delete()


_pending_call: list[Callable[[], object]] = []


def _quietly(make: Callable[[], _Hook]) -> _Hook:
    """gdb says that a pending function is not defined, and only a command's output can be caught."""
    made: list[_Hook] = []
    _pending_call.append(lambda: made.append(make()))
    gdb.execute(f"python __import__('sys').modules['{__name__}']._pending_call.pop()()", to_string=True)
    return made[0]
