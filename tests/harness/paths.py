"""Where scripts/test puts things. Whatever is missing fails the run."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = (ROOT / ".deps").resolve()
INSTALLED_CLI = ROOT / "build/installed/bin/clrlens"
PYTHON_PACKAGES = ROOT / "build/installed/lib/clrlens/python"
CACHE = ROOT / "build/test-cache"
DEBUGGEES = ROOT / "build/debuggees"
ZOO = DEBUGGEES / "zoo/Zoo.dll"
RUNTIME_ASYNC = DEBUGGEES / "runtime-async/RuntimeAsync.dll"
STACKS = DEBUGGEES / "stacks/Stacks.dll"
HEAP = DEBUGGEES / "heap/Heap.dll"
OBJECTS = DEBUGGEES / "objects/Objects.dll"
ROOTS = DEBUGGEES / "roots/Roots.dll"
LEAKS = DEBUGGEES / "leaks/Leaks.dll"
TASKS = DEBUGGEES / "tasks/Tasks.dll"
HANGS = DEBUGGEES / "hangs/Hangs.dll"
SERVICE = DEBUGGEES / "service/Service.dll"
SHOP = DEBUGGEES / "shop/Shop.dll"
VAST = DEBUGGEES / "vast/Vast.dll"
IDLE = DEBUGGEES / "idle/Idle.dll"

RUNTIMES = ["10.0.0", "10.0.15", "11.0.0"]
NET10 = "10.0.15"
NET11 = "11.0.0"
MAJORS = [NET10, NET11]
OLD_RUNTIMES = ["8.0.34", "9.0.23"]


def existing(path):
    assert path.exists(), f"{path} is missing: run scripts/test, which makes it"
    return path


# pytest's --libc sets this, and with it which runtimes the debuggees run on.
LIBC = "glibc"


def libc_file():
    """The name under which a debuggee has its C library mapped."""
    return {"glibc": "libc.so.6", "musl": "libc.so"}[LIBC]


def runtime_root(version, libc=None):
    return existing(DEPS / {"glibc": "runtimes", "musl": "musl"}[libc or LIBC] / version)


def framework(version, root=None):
    return (root or runtime_root(version)) / "shared/Microsoft.NETCore.App" / version


def precompiled_plugin(version):
    return existing(DEBUGGEES / f"precompiled-{version}/Plugin.dll")


def clean_environment(**extra):
    """The environment without settings that would change a runtime, let a tool reach a symbol server, or let
    clrlens find this machine's own runtimes and cache. None removes a variable."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("DOTNET_", "COMPlus_"))}
    own = {"DEBUGINFOD_URLS": "", "CLRLENS_CACHE": str(CACHE), "CLRLENS_DOTNET_ROOTS": "", "LC_ALL": "C.UTF-8"}
    return {name: value for name, value in (kept | own | extra).items() if value is not None}
