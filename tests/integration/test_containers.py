"""A process with pids, mounts and a root of its own is read from outside, and so is one behind a debug server."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import backtraces, front_ends, paths, unprivileged
from harness.container import Container
from harness.core_editor import CoreEditor
from harness.debuggee import Debuggee
from harness.scenes import lines_below_park, wait_until_asleep

COMMANDS = ("clrthreads", "clrstack -all -f", "dumpheap -stat")


@pytest.fixture(scope="module", params=[paths.NET10, pytest.param(paths.NET11, marks=pytest.mark.slow)])
def container(request, tmp_path_factory):
    with Container(request.param, tmp_path_factory.mktemp("container")) as process:
        yield process
    shutil.rmtree(process.folder)


def check_ids(container, listing):
    """Hold them to the kernel's, and to what each thread says of itself."""
    found = {each["name"]: (each["own_os_id"], each["os_id"]) for each in listing["threads"]}
    expected = {name: (own["os_id"], container.os_id(name)) for name, own in container.threads.items()}
    assert {name: found[name] for name in expected} == expected
    assert (listing["threads"][0]["own_os_id"], listing["threads"][0]["os_id"]) == (1, container.pid)


def frames_of(container, stacks, name):
    return next(each["frames"] for each in stacks["threads"] if each["os_id"] == container.os_id(name))


def lines(frames):
    return lines_below_park((frame["file"], frame["line"]) for frame in frames)


def symbols(stacks):
    return {frame.get("symbol") for thread in stacks["threads"] for frame in thread["frames"]}


def methods(container, stacks):
    """Of the parked threads. The runtime's own, such as the compiler's and the pool's gate, do not stand still."""
    ids = {container.pid, *map(container.os_id, container.threads)}
    parked = [each for each in stacks["threads"] if each["os_id"] in ids]
    assert len(parked) == len(ids)
    return {each["os_id"]: [(frame["sp"], frame["method"]) for frame in each["frames"]] for each in parked}


def check_stacks(container, stacks):
    assert lines(frames_of(container, stacks, "plain")) == lines(container.threads["plain"]["frames"]) != []
    assert {"coreclr_execute_assembly", "SystemNative_Read"} < symbols(stacks)


def test_from_the_host(front_end, container):
    listing, stacks, heap = front_end.complete(container.pid, *COMMANDS)
    check_ids(container, listing)
    check_stacks(container, stacks)
    assert '"System.Threading.Thread"' in json.dumps(heap)


def test_text_has_the_inner_id(cli, container):
    row = rf' {container.os_id("plain")} waiting +\[own TID {container.threads["plain"]["os_id"]}\] "plain"'
    assert re.search(row, cli.run(container.pid, "clrthreads").stdout)


@pytest.mark.slow
def test_the_debuggers_own_backtraces(debugger, container):
    threads = backtraces.all_threads(debugger, container.pid)
    places = ((frame.file, frame.line) for frame in threads[container.os_id("plain")] if frame.is_managed)
    assert lines_below_park(places) == lines(container.threads["plain"]["frames"])
    assert "coreclr_execute_assembly" in [frame.name for frame in threads[container.pid]]


def test_ps(cli, container, folder):
    old = paths.OLD_RUNTIMES[0]
    with Debuggee(old, folder, paths.IDLE) as idle:
        found = {each["pid"]: each for each in cli("ps", "--json").answers[0]["processes"]}
        text = cli("ps").stdout
    assert found[container.pid] == {
        "pid": container.pid,
        "own_pid": 1,
        "uid": os.getuid(),
        "readable": True,
        "container": True,
        "kind": "coreclr",
        "version": container.version,
        "runtime": f"/{container.framework.relative_to(container.files)}/libcoreclr.so",
        "arguments": ["/boxed/runtime/dotnet", "/boxed/app/Stacks.dll"],
    }
    assert [found[idle.pid][key] for key in ("own_pid", "container", "version")] == [idle.pid, False, old]
    assert not {os.getpid(), container.process.pid} & set(found)
    assert re.search(rf"^ *{container.pid} +1 +\d+ {container.version} +/boxed/runtime/dotnet /boxed/app", text, re.M)


