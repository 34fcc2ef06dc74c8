"""clrstack, pstacks and the thread commands, against dotnet-dump and the threads' own reports."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import backtraces, paths, sos
from harness.debuggee import Debuggee
from harness.scenes import IN_HANDLERS, lines_below_park, wait_until_asleep


def places(thread):
    return [(int(frame["sp"], 16), int(frame["ip"], 16), frame["method"]) for frame in thread["frames"]]


def by_os_id(answer):
    return {thread["os_id"]: thread for thread in answer["threads"]}


def stack_of(cli, scenes, name, flags=""):
    return cli.complete(scenes.heap, f"setthread -t {scenes.os_id(name)}", f"clrstack {flags}")[1]["threads"][0][
        "frames"
    ]


def test_every_frame_equals_dotnet_dump(cli, all_scenes, version):
    scenes = all_scenes(version)
    expected = {os_id: [frame for frame, _ in frames] for os_id, frames in scenes.sos_stacks.items()}
    assert {thread["os_id"] for thread in scenes.threads.values()} < set(expected)
    ours = by_os_id(cli.complete(scenes.full, "clrstack -all")[0])
    assert {os_id: places(thread) for os_id, thread in ours.items()} == expected
    for os_id, frames in scenes.sos_stacks.items():
        lines = [frame["file"] and (frame["file"], frame["line"]) for frame in ours[os_id]["frames"]]
        assert lines == [line for _, line in frames]


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_lines_equal_the_threads_own_stack_traces(front_end, scenes, kind):
    ours = by_os_id(front_end.complete(scenes.target(kind), "clrstack -all")[0])
    for name, own in scenes.threads.items():
        thread = ours[own["os_id"]]
        assert (thread["name"], thread["id"], thread["complete"]) == (name, own["id"], True)
        assert places(thread) == [frame for frame, _ in scenes.sos_stacks[own["os_id"]]]
        scenes.check_lines(name, lines_below_park((frame["file"], frame["line"]) for frame in thread["frames"]))


def test_the_scenes_have_the_kinds_of_code_that_they_are_named_for(cli, scenes):
    def body(name, method):
        frame = next(each for each in stack_of(cli, scenes, name) if method in each["method"])
        return cli.complete(scenes.heap, f"ip2md {frame['ip']}-1")[0]["results"][0], frame

    assert body("osr", "InLongLoop")[0]["tier"] == "osr"
    assert body("dynamic", "Emitted")[0]["kind"] == "dynamic"
    assert "funclet_start" in body("catch", "InCatch")[0]
    cold, frame = body("precompiled", "Pass")
    assert cold["kind"] == "readytorun"
    assert int(cold["address"], 16) > int(cold["cold_start"], 16)
    assert (cold["file"], cold["line"]) == scenes.lines("precompiled")[0] == (frame["file"], frame["line"])


def test_ip2md_prints_the_source_line_as_sos_does(cli, scenes10):
    ip = next(frame["ip"] for frame in stack_of(cli, scenes10, "plain") if "Plain" in frame["method"])
    (theirs,) = sos.analyze(scenes10.full, [f"ip2md {ip}"])
    ours = cli.run(scenes10.heap, f"ip2md {ip}").stdout
    assert sos.labelled(ours)["Source file"] == sos.labelled(theirs)["Source file"]


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_native_frames_are_those_that_gdb_finds(cli, gdb, scenes, kind):
    theirs = backtraces.all_threads(gdb, scenes.target(kind))
    ours = by_os_id(cli.complete(scenes.target(kind), "clrstack -all -f")[0])
    for name, own in scenes.threads.items():
        frames = [frame for frame in ours[own["os_id"]]["frames"] if frame["kind"] == "native"]
        native = [frame.pc for frame in theirs[own["os_id"]] if frame.pc and not frame.is_managed]
        # gdb adds inlined functions and tail calls from libc's debug info, if that is installed.
        assert {int(frame["ip"], 16) for frame in frames} <= set(native), name
        in_runtime = [frame.pc for frame in theirs[own["os_id"]] if "libcoreclr" in frame.library]
        assert [int(frame["ip"], 16) for frame in frames if frame["module"] == "libcoreclr.so"] == in_runtime != [], (
            name
        )
        assert int(frames[-1]["ip"], 16) == native[-1], name
    callback = [frame["method"] or frame["symbol"] or "" for frame in ours[scenes.os_id("callback")]["frames"]]
    order = [
        next(i for i, name in enumerate(callback) if part in name) for part in (".Compare", "qsort_r", ".ThroughNative")
    ]
    assert order == sorted(order)
    assert "signal" in [frame["kind"] for frame in ours[scenes.os_id("null")]["frames"]]


def test_variables_have_the_values_that_the_program_gave_them(front_end, scenes):
    answers = front_end.complete(scenes.pid, f"setthread -t {scenes.os_id('variables')}", "clrstack -a")
    frame = next(each for each in answers[1]["threads"][0]["frames"] if ".Hold(" in each["method"])
    values = {each["name"]: each["value"] or each["object_type"] for each in frame["parameters"] + frame["locals"]}
    values.pop(None)
    assert values == {
        "this": "Stacks.Variables",
        "number": "-7",
        "text": 'höl"d 😀',
        "ratio": "2.5",
        "flag": "true",
        "letter": "x",
        "day": "5",
        "place": None,
        "big": str(1 << 40),
        "half": "-0.5",
        "small": "200",
        "none": "null",
        "list": "System.Collections.Generic.List`1[[System.Int32, System.Private.CoreLib]]",
        "id": None,
        "gone": None,
    }
    assert [each["name"] for each in frame["locals"] if each["state"] == "out-of-scope"] == ["gone"]
    guid = next(each for each in frame["locals"] if each["name"] == "id")
    with open(f"/proc/{scenes.pid}/mem", "rb") as memory:
        memory.seek(int(guid["address"], 16))
        assert memory.read(16) == bytes([1, 0, 0, 0, 2, 0, 3, 0, 4, 5, 6, 7, 8, 9, 10, 11])


def test_optimised_code_has_values_in_registers_and_says_what_it_lacks(cli, scenes):
    frame = next(each for each in stack_of(cli, scenes, "optimized", "-p -r") if ".Optimized(" in each["method"])
    kept, dropped = frame["parameters"]
    assert (kept["name"], kept["value"], frame["registers"][kept["register"]]) == ("kept", "3", "0x3")
    assert (dropped["name"], dropped["state"], dropped["raw"]) == ("dropped", "optimized-away", None)
    assert "rax" not in frame["registers"]
    assert "locals" not in frame
    text = cli.run(scenes.heap, f"setthread -t {scenes.os_id('optimized')}", "clrstack -p").stdout
    assert "    PARAMETERS:\n        kept (" in text
    assert "dropped = <optimised away>" in text


def stop_before_the_jump(process, os_id):
    """The JIT ends its variables' ranges before the jump that closes an endless loop, so there they have no place."""
    task = Path(f"/proc/{process.pid}/task/{os_id}")
    while True:
        os.kill(process.pid, signal.SIGSTOP)
        while "State:\tT" not in (task / "status").read_text() or "running" in (
            place := (task / "syscall").read_text()
        ):
            time.sleep(0.001)
        with open(task / "mem", "rb", buffering=0) as memory:
            memory.seek(int(place.split()[-1], 16))
            if memory.read(1) not in (b"\xeb", b"\xe9"):
                return
        os.kill(process.pid, signal.SIGCONT)
        time.sleep(0.001)


