"""gdb as a front end of the C core, and its selected inferior as a target."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from clrlens_hardware_hooks import HardwareHooks
from clrlens_hooks import Hooks
from clrlens_repeated_hits import is_repeated_hit
from clrlens_symbol_files import SymbolFiles
from clrlens_timed_run import QuietStop, TimedRun

import gdb

_CORE_HEADING = "Local core dump file:\n\t`"
_INTEGER_TYPES = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ENUM)
# In the order of enum x64_register.
_REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16)), "rip")
_NO_SIGNAL = (0, 0, 0, 0)
_LOST_THREADS = ". gdbserver's list ends at a thread with an odd name: connect after 'set remote threads-packet off'"


class AdapterError(Exception):
    """An error for the C core; `code` is one of its error codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Adapter(SymbolFiles):
    """The callbacks of ext/python/adapter_host.c."""

    def __init__(self) -> None:
        super().__init__()
        self._changes = 0
        self._lives: Counter[int] = Counter()
        self._hooks = Hooks(self._hit_hook)
        self._hardware_hooks = HardwareHooks(self._hit_hook)
        self.on_hook: Callable[[int, int], bool] = lambda _hook_id, _os_id: False
        self._is_in_condition = False
        self.is_leaving = False  # gdb announces the end of a process while it still has its id
        self._signal = _NO_SIGNAL
        self._quiet_stop: QuietStop | None = None
        self._timed_run: TimedRun | None = None
        self.has_unseen_stop = False  # the last one ended a timed run
        self._threads: dict[int, gdb.InferiorThread] = {}
        for event in (gdb.events.cont, gdb.events.memory_changed, gdb.events.inferior_call):
            event.connect(self._note_change)
        gdb.events.stop.connect(self._note_stop)
        gdb.events.exited.connect(self._note_exit)

    def _note_change(self, _event: object) -> None:
        self._changes += 1

    def _note_stop(self, event: object) -> None:
        self._changes += 1
        if self._timed_run and event:
            self._timed_run.note_stop(event)
        self.has_unseen_stop = self._quiet_stop is not None and self._quiet_stop.explains(event)
        self._signal = _NO_SIGNAL if self.has_unseen_stop else _read_signal()

    def _note_exit(self, event: gdb.ExitedEvent) -> None:
        self._lives[event.inferior.num] += 1
        self._signal = _NO_SIGNAL

    def state(self) -> tuple[object, ...]:
        """Something that differs whenever the target may."""
        return self._identity(gdb.selected_inferior()), self._changes

    def _identity(self, inferior: gdb.Inferior) -> str:
        return f"{inferior.num} {inferior.connection_num} {inferior.pid} {self._lives[inferior.num]}"

    @contextmanager
    def in_condition(self) -> Iterator[None]:
        """Read a process that gdb has stopped for a condition alone, and still calls running."""
        self._changes += 1
        self._is_in_condition = True
        try:
            yield
        finally:
            self._is_in_condition = False
            self._changes += 1

    def note_signal(self) -> None:
        """A condition comes with no event for the stop."""
        self._note_stop(None)

    def identify(self) -> str:
        inferior = gdb.selected_inferior()
        if not inferior.pid or not inferior.connection or self.is_leaving:
            raise AdapterError("no_target", "there is no process or core dump. Use run, attach or core-file first")
        return self._identity(inferior)

    def is_debugging(self, identity: str) -> bool:
        return any(self._identity(inferior) == identity for inferior in gdb.inferiors())

    def add_hook(self, hook_id: int, address: int, symbol: str | None) -> None:
        self._hooks.add(hook_id, address, symbol)

    def add_hardware_hook(self, hook_id: int, address: int) -> None:
        self._hardware_hooks.add(hook_id, address)

    def remove_hook(self, hook_id: int) -> None:
        if hook_id in self._hardware_hooks:
            self._hardware_hooks.remove(hook_id)
        else:
            self._hooks.remove(hook_id)

    def is_repeated_hit(self) -> bool:
        return is_repeated_hit()

    def _hit_hook(self, hook_id: int) -> bool:
        # As in_condition does, without the cost of a generator.
        self._changes += 1
        self._is_in_condition = True
        try:
            return self.on_hook(hook_id, _os_id(gdb.selected_thread()))
        finally:
            self._is_in_condition = False
            self._changes += 1

    def run_for(self, microseconds: int) -> int:
        if gdb.parameter("non-stop"):
            raise AdapterError("unsupported", "gdb is in non-stop mode. Detach, and use the clrlens program")
        if self._timed_run or self._is_in_condition:
            raise AdapterError("not_ready", "the process is being run already. Try again at the prompt")
        try:
            self._quiet_stop = self._quiet_stop or QuietStop()
            self._timed_run = TimedRun(self._quiet_stop)
            return self._timed_run.run(microseconds / 1e6)
        finally:
            self._timed_run = None

    def end_timed_runs(self) -> None:
        if self._quiet_stop and not self._timed_run:
            quiet_stop, self._quiet_stop = self._quiet_stop, None
            quiet_stop.remove()
            if self.has_unseen_stop:
                with suppress(gdb.error):
                    quiet_stop.restore_selection(self._hooks.addresses() | self._hardware_hooks.addresses())

    def describe(self) -> tuple[int, bytes, bool]:
        """Return the pid, the path of the core dump if it is one, and whether the pid is one of this machine.

        clrlens reads a core itself, because gdb fills its gaps from files that may be the wrong ones.
        """
        inferior = gdb.selected_inferior()
        if inferior.connection.type != "core":
            return inferior.pid, b"", inferior.connection.type == "native"
        listing = gdb.execute("info target", to_string=True)
        path, found, _ = listing.partition(_CORE_HEADING)[2].partition("', ")
        if not found:
            raise AdapterError("no_target", "gdb does not say which file the core dump is. Use the clrlens program")
        return inferior.pid, os.fsencode(path), False

    def directories(self) -> list[bytes]:
        try:
            sysroot = str(gdb.parameter("sysroot") or "").removeprefix("target:")
            paths = [sysroot, *str(gdb.parameter("solib-search-path") or "").split(":")]
        except UnicodeError:  # gdb's Python cannot give a name that is not in the locale's encoding
            return []
        return [os.fsencode(path) for path in paths if path]

    def stop_id(self) -> int:
        if not self._is_in_condition and any(thread.is_running() for thread in gdb.selected_inferior().threads()):
            raise AdapterError("not_ready", "the process is running. Stop all its threads first: interrupt -a")
        return self._changes

    def read(self, address: int, size: int) -> bytes | None:
        try:
            return bytes(gdb.selected_inferior().read_memory(address, size))
        except gdb.MemoryError:
            return None

    def mappings(self) -> list[tuple[int, int, int, bytes, bool]]:
        found = []
        has_permissions = False
        for line in gdb.execute("info proc mappings", to_string=True).splitlines():
            has_permissions |= "Start Addr" in line and "Perms" in line
            if line.lstrip().startswith("0x"):
                columns = 5 if has_permissions else 4
                start, end, _size, offset, *rest = line.split(None, columns)
                path = rest[-1].rstrip() if len(rest) > columns - 4 else ""
                is_executable = has_permissions and "x" in rest[0]
                found.append((int(start, 16), int(end, 16), int(offset, 16), os.fsencode(path), is_executable))
        return found

    def numbered_threads(self) -> list[tuple[int, int]]:
        """Return each thread's number and OS id, the selected one first."""
        current = gdb.selected_thread()
        threads = sorted(gdb.selected_inferior().threads(), key=lambda thread: (thread != current, thread.num))
        return [(thread.num, _os_id(thread)) for thread in threads]

    def threads(self) -> list[int]:
        return [os_id for _, os_id in self.numbered_threads()]

    def select_thread(self, os_id: int) -> None:
        self._find_thread(os_id).switch()

    def _find_thread(self, os_id: int) -> gdb.InferiorThread:
        if os_id not in self._threads or not self._threads[os_id].is_valid():
            self._threads = {_os_id(thread): thread for thread in gdb.selected_inferior().threads()}
        if os_id not in self._threads:
            is_remote = "remote" in gdb.selected_inferior().connection.type
            raise AdapterError("not_found", f"gdb knows no thread {os_id}{_LOST_THREADS if is_remote else ''}")
        return self._threads[os_id]

    @contextmanager
    def _newest_frame(self, os_id: int) -> Iterator[gdb.Frame]:
        selected_thread = gdb.selected_thread()
        if _os_id(selected_thread) == os_id:
            yield gdb.newest_frame()
            return
        thread = self._find_thread(os_id)
        level = gdb.selected_frame().level()
        try:
            thread.switch()
            yield gdb.newest_frame()
        finally:
            selected_thread.switch()
            if level:
                gdb.execute(f"select-frame level {level}")

    def register(self, os_id: int, name: str) -> int:
        with self._newest_frame(os_id) as frame:
            value = frame.read_register(name)
            return int(value["v2_int64"][0] if name.startswith("xmm") else value)

    def registers(self, os_id: int) -> list[int]:
        with self._newest_frame(os_id) as frame:
            return [int(frame.read_register(name)) for name in _REGISTERS]

    def signal(self) -> tuple[int, int, int, int]:
        """Return the thread, number, code and address of the signal of the last stop."""
        return self._signal

    def disassemble(self, start: int, code: bytes) -> list[tuple[int, int, str]]:
        if self.read(start, len(code)) != code:
            raise AdapterError("unreadable", "gdb does not have this code. 'clrsymbols on' gives it to gdb")
        listing = gdb.selected_inferior().architecture().disassemble(start, start + len(code) - 1)
        return [(each["addr"], each["length"], each["asm"].expandtabs().rstrip()) for each in listing]

    def evaluate(self, expression: str) -> int:
        try:
            value = gdb.parse_and_eval(expression)
            code = value.type.strip_typedefs().code
            if code == gdb.TYPE_CODE_FUNC:
                return int(value.address)
            if code in _INTEGER_TYPES:
                return int(value)
        except gdb.error as error:
            raise AdapterError("usage", str(error).rstrip(".")) from error
        raise AdapterError("usage", f"its type is {value.type}")

    def write(self, text: str, is_warning: bool) -> None:
        stream = gdb.STDERR if is_warning else gdb.STDOUT
        gdb.write(text, stream)


def _os_id(thread: gdb.InferiorThread) -> int:
    return int(thread.ptid[1] or thread.ptid[0])


def _read_signal() -> tuple[int, int, int, int]:
    try:
        info = gdb.parse_and_eval("$_siginfo")
        address = info["_sifields"]["_sigfault"]["si_addr"]
        return _os_id(gdb.selected_thread()), int(info["si_signo"]), int(info["si_code"]), int(address)
    except gdb.error:
        return _NO_SIGNAL