def test_ps_in_a_debugger_needs_no_target(debugger, container):
    assert container.pid in [each["pid"] for each in debugger.bare(["clr ps --json"]).answers[0]["processes"]]


def replace(path, source):
    path.unlink()
    shutil.copy(source, path)


@pytest.mark.parametrize("name", ["cli", *(pytest.param(each, marks=pytest.mark.slow) for each in ("gdb", "lldb"))])
def test_after_an_upgrade(request, name, cli, folder):
    with Container(paths.NET10, folder) as container:
        (before,) = cli.complete(container.pid, "clrstack -all -f")
        for file in ("libcoreclr.so", "libSystem.Native.so", "System.Private.CoreLib.dll"):
            replace(container.framework / file, paths.framework(paths.NET11) / file)
        shutil.rmtree(container.files / "boxed/runtime/host")
        (container.files / "boxed/runtime/dotnet").unlink()
        replace(container.app / "Stacks.dll", paths.ZOO)
        transcript = request.getfixturevalue(name).run(container.pid, "clrstack -all -f --json")
        (after,) = transcript.answers
        assert (after["complete"], methods(container, after)) == (True, methods(container, before))
        assert ("libcoreclr.so was deleted or replaced" in transcript.stderr) == (name != "cli")
        if os.geteuid() == 0:
            check_stacks(container, after)

        # Without map_files the unwind tables come from memory, and the new files lend no names.
        limited = [*unprivileged.without("sys_admin", "checkpoint_restore"), cli.program]
        replace(container.files / "boxed/symbols/Stacks.pdb", paths.ZOO.with_suffix(".pdb"))
        (bare,) = front_ends.run([*limited, "-p", container.pid, "clrstack", "-all", "-f", "--json"]).answers
        assert (bare["complete"], methods(container, bare)) == (True, methods(container, before))
        assert symbols(bare) & {"coreclr_execute_assembly", "SystemNative_Read", "read"} == {"read"}
        assert lines(frames_of(container, bare, "plain")) == []
        assert "it belongs to another build" in bare["warnings"][0]
        for command in ([cli.program], limited):
            listed = front_ends.run([*command, "ps", "--json"]).answers[0]["processes"]
            assert [each["version"] for each in listed if each["pid"] == container.pid] == [paths.NET10]


@pytest.mark.slow
def test_a_gcore_from_the_host(cli, gdb, lldb, container, folder):
    core = folder / "host.core"
    # With the files' pages, which hold the assemblies' headers.
    Path(f"/proc/{container.pid}/coredump_filter").write_text("0x3f")
    gdb.launched(container.pid, [f"gcore {core}"])
    wait_until_asleep(container.pid)
    (live,) = cli.complete(container.pid, "clrstack -all")
    for front_end in (cli, gdb, lldb):
        listing, stacks = front_end.complete(core, "clrthreads", "clrstack -all", search=[container.files])
        check_ids(container, listing)
        assert methods(container, stacks) == methods(container, live)

    # Nothing ties a thread to its id once the bounds of its stack are gone.
    plain = next(each for each in listing["threads"] if each["name"] == "plain")
    sp = int(frames_of(container, live, "plain")[0]["sp"], 16)
    editor = CoreEditor(core, folder / "edited.core")
    for place in range(int(plain["address"], 16), int(plain["address"], 16) + 256, 8):
        if abs(editor.pointer(place) - sp) < 1 << 24 and editor.pointer(place) % 4096 == 0:
            editor.set_pointer(place, 0)
    (partial,) = cli.answers(editor.path, "clrthreads", search=[container.files])
    assert not partial["complete"]
    assert "1 of its managed threads could not be matched" in partial["warnings"][0]
    changed = [each for each in partial["threads"] if each["own_os_id"] and not each["os_id"]]
    assert [(each["name"], each["status"]) for each in changed] == [("plain", "waiting")]