def test_the_newest_frame_has_its_floating_point_registers(front_end, major, folder):
    with Debuggee(major, folder, paths.STACKS) as process:
        os_id = process.ask("spin")
        stop_before_the_jump(process, os_id)
        for target in (process.dump("heap"), process.pid):
            frame = front_end.complete(target, f"setthread -t {os_id}", "clrstack -p")[1]["threads"][0]["frames"][0]
            assert [(each["register"][:3], each["value"]) for each in frame["parameters"]] == [
                ("xmm", "1.5"),
                ("xmm", "-2.25"),
            ]


def test_the_variables_of_every_frame_can_be_read(cli, scenes):
    threads = cli.complete(scenes.heap, "clrstack -all -a")[0]["threads"]
    receivers = [
        (frame["method"], each)
        for thread in threads
        for frame in thread["frames"]
        for each in frame["parameters"]
        if each["name"] == "this" and each["state"] == "known" and "__Canon" not in each["type"]
    ]
    structs = r"d__\d+\.|LowLevelThreadBlocker"
    # A wrong place would hold no object, or one of another type. A struct's `this` is no object.
    assert sum(each["object_type"] == each["type"] for _, each in receivers) > 15
    assert [method for method, each in receivers if not each["object_type"] and not re.search(structs, method)] == []


