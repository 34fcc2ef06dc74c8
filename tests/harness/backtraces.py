"""Reads what the debuggers' own backtrace commands print."""

import re
from dataclasses import dataclass

from harness.front_ends import BY_SHAPE

ALL_THREADS = {
    "gdb": ["set print frame-info location-and-address", "set backtrace past-main on", "thread apply all bt"],
    "lldb": [
        "settings set stop-disassembly-display never",
        'settings set thread-stop-format "Thread (LWP ${thread.id%tid})\\n"',
        'settings set frame-format "#${frame.index} ${frame.pc}{ in ${function.name} ()}'
        '{ at ${line.file.fullpath}:${line.number}}{ from ${module.file.basename}}\\n"',
        "bt all",
    ],
}
_FRAME = re.compile(
    r"^[ *]*#(\d+) +(?:(0x\w+)(?: in (.*?) \(.*?)?(?: at (\S+):(\d+))?(?: from (\S+))?|<signal handler called>)$"
)


@dataclass
class Frame:
    pc: int | None  # None for gdb's "<signal handler called>"
    name: str
    file: str | None = None
    line: int | None = None
    library: str = ""

    @property
    def is_managed(self):
        return bool(
            re.match(
                r"(System|Internal|Microsoft|Stacks|Relays|Interop|DynamicClass|ILStubClass|Program)\b[.+]", self.name
            )
        )


def parse(text):
    """The frames of each thread, by OS id."""
    assert "Backtrace stopped" not in text, text[text.index("Backtrace stopped") - 2000 :][:2200]
    threads = {}
    frames = []
    for line in text.split("\n"):
        if heading := re.match(r"[ *]*Thread .*\((?:LWP|process) (\d+)[) ]", line):
            frames = threads[int(heading[1])] = []
        elif frame := _FRAME.match(line):
            _, pc, name, file, number, library = frame.groups()
            frames.append(Frame(pc and int(pc, 16), name or "", file, number and int(number), library or ""))
    return threads


def all_threads(debugger, target, **options):
    transcript = debugger.launched(target, ALL_THREADS[debugger.name], **options)
    assert "clrlens:" not in transcript.output.replace(f"clrlens: {BY_SHAPE}", ""), transcript.stderr
    return parse(transcript.stdout)


def bare_name(name):
    """A method's name as SOS prints it, or a symbol, in the form that they share."""
    return re.sub(r"\(.*|\$(funclet|cold)$", "", name)


def reaches_root(frames):
    """Whether the stack ends at the thread's start, with or without the symbols of libc."""
    if any("libc_start_main" in frame.name for frame in frames[-2:]):
        return True
    in_libc = ["libc.so" in frame.library or bool(re.search("clone|start_thread", frame.name)) for frame in frames[-3:]]
    return in_libc == [False, True, True]


def as_answer(threads):
    """The lines of the managed frames, in the form of clrstack's JSON."""
    return {
        "threads": [
            {"os_id": os_id, "frames": [{"file": each.file, "line": each.line} for each in frames if each.is_managed]}
            for os_id, frames in threads.items()
        ]
    }
