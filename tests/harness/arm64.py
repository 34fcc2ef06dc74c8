"""Dumps of real arm64 processes. Each is made when a test first asks for it, and kept in the --arm64 folder."""

import contextlib
import fcntl
import functools
import json
import math
import re
import shutil
import subprocess
from dataclasses import dataclass

from harness import arm64_guest, paths
from harness.arm64_scenes import SCENES
from harness.core_editor import CoreReader

# After a scene's name, it asks for the machine with pages of 16 KiB.
LARGE_PAGES = "-16k"


@dataclass
class Mapping:
    start: int
    end: int
    permissions: str
    path: str


class Recording:
    """What a scene left. `pid`, `report`, `program` and whatever the scene returned are attributes."""

    def __init__(self, root, version, folder):
        self.root, self.version, self.folder = root, version, folder
        vars(self).update(json.loads((folder / "record.json").read_text()))
        self.framework = paths.framework(version, arm64_guest.within(root, arm64_guest.runtime_root(version)))
        self.executable = self.on_host(self.program)
        libraries = [root / "app" / name for name in [f"precompiled-{version}", *arm64_guest.LIBRARIES]]
        # For --search. `root` is the same as a debugger's sysroot.
        self.search = [self.framework, self.executable.parent, *libraries, root / "lib/aarch64-linux-gnu"]
        self.search += [root / "usr/lib/aarch64-linux-gnu"]

    def dump(self, name="heap"):
        return paths.existing(self.folder / f"{name}.core")

    @property
    def core(self):
        return self.dump()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    @functools.cached_property
    def reader(self):
        return CoreReader(self.core)

    def handle_target(self, handle):
        """The address of a GC handle's object, in the heap dump."""
        return self.reader.pointer(handle)

    def on_host(self, path):
        """Where one of the machine's files is."""
        return self.root / str(path).lstrip("/")

    def mappings(self, name="heap"):
        """The kernel's list, from just before that dump."""
        rows = re.findall(
            r"^(\w+)-(\w+) (\S+) \w+ \S+ \d+ *(.*)$", (self.folder / f"{name}.maps").read_text(), re.MULTILINE
        )
        return [Mapping(int(start, 16), int(end, 16), permissions, path) for start, end, permissions, path in rows]

    def page_size(self):
        return math.gcd(*(each.start for each in self.mappings()))

    def method(self, label):
        return self.report["methods"][label]


@contextlib.contextmanager
def making(path):
    """Tells whether the path is still to be made. Other test runs that share the folder wait meanwhile."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path.parent.parent / f".{path.parent.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield not path.exists()


class Studio:
    """Call it with a runtime's version and a name from SCENES. It boots the machine only for what is not there."""

    def __init__(self, folder):
        self.folder = folder.resolve()
        self.root = self.folder / "root"
        self.machine = None

    def boot(self, page_size):
        self.close()
        with making(self.root / ".complete") as is_missing:
            if is_missing:
                shutil.rmtree(self.root)
                arm64_guest.make_root(self.root)
                (self.root / ".complete").touch()
        return arm64_guest.Machine(self.root, self.folder, page_size)

    def record(self, version, name, folder):
        page_size = 16 if name.endswith(LARGE_PAGES) else 4
        if not self.machine or self.machine.page_size != page_size:
            self.machine = self.boot(page_size)
        shutil.rmtree(folder)
        folder.mkdir()
        started = []
        with contextlib.ExitStack() as stack:

            def start(*arguments, **settings):
                started.append(arm64_guest.Guest(self.machine, version, folder, *arguments, **settings))
                return stack.enter_context(started[-1])

            notes = SCENES[name.removesuffix(LARGE_PAGES)](start)
        (process,) = started
        for core in folder.glob("*.core"):
            subprocess.run(["fallocate", "--dig-holes", core], check=True)
        return {"pid": process.pid, "report": process.report, "program": process.program} | notes

    def __call__(self, version, name):
        folder = self.folder / version / name
        with making(folder / "record.json") as is_missing:
            if is_missing:
                record = self.record(version, name, folder)
                (folder / "record.json").write_text(json.dumps(record))
        return Recording(self.root, version, folder)

    def close(self):
        if self.machine:
            self.machine.close()
        self.machine = None