def test_repeated_frames_are_folded_in_text_alone(cli, scenes10):
    select = f"setthread -t {scenes10.os_id('recursion')}"
    text = cli.run(scenes10.heap, select, "clrstack").stdout
    repeats = int(re.search(r"the 2 frames above repeat (\d+) more times", text)[1])
    assert text.count("Scenes.Pong") + repeats == 300
    assert text.count("\n") < 16
    assert cli.run(scenes10.heap, select, "clrstack -nofold").stdout.count("Scenes.Pong") == 300
    assert sum("Pong" in frame["method"] for frame in stack_of(cli, scenes10, "recursion")) == 300


def test_frames_can_be_limited_and_shown_without_lines(cli, scenes10):
    whole = stack_of(cli, scenes10, "plain")
    thread = cli.complete(scenes10.heap, f"setthread -t {scenes10.os_id('plain')}", "clrstack -c 2 -n")[1]["threads"][0]
    assert thread["frames"] == [frame | {"file": None, "line": None} for frame in whole[:2]]
    assert thread["omitted"] == len(whole) - 2
    assert cli.run(scenes10.heap, "clrstack -c many").status == 2


def test_clrthreads_equals_dotnet_dump(cli, scenes):
    (theirs,) = sos.analyze(scenes.full, ["clrthreads"])
    ours = cli.run(scenes.full, "clrthreads").stdout
    row = r"^ *(\d+|XXXX) +(\d+) +(\w+) (\w{16}) +(\w+) (\w+) +(\w+:\w+) .*?( \([\w ]+\))?( System\.\S+ \w+.*?)? ?$"
    assert len(re.findall(row, theirs, re.MULTILINE)) > len(scenes.threads)
    assert re.findall(row, ours, re.MULTILINE) == re.findall(row, theirs, re.MULTILINE)
    for label in ("ThreadCount", "UnstartedThread", "BackgroundThread", "PendingThread", "DeadThread"):
        assert sos.labelled(ours)[label] == sos.labelled(theirs)[label]
    assert "\x1b" not in ours


def test_clrthreads_equals_the_threads_own_reports(front_end, scenes):
    everyone, throwing = front_end.complete(scenes.pid, "clrthreads -special", "clrthreads -managedexception")
    threads = by_os_id(everyone)
    for name, own in scenes.threads.items():
        thread = threads[own["os_id"]]
        assert (thread["name"], thread["id"], thread["background"]) == (name, own["id"], own["background"])
        assert (thread["status"], thread["gc_mode"]) == ("waiting", "preemptive")
        assert thread["role"] == ("threadpool-worker" if name == "async" else None)
    assert {thread["name"] for thread in throwing["threads"]} == IN_HANDLERS
    (finalizer,) = (each["os_id"] for each in everyone["special"] if each["role"] == "finalizer")
    with open(f"/proc/{scenes.pid}/task/{finalizer}/comm") as name:
        assert name.read() == ".NET Finalizer\n"


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_thread_numbers_are_the_debuggers_own(debugger, scenes10, kind):
    os_id = scenes10.os_id("osr")
    show = {"gdb": "p $_thread", "lldb": "thread info"}[debugger.name]
    transcript = debugger.launched(
        scenes10.target(kind), [f"clr setthread -t {os_id:#x}", show, "clrstack --json", "clrthreads --json", "thre 1"]
    )
    number = int(re.search(r"^(?:\$1 = |thread #)(\d+)", transcript.stdout, re.MULTILINE)[1])
    stack, threads = transcript.answers
    assert (stack["threads"][0]["os_id"], stack["threads"][0]["number"]) == (os_id, number)
    assert by_os_id(threads)[os_id]["number"] == number
    assert "mbiguous command" not in transcript.output


