"""Processes on musl, and their dumps, read on glibc. `pytest --libc=musl` runs the other files on it too."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import backtraces, hosts, paths, sos
from harness.debuggee import Debuggee
from harness.hosts import Program
from harness.scenes import Scenes, wait_until_asleep

pytestmark = pytest.mark.slow

ALPINE = b"/ld-musl-x86_64.so.1"
# Otherwise the thread of tiered compilation works or ends between a look at the process and a dump.
STEADY = {"DOTNET_TC_BackgroundWorkerTimeoutMs": "FFFFFF", "DOTNET_TC_CallCounting": "0"}


def musl(version):
    return paths.runtime_root(version, "musl")


@pytest.fixture(scope="module", params=paths.MAJORS)
def alpine(request, tmp_path_factory):

    folder = tmp_path_factory.mktemp("musl")
    with Scenes(request.param, folder, root=musl(request.param), **STEADY) as scenes:
        scenes.musl = re.search(r"/\S*musl\S*/libc\.so|/\S*/ld-musl\S*", Path(f"/proc/{scenes.pid}/maps").read_text())[
            0
        ]
        yield scenes
    shutil.rmtree(folder)


def names(frames):
    return [backtraces.bare_name(frame["method"]) for frame in frames if frame.get("method")]


def threads_of(answer, scenes):
    """A thread's number is the debugger's own, and the runtime's threads wake now and then."""
    parked = {scenes.pid, *(own["os_id"] for own in scenes.threads.values())}
    return {thread["os_id"]: thread | {"number": None} for thread in answer["threads"] if thread["os_id"] in parked}


def test_every_feature_is_on_that_is_on_with_glibc(cli, alpine, zoos):
    ours, theirs = (cli.complete(pid, "clrinfo")[0] for pid in (alpine.pid, zoos(alpine.version).pid))
    assert (ours["runtime"]["c_library"], theirs["runtime"]["c_library"]) == ("musl", "glibc")
    assert ours["features"] == theirs["features"]


def test_native_frames_lead_to_the_start_of_each_thread(front_end, alpine):
    """The walk holds each run of native frames to the runtime's own record of where it ends."""
    for target in (alpine.pid, alpine.heap):
        threads = front_end.complete(target, "clrstack -all -f")[0]["threads"]
        frames = {thread["os_id"]: thread["frames"] for thread in threads}
        for name, own in alpine.threads.items():
            modules = [frame.get("module") for frame in frames[own["os_id"]][-3:]]
            if own["os_id"] != alpine.pid:
                assert modules == ["libcoreclr.so", *[Path(alpine.musl).name] * 2], name
        assert frames[alpine.pid][-1]["module"] == "dotnet"
        assert "signal" in [frame["kind"] for frame in frames[alpine.os_id("null")]]


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_backtraces_have_the_same_frames(cli, debugger, alpine, kind):
    theirs = backtraces.all_threads(debugger, alpine.target(kind))
    ours = {each["os_id"]: each["frames"] for each in cli.complete(alpine.heap, "clrstack -all -f")[0]["threads"]}
    for name, own in alpine.threads.items():
        native = [int(frame["ip"], 16) for frame in ours[own["os_id"]] if frame["kind"] == "native"]
        shown = [frame.pc for frame in theirs[own["os_id"]]]
        assert [pc for pc in native if pc not in shown] == [], name
        assert shown[-1] == int(ours[own["os_id"]][-1]["ip"], 16), name
        managed = [backtraces.bare_name(frame.name) for frame in theirs[own["os_id"]] if frame.is_managed]
        assert [each for each in managed if each.startswith("Stacks.")] == [
            each for each in names(ours[own["os_id"]]) if each.startswith("Stacks.")
        ], name


