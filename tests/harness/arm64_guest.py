"""An emulated arm64 machine with Debian's kernel and no network, and the debuggees that run in it."""

import hashlib
import json
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import paths

FILES = paths.DEPS / "arm64"
TIMEOUT = 1200
APPS = {
    "hangs": "Hangs",
    "heap": "Heap",
    "memory": "Memory",
    "objects": "Objects",
    "pgo": "Pgo",
    "roots": "Roots",
    "stacks": "Stacks",
    "tasks": "Tasks",
    "tasks-runtime-async": "Tasks",
    "zoo": "Zoo",
}
# By the size of their pages in KiB. The second also has pointer authentication and SVE.
MACHINES = {4: ("kernel", "neoverse-n1"), 16: ("kernel-16k", "max,pauth-impdef=on,sve-max-vq=2,sme=off,lpa2=off")}
LIBRARIES = ["debug", "embedded", "relay"]
PRECOMPILED = ["relay/Relay.dll", "zoo/Plugin.dll"]
# Where an apphost keeps the name of its app.
APP_NAME_SLOT = hashlib.sha256(b"foobar").hexdigest().encode()

# Obeys one line of the serial port at a time.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do insmod $module; done
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 out /out
stty raw -echo
ulimit -c unlimited
echo "@@ $?"
while read -r line; do eval "$line"; echo "@@ $?"; done
"""


def runtime_root(version):
    """In the machine."""
    return Path("/opt/dotnet-arm64") / version


def within(root, path):
    return root / path.relative_to("/")


def precompile(version, assembly, folder):
    folder.mkdir(exist_ok=True)
    references = paths.framework(version, FILES / "runtimes" / version) / "*.dll"
    options = ["-O", "--map", "--targetarch", "arm64", "--targetos", "linux", "-r", references]
    subprocess.run(
        [
            paths.existing(paths.DEPS / "crossgen2" / version / "crossgen2"),
            assembly,
            *options,
            "-o",
            folder / assembly.name,
        ],
        check=True,
        capture_output=True,
        timeout=TIMEOUT,
        env=paths.clean_environment(DOTNET_ROOT=str(paths.runtime_root(version))),
    )
    shutil.copy(assembly.with_suffix(".pdb"), folder)


def make_root(root):
    """Lay out the machine's files."""
    assert (FILES / ".complete").exists(), f"{FILES} is missing: run scripts/test --arm64, which makes it"
    shutil.copytree(FILES / "system", root, symlinks=True)
    for name in ["proc", "sys", "dev", "tmp", "out"]:
        (root / name).mkdir()
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    for name in [*APPS, *LIBRARIES]:
        shutil.copytree(paths.existing(paths.DEBUGGEES / name), root / "app" / name)
    for version in paths.MAJORS:
        shutil.copytree(FILES / "runtimes" / version, within(root, runtime_root(version)))
        host = (FILES / "runtimes" / version / "apphost").read_bytes()
        for app, name in APPS.items():
            program = root / "app" / app / f"{name}{version[:2]}"
            program.write_bytes(host.replace(APP_NAME_SLOT, f"{name}.dll".encode().ljust(len(APP_NAME_SLOT), b"\0")))
            program.chmod(0o755)
        for assembly in PRECOMPILED:
            precompile(version, root / "app" / assembly, root / f"app/precompiled-{version}")


def pack(folder, archive):
    names = "".join(f"{path.relative_to(folder)}\n" for path in sorted(folder.rglob("*")))
    command = ["cpio", "--quiet", "--create", "--format=newc", "--owner=0:0"]
    subprocess.run(command, input=names.encode(), stdout=archive, cwd=folder, check=True)


class Machine:
    """Has a copy of `root` in memory, and `shared` as its /out."""

    def __init__(self, root, shared, page_size):
        self.shared, self.page_size = shared, page_size
        kernel, cpu = MACHINES[page_size]
        with tempfile.NamedTemporaryFile() as archive, tempfile.TemporaryDirectory() as extra:
            shutil.copytree(paths.existing(FILES / kernel / "modules"), Path(extra) / "modules")
            pack(root, archive)
            pack(Path(extra), archive)
            command = ["qemu-system-aarch64", "-machine", "virt", "-cpu", cpu, "-smp", "2", "-m", "3G", "-nodefaults"]
            command += ["-display", "none", "-nic", "none", "-serial", "stdio", "-no-reboot"]
            command += ["-kernel", FILES / kernel / "image", "-initrd", archive.name]
            command += ["-append", "console=ttyAMA0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests"]
            # The kernel writes a core only to a file that root seems to own.
            command += ["-fsdev", f"local,id=out,path={shared},security_model=mapped-file"]
            command += ["-device", "virtio-9p-device,fsdev=out,mount_tag=out"]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            try:
                self.answer("booting")
            except BaseException:
                self.close()
                raise

    def answer(self, doing):
        lines = []
        while True:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], f"the machine hangs in {doing}: {lines}"
            line = self.process.stdout.readline().decode(errors="replace")
            assert line, f"the machine died in {doing}: {lines}"
            if line.startswith("@@ "):
                assert line.split() == ["@@", "0"], f"{doing} failed: {lines}"
                return "".join(lines)
            lines.append(line)

    def run(self, line):
        """What a line of shell prints. It must succeed."""
        self.process.stdin.write(f"{line}\n".encode())
        return self.answer(line)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()