def test_setthread_picks_the_thread_for_later_commands(cli, scenes10):
    (theirs,) = sos.analyze(scenes10.full, ["threads"])
    assert cli.run(scenes10.full, "threads").stdout == theirs.removeprefix("> threads\n")
    _, stack, threads, at = cli.complete(scenes10.full, "setthread 9", "clrstack -f", "threads", "ip2md $pc")
    (current,) = (thread for thread in threads["threads"] if thread["current"])
    assert (current["number"], current["os_id"]) == (9, stack["threads"][0]["os_id"])
    assert at["results"][0]["address"] == stack["threads"][0]["frames"][0]["ip"]
    missing = cli.run(scenes10.full, "setthread 999")
    assert (missing.status, "'threads' lists them" in missing.stderr) == (1, True)


def test_pstacks_groups_the_threads_whose_stacks_are_the_same(front_end, scenes):
    groups = front_end.complete(scenes.heap, "pstacks")[0]["groups"]
    twins = [scenes.os_id(name) for name in ("plain", "twin", "näme\x1b[31m")]
    assert (groups[0]["count"], groups[0]["threads"]) == (3, twins)
    for group in groups:
        for os_id in set(group["threads"]) & {thread["os_id"] for thread in scenes.threads.values()}:
            assert [frame["method"] for frame in group["frames"]] == [
                name for (_, _, name), _ in scenes.sos_stacks[os_id]
            ]
    grouped = [os_id for group in groups for os_id in group["threads"]]
    assert sorted(grouped) == sorted(os_id for os_id, frames in scenes.sos_stacks.items() if frames)


@pytest.fixture(scope="module", params=paths.MAJORS)
def collecting(request, tmp_path_factory):
    """A process that is stuck suspending its threads for a GC."""
    with Debuggee(request.param, tmp_path_factory.mktemp("collecting"), paths.STACKS) as process:
        assert process.ask("collect") == "hijacked"
        wait_until_asleep(process.pid)
        process.core = process.dump("heap")
        yield process
        process.core.unlink()


def test_threads_that_are_stopped_for_a_gc(cli, collecting):
    stacks, _, threads = cli.complete(collecting.core, "clrstack -all", "clrstack -all -f", "clrthreads")
    theirs = sos.stacks(collecting.core)
    for thread in stacks["threads"]:
        if thread["name"] != "HoldUpTheCollector":
            assert places(thread) == [frame for frame, _ in theirs[thread["os_id"]]]
    # dotnet-dump has nothing for a thread that called out in cooperative mode.
    (blocker,) = (thread for thread in stacks["threads"] if thread["name"] == "HoldUpTheCollector")
    methods = [frame["method"] for frame in blocker["frames"]]
    assert methods[:2] == ["Stacks.Workouts.BlockOnceHijacked()", "Stacks.Workouts.HoldUpTheCollector()"]
    assert methods[-1].startswith("System.Threading.Thread.StartCallback")
    assert [each["name"] for each in threads["threads"] if each["gc_mode"] == "cooperative"] == [blocker["name"]]
    assert [each["os_id"] for each in threads["threads"] if each["suspending"]] == [collecting.pid]


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_bt_of_threads_that_are_stopped_for_a_gc(cli, debugger, collecting, kind):
    theirs = backtraces.all_threads(debugger, collecting.pid if kind == "live" else collecting.core)
    for thread in cli.complete(collecting.core, "clrstack -all")[0]["threads"]:
        frames = theirs[thread["os_id"]]
        names = [backtraces.bare_name(frame.name) for frame in frames if frame.is_managed]
        assert names == [backtraces.bare_name(frame["method"]) for frame in thread["frames"]]
        assert backtraces.reaches_root(frames)
