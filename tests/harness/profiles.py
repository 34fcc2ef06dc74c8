"""The Pgo debuggee, and profiles in the runtime's text format."""

import fcntl
import json
import os
import re
import select
import struct

from harness import paths
from harness.core_editor import CoreEditor
from harness.debuggee import TIMEOUT, Debuggee

PGO = paths.DEBUGGEES / "pgo/Pgo.dll"
SOURCE = paths.ROOT / "tests/debuggees/Pgo/Work.cs"

# Every method that is compiled is instrumented from its first call, and stays so.
COUNT_ALL = {"DOTNET_TieredPGO_InstrumentOnlyHotCode": "0", "DOTNET_TC_CallCounting": "0"}


class Profiled(Debuggee):
    def __init__(self, version, folder, app=PGO, **settings):
        super().__init__(version, folder, app, DOTNET_PerfMapEnabled="0", **settings)


class Exiting(Profiled):
    """Stuck on a full pipe while its runtime writes the profile at exit, so that no count can change any more."""

    def __init__(self, version, folder, **settings):
        pipe = folder / "own.pgo"
        os.mkfifo(pipe)
        self.pipe = os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb")
        fcntl.fcntl(self.pipe, fcntl.F_SETPIPE_SZ, 4096)
        super().__init__(version, folder, DOTNET_WritePGOData="1", DOTNET_PGODataPath=str(pipe), **settings)
        self.process.stdin.close()
        if not select.select([self.pipe], [], [], TIMEOUT)[0]:
            self.close()
            raise AssertionError("the runtime writes no profile")

    def own_profile(self):
        os.set_blocking(self.pipe.fileno(), True)
        return self.pipe.read()

    def close(self):
        super().close()
        self.pipe.close()


class ProfileEditor(CoreEditor):
    """Finds the global manager and its headers in a copy of a dump."""

    def __init__(self, cli, process, folder):
        super().__init__(process.core, folder / "edited.core")
        info, method = cli.complete(process.core, "clrinfo", f"dumpmd {process.method('Mixed'):x}")
        library = paths.framework(process.version) / "libcoreclr.so"
        types = json.loads(re.search(rb'\{"version":\d+,"baseline"[^\0]*"Module":[^\0]*', library.read_bytes())[0])[
            "types"
        ]
        assert [each["on"] for each in info["features"] if each["name"] == "dynamic-pgo"] == [True]
        offset = types["Module"]["LoaderAllocator"]
        allocator = self.pointer(int(method["module_address"], 16) + (offset if isinstance(offset, int) else offset[0]))
        supplement = paths.ROOT / f"common/descriptor/supplements/net{process.version[:2]}-x64.json"
        self.slot = allocator + json.loads(supplement.read_text())["types"]["LoaderAllocator"]["PgoManager"]
        self.manager = self.pointer(self.slot)
        self.headers = [self.pointer(self.manager + 24)]
        while self.pointer(self.headers[-1]):
            self.headers.append(self.pointer(self.headers[-1]))

    def header_of(self, method):
        return next(each for each in self.headers if self.pointer(each + 8) == method)

    def give_own_manager(self, header, method, manager):
        """Link a new manager in after the head of the list, as the runtime does."""
        self.set_pointer(self.headers[self.headers.index(header) - 1], self.pointer(header))
        self.headers.remove(header)
        self.write(header, struct.pack("<QQ", 0, method))
        first = self.manager
        while self.pointer((head := self.pointer(first + 16)) + 16):
            first = head
        self.write(manager, struct.pack("<QQQQ", 0, first, head, header))
        self.set_pointer(head + 8, manager)
        self.set_pointer(first + 16, manager)


def profile_answers(cli, target, *names):
    """Complete answers, with the notice on doubtful counts exactly if they have any, and no other."""
    answers = cli.answers(target, *(f"dumppgo {name}" for name in names))
    for answer in answers:
        assert (answer["complete"], answer.get("error")) == (True, None)
        rows = [row for method in answer["methods"] for key in ["blocks", "edges"] for row in method.get(key, [])]
        expected = [True] if any(row["doubtful"] for row in rows) else []
        assert ["Counts marked ?" in each for each in answer["warnings"]] == expected, answer["warnings"]
    return answers


def methods_of(cli, target, *names):
    return [answer["methods"] for answer in profile_answers(cli, target, *names)]


def listings(path):
    """The JIT's listings, each with its method's name."""
    return [(each.split("(")[0], each) for each in path.read_text().split("; Assembly listing for method ")[1:]]


def line_of(comment):
    (number,) = (i for i, line in enumerate(SOURCE.read_text().split("\n"), 1) if line.endswith(f"// {comment}"))
    return number


def shares(site):
    return {each.get("name", each.get("value")): each["percent"] for each in site["likely"]}


def profile_text(*methods):
    """Each method is a name and its records, and each record a kind, an IL offset, a detail and its lines."""
    lines = [f"*** START PGO Data, max index = {len(methods)} ***"]
    for name, *records in methods:
        lines += [
            f"@@@ codehash 0x00000001 methodhash 0x{len(name):08X} ilSize 0x00000020 records 0x{len(records):08X}",
            f"MethodName: {name}",
            "Signature: void  ()",
        ]
        for kind, offset, other, values in records:
            lines += [f"Schema InstrumentationKind {kind} ILOffset {offset} Count {len(values)} Other {other}", *values]
    return "".join(f"{line}\n" for line in [*lines, "*** END PGO Data ***"])
