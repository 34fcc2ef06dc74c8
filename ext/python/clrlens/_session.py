"""A target, and the questions that can be put to it."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, SupportsInt, TypeVar

from . import _clrlens
from ._errors import UsageError, judge, raise_failure, warn
from ._objects import Object, is_inside_another
from ._records import CodeHeap, Frame, Method, Root, Step, Thread, from_json

_Result = TypeVar("_Result")


class Session:
    """A dump or a process. `open`, `attach` and `current` make one, and a `with` block closes it.

    Where something is missing or damaged its methods raise PartialError, unless partial answers were allowed.
    """

    def __init__(self, link: _clrlens.Link, allows_partial: bool, after_command: Callable[[], None] = lambda: None):
        self._link = link
        self._allows_partial = allows_partial
        self._after_command = after_command
        # Keeps another thread's resume() from between an answer and the objects that are made of it.
        self._one_stop = threading.RLock()

    def command(self, line: str) -> dict[str, Any]:
        """Run any command of clrlens, and return its JSON."""
        answer = self._run(line)
        return self._judged(answer, answer)

    def code_heaps(self) -> list[CodeHeap]:
        """The heaps of compiled code, newest first."""
        answer = self._run("codeheaps")
        return self._judged(answer, [from_json(CodeHeap, each) for each in answer["heaps"]])

    def method_at(self, address: SupportsInt) -> Method | None:
        """The method whose code holds the address, or that a stub there leads to. None if there is none."""
        answer = self._run(f"ip2md {hexadecimal(address)}")
        (found,) = answer["results"]
        return self._judged(answer, found["method"] and from_json(Method, found, name=found["method"]))

    def threads(self) -> list[Thread]:
        """The managed threads that run, with their managed frames."""
        answer = self._run("clrstack -all")
        threads = [
            from_json(Thread, each, frames=[from_json(Frame, frame) for frame in each["frames"]])
            for each in answer["threads"]
        ]
        return self._judged(answer, threads)

    def objects(self, type: str | None = None, *, derived: bool = False) -> Iterator[Object]:
        """The objects on the heap, dead ones too, in the order of their addresses. They are read as they are taken.

        `type` is a whole name, as `dumpheap -stat` prints it, or a generic definition's, which takes all of its
        instantiations; `derived` adds the classes that derive from it. At its end the iterator raises NotFoundError
        if no loaded type has the name, UsageError if no object can have that type, as with an interface, and
        PartialError if it had to skip some of the heap.
        """
        return _clrlens.objects(self._link, type, derived, partial(_judge_walk, self._allows_partial))

    def object_at(self, address: SupportsInt) -> Object:
        """The object at the address, or the one that the address is inside."""
        with self._one_stop:
            answer = self._run(f"dumpobj -nofields -length 0 {hexadecimal(address)}")
            # What is missing of the object's contents shows when they are read.
            for each in answer["warnings"]:
                warn(each)
            return _clrlens.object_at(self._link, int(answer["address"], 16), 0)

    def static(self, name: str) -> Any:
        """The value of a static field, such as "Shop.Cache.Items". A thread static is the current thread's."""
        return _clrlens.static(self._link, name)

    def roots_of(self, obj: Object) -> list[Root]:
        """Each root that keeps the object alive, with a shortest path. The shortest comes first."""
        link, stop, _ = _clrlens.identity(obj)
        if link is not self._link:
            raise UsageError("the object is from another session")

        def step(found: dict[str, Any]) -> Step:
            return Step(_clrlens.object_at(link, int(found["address"], 16), stop), found["via"])

        with self._one_stop:
            _clrlens.object_at(link, obj.address, stop)
            if is_inside_another(obj):
                raise UsageError(f"{obj!r} is a part of another object. object_at(obj.address) gives that")
            answer = self._run(f"gcroot -nofold {obj.address:#x}")
            _clrlens.object_at(link, obj.address, stop)
            roots = [from_json(Root, each["root"], path=list(map(step, each["path"]))) for each in answer["roots"]]
        return self._judged(answer, roots)

    def resume(self) -> None:
        """Let an attached process run until the session is next asked something. Its objects become stale."""
        with self._one_stop:
            self._link.resume()

    def close(self) -> None:
        """Close the dump, or let the process go. For a debugger's session it does nothing."""
        self._link.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _run(self, line: str) -> dict[str, Any]:
        try:
            output = self._link.command(line.encode(errors="surrogateescape"))
        except KeyboardInterrupt:
            self._after_command()
            raise
        self._after_command()
        if not output.startswith(b'{"command"'):
            raise UsageError("the command's output is not its JSON. Have it write to a file")
        answer: dict[str, Any] = json.loads(output)
        raise_failure(answer)
        return answer

    def _judged(self, answer: dict[str, Any], result: _Result) -> _Result:
        judge(answer, result, self._allows_partial)
        return result


def _judge_walk(allows_partial: bool, output: bytes) -> None:
    answer = json.loads(output)
    raise_failure(answer)
    judge(answer, None, allows_partial)


def hexadecimal(address: SupportsInt) -> str:
    """A pointer of gdb's is a number to int() alone, which would also read "10" as decimal."""
    if isinstance(address, (str, bytes, float)):
        raise TypeError(f"an address is an int, not {address!r}")
    number = int(address)
    if not 0 <= number < 1 << 64:
        raise UsageError(f"{number} is not an address")
    return hex(number)
