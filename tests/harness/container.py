"""A debuggee with pids, mounts and a root of its own, as a container runtime would give it."""

import json
import os
import shutil
from pathlib import Path

from harness import paths
from harness.debuggee import Debuggee
from harness.scenes import wait_until_asleep

# The mounts exist in the new namespace alone.
ENTER = """
set -e
mount --bind "$1" "$1"
cd "$1"
for each in usr etc dev sys; do mount --rbind "/$each" "$each"; done
mount --bind "$2" relays
mount -t proc proc proc
PATH=$PATH:/usr/sbin:/sbin pivot_root . host
umount -l /host
cd /
exec /boxed/runtime/dotnet /boxed/app/Stacks.dll
"""


def kernel_ids(pid):
    """The ids that the process's threads have here, by those that they have inside."""
    lines = (line for each in Path(f"/proc/{pid}/task").glob("*/status") for line in each.read_text().splitlines())
    return {int(ids[-1]): int(ids[1]) for ids in (line.split() for line in lines if line.startswith("NSpid:"))}


class Container(Debuggee):
    """Stacks with its threads parked. Its files are in `files`, at paths that do not exist outside."""

    def __init__(self, version, folder):
        self.files = Path(folder) / "root"
        self.app = self.files / "boxed/app"
        self.framework = paths.framework(version, self.files / "boxed/runtime")
        without_web = shutil.ignore_patterns("Microsoft.AspNetCore.App")
        shutil.copytree(paths.runtime_root(version), self.files / "boxed/runtime", ignore=without_web)
        shutil.copytree(paths.STACKS.parent, self.app)
        for name in ("usr", "etc", "dev", "sys", "proc", "tmp", "host", "relays", "boxed/symbols"):
            (self.files / name).mkdir()
        for name in ("bin", "sbin", "lib", "lib64"):
            (self.files / name).symlink_to(f"usr/{name}")
        # Two absolute links, and a path that would climb out of the root.
        (self.app / "Stacks.pdb").rename(self.files / "boxed/symbols/Stacks.pdb")
        (self.files / "boxed/current").symlink_to("/../../boxed/symbols")
        (self.app / "Stacks.pdb").symlink_to("/boxed/current/Stacks.pdb")
        settings = {"TMPDIR": "/tmp", "STACKS_RELAYS": "/relays", "DOTNET_PerfMapEnabled": "0"}
        super().__init__(version, folder, paths.STACKS, DOTNET_ThreadPool_ThreadsToKeepAlive="-1", **settings)
        try:
            self.pid = int(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text())
            self.threads = json.loads(self.ask("scenes"))
            wait_until_asleep(self.pid)
            self.ids = kernel_ids(self.pid)
        except BaseException:
            self.close()
            raise

    def command(self, _app):
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        unshare = ["unshare", *as_root, "--mount", "--pid", "--fork", "--kill-child"]
        return [*unshare, "sh", "-c", ENTER, "sh", self.files, paths.DEBUGGEES.resolve()]

    def os_id(self, name):
        return self.ids[self.threads[name]["os_id"]]
