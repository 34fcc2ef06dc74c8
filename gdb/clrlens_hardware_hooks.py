"""The hooks of ext/tracing/code_hooks.h that are in code which gdb cannot write to."""

from __future__ import annotations

from collections.abc import Callable

import gdb


class _HardwareHook(gdb.Breakpoint):  # type: ignore[misc]
    def __init__(self, address: int, hit: Callable[[], bool]) -> None:
        super().__init__(f"*{address}", gdb.BP_HARDWARE_BREAKPOINT, internal=True)
        self._hit = hit
        self._owner = gdb.selected_inferior()

    def stop(self) -> bool:
        return self._owner == gdb.selected_inferior() and self._hit()


class HardwareHooks:
    """`on_hit` takes a hook's id, and says whether to stop."""

    def __init__(self, on_hit: Callable[[int], bool]) -> None:
        self._on_hit = on_hit
        self._hooks: dict[int, _HardwareHook] = {}
        self._retired: list[_HardwareHook] = []
        gdb.events.stop.connect(self._delete_retired)
        gdb.events.exited.connect(self._delete_retired)

    def __contains__(self, hook_id: int) -> bool:
        return hook_id in self._hooks

    def add(self, hook_id: int, address: int) -> None:
        self._hooks[hook_id] = _HardwareHook(address, lambda: self._on_hit(hook_id))

    def addresses(self) -> set[int]:
        return {location.address for hook in self._hooks.values() for location in hook.locations}

    def remove(self, hook_id: int) -> None:
        """This frees its register. gdb crashes if a breakpoint is deleted during a hit, so that waits."""
        hook = self._hooks.pop(hook_id)
        hook.enabled = False
        self._retired.append(hook)

    def _delete_retired(self, _event: object) -> None:
        while self._retired:
            self._retired.pop().delete()
