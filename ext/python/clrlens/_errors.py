"""Exceptions and warnings."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any


class Error(Exception):
    """The base of clrlens's exceptions. `code` and `warnings` are as in the commands' JSON."""

    code = "system"
    warnings: Sequence[str] = ()


class UsageError(Error, ValueError):
    """A command or an argument is wrong."""

    code = "usage"


class NoTargetError(Error):
    """There is no such dump or process, or no longer."""

    code = "no_target"


class PermissionDeniedError(Error):
    """The dump or process may not be read."""

    code = "permission"


class NoRuntimeError(Error):
    """The target has no .NET runtime."""

    code = "no_runtime"


class NotReadyError(Error):
    """The debugger's process is running, the runtime is still starting, or clrlens is in another call."""

    code = "not_ready"


class UnsupportedError(Error):
    """clrlens cannot do this with this runtime, dump or front end."""

    code = "unsupported"


class MissingFileError(Error):
    """The dump needs a file that was not found."""

    code = "missing_file"


class UnreadableError(Error):
    """Memory is missing."""

    code = "unreadable"


class BadDataError(Error):
    """Memory is damaged, or is not what it was taken for."""

    code = "bad_data"


class NotFoundError(Error, LookupError):
    """Nothing has this name or address."""

    code = "not_found"


class NoFieldError(NotFoundError, AttributeError):
    """The object has no such field."""


class SystemCallError(Error):
    """The operating system or the debugger failed."""


class StaleError(Error):
    """The session is closed, or the object or iterator is from an earlier stop."""

    code = "stale"


class PartialError(Error):
    """Something was missing or damaged, so the answer is not whole.

    `warnings` says what. `result` is what the call would have returned; for an iterator it is None.
    """

    code = "partial"
    result: Any = None


class Notice(UserWarning):
    """Something to know about an answer that is whole, such as a PDB of another build."""


class PartialWarning(UserWarning):
    """Comes in place of a PartialError in a session that allows partial answers."""


_BY_CODE: dict[str, type[Error]] = {each.code: each for each in Error.__subclasses__()}
_BY_CODE["no_field"] = NoFieldError


def printable(text: str) -> str:
    """Names come from the target, and must not steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def make_error(code: str, message: str) -> BaseException:
    if code == "interrupted":
        return KeyboardInterrupt()
    return MemoryError() if code == "no_memory" else _BY_CODE.get(code, Error)(printable(message))


def warn(message: str, category: type[Warning] = Notice) -> None:
    """Ascribe it to the user's line."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), category, stacklevel=level)


def raise_failure(answer: dict[str, Any]) -> None:
    if "error" in answer:
        # The warnings may give the cause, such as that the dump is a mini dump.
        causes = "".join(f" ({each})" for each in answer["warnings"][:1])
        error = make_error(answer["error"]["code"], answer["error"]["message"] + causes)
        if isinstance(error, Error):
            error.warnings = answer["warnings"]
        raise error


def judge(answer: dict[str, Any], result: object, allows_partial: bool) -> None:
    """Pass on the warnings of an answer from which `result` was made."""
    if answer["complete"]:
        # The caller of a command has them in the result.
        for each in answer["warnings"] if result is not answer else ():
            warn(each)
        return
    message = f"the answer is partial: {'; '.join(answer['warnings'])}"
    if not allows_partial:
        error = PartialError(printable(f"{message}. A session with allow_partial=True takes such answers"))
        error.warnings, error.result = answer["warnings"], result
        raise error
    warn(message, PartialWarning)