@contextlib.contextmanager
def served(debugger, pid, folder, prefix=()):
    """Start the debugger's server on loopback, and give the lines that connect to it."""
    if debugger.name == "gdb":
        command = ["gdbserver", "--once", "--attach", "127.0.0.1:0", pid]
    else:
        command = [
            shutil.which("lldb-server", path="/usr/bin" if prefix else debugger.environment["PATH"]),
            "gdbserver",
            "--pipe",
            1,
        ]
        command += ["127.0.0.1:0", "--attach", pid]
    words = [str(word) for word in (*prefix, *command)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=folder, bufsize=0) as server:
        try:
            said = b""
            while not (port := re.search(rb"port (\d+)\n|(\d+)\0", said)):
                said += (more := server.stdout.read(1))
                assert more, said
            address = f"127.0.0.1:{int(port[1] or port[2])}"
            yield [f"target remote {address}" if debugger.name == "gdb" else f"gdb-remote {address}"]
        finally:
            server.kill()


def remotely(debugger, pid, folder, commands, prefix=(), search=()):
    with served(debugger, pid, folder, prefix) as connect:
        # gdbserver's XML list of threads ends at the one that has an escape character in its name.
        # conda-forge's gdb reads no XML at all, and without the program it would take the CPU for i386.
        setup = ["set sysroot /", "set remote threads-packet off", "set architecture i386:x86-64"]
        setup = setup if debugger.name == "gdb" else []
        setup += [f"clr setclrpath {each}" for each in search]
        transcript = debugger.bare([*setup, *connect, *(f"clr {each} --json" for each in commands), "detach"])
    assert len(transcript.answers) == len(commands), transcript.output[-3000:]
    return transcript.answers


def without_numbers(answer):
    """The debuggers number threads in their own ways."""
    return answer | {"threads": sorted(({**each, "number": 0} for each in answer["threads"]), key=lambda t: t["os_id"])}


def test_through_a_server(debugger, cli, scenes10, folder):
    commands = ("clrstack -all -f", "dumpheap -stat", "codeheaps -methods")
    # The compiler's thread ends when it has been idle for a while.
    while "Tiered" in subprocess.getoutput(f"cat /proc/{scenes10.pid}/task/*/comm 2>&1 | tr -cd A-Za-z"):
        time.sleep(0.1)
    stacks, *others = remotely(debugger, scenes10.pid, folder, commands)
    wait_until_asleep(scenes10.pid)
    expected_stacks, *expected = cli.complete(scenes10.pid, *commands)
    assert without_numbers(stacks) == without_numbers(expected_stacks)
    assert others == expected


@pytest.mark.slow
def test_a_servers_pid_is_not_taken_for_a_local_one(debugger, container, folder):
    """The server is in the container, where the process has the pid 1. Ours of that number is another process."""
    as_root = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
    prefix = ["nsenter", *as_root, "--target", container.pid, "--pid", "--mount"]
    listing, stacks = remotely(debugger, 1, folder, ("clrthreads", "clrstack -all -f"), prefix, [container.files])
    found = {each["name"]: (each["own_os_id"], each["os_id"]) for each in listing["threads"]}
    assert [name for name, own in container.threads.items() if found[name] != (own["os_id"],) * 2] == []
    assert stacks["complete"]
    assert "coreclr_execute_assembly" in symbols(stacks)


@pytest.mark.slow
def test_a_server_outside_the_container(gdb, container, folder):
    """Its pid is not known to be this machine's, so threads are matched by their stacks, and /proc is not used."""
    listing, stacks = remotely(gdb, container.pid, folder, ("clrthreads", "clrstack -all -f"))
    check_ids(container, listing)
    assert "coreclr_execute_assembly" not in symbols(stacks)
