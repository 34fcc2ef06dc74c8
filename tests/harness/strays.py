"""Dumps of Stacks whose runtime and app have moved away, and front ends that look for them."""

import shutil

from harness import front_ends, paths
from harness.scenes import Scenes, lines_below_park


class Stray:
    """`home` is where the files were, and `moved` where they are: the same path under `sysroot`."""

    def __init__(self, version, folder):
        self.version = version
        self.folder = folder
        self.home = folder / "home é"
        without_web = shutil.ignore_patterns("Microsoft.AspNetCore.App")
        shutil.copytree(paths.runtime_root(version), self.home / "dotnet", ignore=without_web)
        shutil.copytree(paths.STACKS.parent, self.home / "app")
        with Scenes(version, folder, self.home / "app/Stacks.dll", root=self.home / "dotnet") as scenes:
            self.heap = scenes.heap
            self.full = scenes.full
            self.thread = scenes.threads["plain"]
            with open(f"/proc/{scenes.pid}/maps") as maps:
                self.mapped = {line.split(None, 5)[5].rstrip("\n") for line in maps if " /" in line}
        self.sysroot = folder / "sys root"
        (self.sysroot / folder.relative_to("/")).mkdir(parents=True)
        self.moved = self.home.rename(self.sysroot / self.home.relative_to("/"))
        self.root = self.moved / "dotnet"
        self.framework = paths.framework(version, self.root)
        self.coreclr = self.framework / "libcoreclr.so"
        self.corelib = self.framework / "System.Private.CoreLib.dll"
        self.app = self.moved / "app/Stacks.dll"
        self.pdb = self.moved / "app/Stacks.pdb"
        self.one_of_each = [self.coreclr, self.corelib, self.pdb]

    def recorded(self, file):
        return self.home / file.relative_to(self.moved)

    def has_lines(self, stacks):
        """Whether clrstack's answer has the lines that the thread wrote down of itself."""
        (thread,) = (each for each in stacks["threads"] if each["os_id"] == self.thread["os_id"])
        own = [(each["file"], each["line"]) for each in self.thread["frames"] if each["file"]]
        assert own
        return lines_below_park((each["file"], each["line"]) for each in thread["frames"]) == own


def ask(front_end, target, *commands, flags=(), **environment):
    """Run commands in JSON, with flags of the launcher's. No proxy stands between it and loopback."""
    environment = {"no_proxy": "*"} | {name: value and str(value) for name, value in environment.items()}
    target = front_ends.target_arguments(target)
    if front_end.name == "cli":
        options = [word for command in commands for word in ("-c", f"{command} --json")]
        return front_ends.run([front_end.program, *flags, *target, *options], **environment)
    launcher = [paths.INSTALLED_CLI, *flags, front_end.name, *target]
    return front_end.batch(launcher, [f"clr {command} --json" for command in commands], "", **environment)


def row(listing, file):
    """What clrfiles says of the file of that name."""
    (found,) = (each for each in listing["files"] if each["path"].endswith(f"/{file.name}"))
    return found


def put(file, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(file, path)


def files_under(folder):
    return {str(each.relative_to(folder)) for each in folder.rglob("*") if not each.is_dir()}


def fetch(cli, stray, cache, *settings, **environment):
    """clrfiles' answer after each of these arguments of setsymbolserver."""
    commands = [f"setsymbolserver {each}" for each in settings]
    return ask(cli, stray.heap, *commands, "clrfiles", CLRLENS_CACHE=cache, **environment).answers[-1]
