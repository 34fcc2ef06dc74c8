"""What the package uses of the C module of ext/python. It is private to clrlens."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, final

from ._objects import Object

@final
class Link:
    def command(self, line: bytes) -> bytes: ...
    def resume(self) -> None: ...
    def close(self) -> None: ...

class Value:
    @property
    def address(self) -> int:
        """Where it is, or was. This alone can be read once the object is stale."""

    @property
    def type_name(self) -> str:
        """Its actual type, named as in dumpheap."""

    @property
    def byte_size(self) -> int:
        """Its own size, without what it refers to."""

    def __getattr__(self, name: str) -> Any: ...

def configure(
    object_class: type[Value],
    own_names: frozenset[str],
    make_error: Callable[[str, str], BaseException],
    make_scalar: Callable[[str, str, int | None], object],
    warn: Callable[[str], None],
) -> None:
    """`own_names` are the attributes that are not fields."""

def open_link(path: bytes, pid: int, search: list[bytes]) -> Link: ...
def link_to_lldb(door: object, debugger_id: int) -> Link: ...
def objects(link: Link, type_name: str | None, derived: bool, on_gaps: Callable[[bytes], None]) -> Iterator[Object]:
    """`on_gaps` gets an answer in JSON at the start, and another at the end."""

def object_at(link: Link, address: int, stop: int) -> Object:
    """Take the address on trust. Raise if `stop` is past; zero means the present one."""

def static(link: Link, path: str) -> Any: ...
def identity(value: Value) -> tuple[Link, int, int]:
    """Its session, its stop, and a number for its type that is zero unless it is inside another value."""

def field(value: Value, name: str, is_raw: bool) -> Any: ...
def field_names(value: Value) -> tuple[str, ...]: ...
def plain_value(value: Value) -> Any:
    """What a field that held it would read as, but the text of a StringBuilder."""

def shape(value: Value) -> tuple[Literal["items", "pairs", "bytes"], tuple[int, ...]] | None:
    """Of a collection: what it holds, and the length of each dimension."""

def items(value: Value, start: int = 0) -> Iterator[Any]: ...
def array_bytes(value: Value) -> bytes: ...