def wait_for(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.3)


class Guest:
    """A debuggee in the machine. It works in `folder`, which is in the shared one. Use it in a `with` block."""

    def __init__(self, machine, version, folder, app, *arguments, **settings):
        self.machine, self.version, self.folder = machine, version, folder
        self.inside = Path("/out") / folder.relative_to(machine.shared)
        self.program = f"/app/{app}/{APPS[app]}{version[:2]}"
        self.lines_read = 0
        environment = {
            "DOTNET_ROOT": runtime_root(version),
            "DOTNET_PerfMapEnabled": "1",
            "DOTNET_PerfMapJitDumpPath": "/tmp/logs",
            "DOTNET_PerfMapStubGranularity": "2",
            "STACKS_RELAYS": "/app",
            "ZOO_DEBUG_PLUGIN": "/app/debug/Plugin.dll",
            "ZOO_PRECOMPILED_PLUGIN": f"/app/precompiled-{version}/Plugin.dll",
            "LC_ALL": "C.UTF-8",
        } | settings
        command = shlex.join(
            ["env", *(f"{name}={value}" for name, value in environment.items()), self.program, *arguments]
        )
        machine.run(f"rm -rf /tmp/*; mkdir /tmp/logs; mkfifo /tmp/in; cd {self.inside}; : >stdout; : >stderr")
        self.pid = int(machine.run(f"{command} 0<>/tmp/in >stdout 2>stderr & echo $!"))
        self.report = json.loads(self.read_line())
        assert self.report["version"] == version

    def states(self):
        """Of its threads."""
        return set(self.machine.run(f"sed 's/.*) //; s/ .*//' /proc/{self.pid}/task/*/stat 2>/dev/null; true").split())

    def has_ended(self):
        return self.states() <= {"Z"}

    def read_line(self):
        def lines():
            return (self.folder / "stdout").read_text().split("\n")[self.lines_read : -1]

        wait_for(lambda: lines() or time.sleep(1) or self.has_ended(), "an answer")
        assert lines(), (self.folder / "stderr").read_text()
        line = lines()[0]
        self.lines_read += 1
        return line

    def send(self, command):
        self.machine.run(f"echo {shlex.quote(command)} >/tmp/in")

    def ask(self, command):
        self.send(command)
        return self.read_line()

    def tell(self, command):
        return json.loads(self.ask(command))

    def wait_until_asleep(self):
        wait_for(lambda: all(self.states() == {"S"} for _ in range(3)), "the debuggee to rest")

    def dump(self, kind, name=None):
        """Write KIND.core or NAME.core with the runtime's own createdump, and the kernel's list of mappings."""
        flag = {"heap": "--withheap", "full": "--full", "mini": "--normal", "triage": "--triage"}[kind]
        createdump = paths.framework(self.version, runtime_root(self.version)) / "createdump"
        name = name or kind
        self.machine.run(f"cat /proc/{self.pid}/maps >{name}.maps")
        # Its small writes would each be a call to this machine.
        self.machine.run(f"{createdump} {flag} -f /tmp/core {self.pid}")
        self.keep("/tmp/core", f"{name}.core")
        self.keep_logs()

    def keep(self, path, name):
        self.machine.run(f"dd if={path} of={name} bs=4M && rm {path}")

    def keep_logs(self):
        self.machine.run("for log in /tmp/logs/*; do [ ! -f $log ] || dd if=$log of=${log##*/} bs=4M; done")

    def kill_for_core(self):
        """End it with a signal that the runtime does not handle, so that the kernel writes kernel.core."""
        self.machine.run(
            f"cat /proc/{self.pid}/maps >kernel.maps; kill -SYS {self.pid}; wait {self.pid}; mv core kernel.core"
        )

    def wait(self):
        """Its exit status, as a shell gives it."""
        return int(self.machine.run(f"wait {self.pid} 2>/dev/null; echo $?"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.machine.run(f"kill -KILL {self.pid} 2>/dev/null; wait")
