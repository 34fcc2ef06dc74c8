"""Read a .NET process or core dump: its threads, its code and its objects.

    with clrlens.open("app.core") as session:
        total = sum(order.Price for order in session.objects(type="Shop.Order"))

The manual is docs/scripting.md.
"""

from ._errors import (
    BadDataError,
    Error,
    MissingFileError,
    NoFieldError,
    NoRuntimeError,
    NoTargetError,
    NotFoundError,
    Notice,
    NotReadyError,
    PartialError,
    PartialWarning,
    PermissionDeniedError,
    StaleError,
    SystemCallError,
    UnreadableError,
    UnsupportedError,
    UsageError,
)
from ._objects import Object
from ._opening import attach, current, open
from ._records import CodeHeap, Frame, Method, Root, Step, Thread
from ._scalars import EnumValue
from ._session import Session

__all__ = [
    "BadDataError",
    "CodeHeap",
    "EnumValue",
    "Error",
    "Frame",
    "Method",
    "MissingFileError",
    "NoFieldError",
    "NoRuntimeError",
    "NoTargetError",
    "NotFoundError",
    "NotReadyError",
    "Notice",
    "Object",
    "PartialError",
    "PartialWarning",
    "PermissionDeniedError",
    "Root",
    "Session",
    "StaleError",
    "Step",
    "SystemCallError",
    "Thread",
    "UnreadableError",
    "UnsupportedError",
    "UsageError",
    "attach",
    "current",
    "open",
]

# Tracebacks, help and pickles are to have the lasting names.
for _name in __all__:
    globals()[_name].__module__ = __name__