def test_dumps_of_each_kind_give_the_answers_of_the_process(cli, gdb, lldb, folder, major):
    commands = ["clrstack -all -f", "clrthreads", "dumpheap -stat", "gchandles", "syncblk", "codeheaps"]
    with Scenes(major, folder, root=musl(major), DOTNET_GCHeapHardLimit="0x10000000", **STEADY) as scenes:
        live = cli.complete(scenes.pid, *commands)
        for name, own in scenes.threads.items():
            (thread,) = (each for each in live[0]["threads"] if each["os_id"] == own["os_id"])
            lines = {(frame.get("file"), frame.get("line")) for frame in thread["frames"]}
            expected = {(each["file"], each["line"]) for each in own["frames"] if each["file"]}
            assert name == "normal finally" or expected <= lines, name
        for kind in ("heap", "full", "gcore", "kernel"):
            core = scenes.dump(kind)
            for front_end in (cli, gdb, lldb) if kind == "kernel" else (cli,):
                answers = front_end.complete(core, *commands)
                assert answers[2:] == live[2:], kind
                for answer, expected in zip(answers[:2], live, strict=False):
                    assert threads_of(answer, scenes) == threads_of(expected, scenes), kind
            core.unlink()


def test_memory_map(cli, folder, major):
    expected = {
        "small block": ("malloc-arena", "small blocks"),
        "thread's block": ("malloc-arena", "small blocks"),
        "large block": ("malloc-arena", "large block"),
        "aligned block": ("malloc-arena", "large block"),
        "mmap": ("other", None),
        "local": ("thread-stack", None),
    }
    app = paths.DEBUGGEES / "memory/Memory.dll"
    with Debuggee(major, folder, app, root=musl(major), DOTNET_TieredCompilation="0") as memory:
        wait_until_asleep(memory.pid)
        threads = sorted(int(task.name) for task in Path(f"/proc/{memory.pid}/task").iterdir())
        for target in (memory.pid, memory.dump("heap")):
            regions = cli.complete(target, "clrmaps")[0]["regions"]
            found = {
                label: (region["kind"], region["name"])
                for label in expected
                for region in regions
                if int(region["start"], 16) <= memory.report["places"][label] < int(region["end"], 16)
            }
            assert found == expected
            assert sorted(each["os_id"] for each in regions if each["kind"] == "thread-stack") == threads


def test_app_host(cli, folder, major):
    """As `dotnet publish` makes it: the app's name replaces a mark in the program."""
    mark = b"c3ab8ff13720e8ad9047dd39466b3c8974e592c2fa383d4a3960714caef0c4f2"
    app = shutil.copytree(paths.IDLE.parent, folder / "app") / "Idle"
    app.write_bytes((musl(major) / "apphost").read_bytes().replace(mark, b"Idle.dll".ljust(len(mark), b"\0")))
    app.chmod(0o755)
    framework = paths.framework(major, musl(major)).resolve()
    with Program(folder, app, DOTNET_ROOT=str(musl(major)), LD_LIBRARY_PATH=str(framework)) as process:
        assert hosts.listed(cli, process.pid) == ("coreclr", major, str(framework / "libcoreclr.so"))
        threads = cli.complete(process.pid, "clrstack -all -f")[0]["threads"]
    (frames,) = (thread["frames"] for thread in threads if thread["os_id"] == process.pid)
    assert ("Program.<Main>$" in names(frames), frames[-1]["module"]) == (True, "Idle")


def test_dotnet_dump_cannot_read_it(alpine):
    (output,) = sos.analyze(alpine.full, ["clrstack -all"])
    assert "Stacks." not in output
    assert "Can not load or initialize libmscordaccore.so" in output


def test_heap_dump_without_musl_itself(cli, alpine, folder):
    """As on any machine but Alpine: the path that the dump has for it leads nowhere."""
    path = alpine.musl.encode()
    core = folder / "elsewhere.core"
    core.write_bytes(alpine.heap.read_bytes().replace(path, b"/" + b"x" * (len(path) - 1 - len(ALPINE)) + ALPINE))
    assert cli.complete(core, "clrstack -all")[0] == cli.complete(alpine.heap, "clrstack -all")[0]
    (partial,) = cli.answers(core, "clrstack -all -f")
    assert partial["complete"] is False
    assert ALPINE[1:].decode() in json.dumps(partial["warnings"])
    shutil.copy(alpine.musl, folder / ALPINE[1:].decode())
    (whole,) = cli.complete(core, "clrstack -all -f", search=[folder])
    expected = cli.complete(alpine.heap, "clrstack -all -f")[0]
    ips = [[frame["ip"] for each in answer["threads"] for frame in each["frames"]] for answer in (whole, expected)]
    assert ips[0] == ips[1]
