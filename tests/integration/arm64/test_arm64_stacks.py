"""Stacks, variables and exceptions, against the threads' own reports and the debuggers' unwinders."""

import itertools
import re
import struct

import pytest
import test_crashes
import test_exceptions
import test_stacks
from harness import backtraces, front_ends, paths
from harness.core_editor import CoreEditor
from harness.front_ends import search_arguments
from harness.scenes import IN_HANDLERS, lines_below_park, source_line
from test_stacks import by_os_id

pytestmark = pytest.mark.arm64

test_the_variables_of_every_frame_can_be_read = test_stacks.test_the_variables_of_every_frame_can_be_read
test_the_current_exception_comes_with_those_whose_handlers_run = (
    test_exceptions.test_the_current_exception_comes_with_those_whose_handlers_run
)


def with_threads(scene):
    scene.heap = scene.core
    scene.os_id = lambda name: scene.threads[name]["os_id"]
    return scene


@pytest.fixture
def scenes(arm64, version):
    return with_threads(arm64(version, "stacks"))


@pytest.fixture(params=[*((version, "stacks") for version in paths.MAJORS), (paths.NET11, "signed-16k")], ids="-".join)
def any_scenes(request, arm64):
    return with_threads(arm64(*request.param))


def check_lines(scene, name, places):
    """As Scenes.check_lines does, but dotnet-dump cannot read these dumps."""
    lines = lines_below_park(places)
    own = [(each["file"], each["line"]) for each in scene.threads[name]["frames"] if each["file"]]
    if name in IN_HANDLERS:
        remaining = iter(lines)
        assert own, name
        assert all(line in remaining for line in own), name
    elif name == "normal finally":
        # StackTrace gives the method's first line for the call of the block, and none for the block itself.
        assert [line for _, line in lines] == [source_line("Scenes.cs", "void InNormalFinally")[1] + 8]
    else:
        assert lines == own != [], name


def frame_in(answer, method):
    return next(each for thread in answer["threads"] for each in thread["frames"] if method in (each["method"] or ""))


def all_backtraces(debugger, scene, core):
    sysroot = {"gdb": "set sysroot", "lldb": "platform select remote-linux --sysroot"}[debugger.name]
    launcher = [paths.INSTALLED_CLI, *search_arguments(scene.search), debugger.name, core]
    launcher += [debugger.early_flag, f"{sysroot} {scene.root}"]
    transcript = debugger.batch(launcher, backtraces.ALL_THREADS[debugger.name], "")
    assert "clrlens:" not in transcript.output, transcript.stderr
    # The host's _start has no unwind table, and no symbol by which gdb would know it.
    return backtraces.parse(re.sub(r"(__libc_start_main .*\n#.*\n)Backtrace stopped.*", r"\1", transcript.stdout))


def check_backtraces(cli, debugger, scene, core):
    theirs = all_backtraces(debugger, scene, core)
    for thread in cli.complete(core, "clrstack -all -f")[0]["threads"]:
        frames = theirs[thread["os_id"]]
        managed = [each for each in frames if each.is_managed]
        ours = [each for each in thread["frames"] if each["kind"] == "managed"]
        assert [backtraces.bare_name(each.name) for each in managed] == [
            backtraces.bare_name(each["method"]) for each in ours
        ], thread["name"]
        # This Frame names a place a few instructions before its call.
        early = {each["ip"] for each in thread["frames"] if each.get("symbol") == "InlinedCallFrame"}
        for frame, own in zip(managed, ours, strict=True):
            assert 0 <= frame.pc - int(own["ip"], 16) <= (128 if own["ip"] in early else 0), thread["name"]
        # The debuggers find these by themselves.
        native = [each for each in thread["frames"] if each["kind"] == "native" and each["module"] == "libcoreclr.so"]
        assert {int(each["ip"], 16) for each in native} <= {each.pc for each in frames}, thread["name"]
    return theirs


def test_lines_equal_the_threads_own_stack_traces(front_end, any_scenes):
    ours = by_os_id(front_end.complete(any_scenes.core, "clrstack -all")[0])
    for name, own in any_scenes.threads.items():
        thread = ours[own["os_id"]]
        assert (thread["name"], thread["id"], thread["complete"]) == (name, own["id"], True)
        check_lines(any_scenes, name, [(frame["file"], frame["line"]) for frame in thread["frames"]])


@pytest.mark.parametrize("kind", ["full", "mini", "kernel"])
def test_every_kind_of_dump_has_the_same_frames(cli, scenes, kind):
    def frames(core):
        threads = by_os_id(cli.answers(core, "clrstack -all")[0])
        # A kernel's core cannot vouch for the files of assemblies whose headers it lacks.
        names = [name for name in scenes.threads if (kind, name) != ("kernel", "precompiled")]
        return {name: [(each["sp"], each["ip"]) for each in threads[scenes.os_id(name)]["frames"]] for name in names}

    assert frames(scenes.dump(kind)) == frames(scenes.core)


def test_the_scenes_have_the_kinds_of_code_that_they_are_named_for(cli, scenes):
    (answer,) = cli.complete(scenes.core, "clrstack -all")
    methods = ["InLongLoop", "Emitted", "InCatch", "Relay.Pass"]
    osr, dynamic, handler, _ = cli.look_up(scenes.core, [int(frame_in(answer, each)["ip"], 16) - 1 for each in methods])
    assert (osr["tier"], dynamic["kind"], "funclet_start" in handler) == ("osr", "dynamic", True)
    # The clause's range is the handler's, by the method's own table.
    (info,) = cli.complete(scenes.core, f"ehinfo {handler['address']}")
    start = int(handler["funclet_start"], 16)
    assert [int(each["handler"]["start"], 16) for each in info["clauses"]] == [start]


def test_the_jit_has_signed_the_return_addresses(cli, arm64):
    scene = arm64(paths.NET11, "signed-16k")
    frames = by_os_id(cli.complete(scene.core, "clrstack -all -r")[0])[scene.threads["plain"]["os_id"]]["frames"]
    pairs = [(each, caller) for each, caller in itertools.pairwise(frames) if "Stacks." in each["method"]]
    words = {
        scene.reader.pointer(int(each["registers"]["fp"], 16) + 8): int(caller["ip"], 16) for each, caller in pairs
    }
    assert any(word != address for word, address in words.items())
    assert all(word % (1 << 47) == address for word, address in words.items())


def test_bt_shows_every_managed_frame_with_its_line(cli, debugger, any_scenes):
    threads = check_backtraces(cli, debugger, any_scenes, any_scenes.core)
    for name, own in any_scenes.threads.items():
        check_lines(any_scenes, name, [(each.file, each.line) for each in threads[own["os_id"]] if each.is_managed])


def test_variables_have_the_values_that_the_program_gave_them(front_end, scenes):
    (answer,) = front_end.complete(scenes.core, "clrstack -all -a -r")
    frame = frame_in(answer, ".Hold(")
    values = {each["name"]: each["value"] for each in frame["parameters"] + frame["locals"]}
    expected = {"number": "-7", "text": 'höl"d 😀', "ratio": "2.5", "flag": "true", "letter": "x", "day": "5"}
    expected |= {"big": str(1 << 40), "half": "-0.5", "small": "200", "none": "null"}
    assert {name: values[name] for name in expected} == expected
    guid = next(each for each in frame["locals"] if each["name"] == "id")
    assert scenes.reader.read(int(guid["address"], 16), 16) == bytes([1, 0, 0, 0, 2, 0, 3, 0, *range(4, 12)])
    frame = frame_in(answer, ".Optimized(")
    kept, dropped = frame["parameters"]
    assert (kept["value"], frame["registers"][kept["register"]], dropped["state"]) == ("3", "0x3", "optimized-away")
    assert {"sp", "fp", "pc"} < set(frame["registers"]) <= {"sp", "fp", "pc", *(f"x{n}" for n in range(19, 29))}


def test_the_newest_frame_has_all_registers(cli, gdb, arm64, version):
    scene = arm64(version, "hijacked")
    select = f"setthread -t {scene.spinner}"
    frame = cli.complete(scene.dump("spinning"), select, "clrstack -p -r")[1]["threads"][0]["frames"][0]
    assert [(each["register"][0], each["value"]) for each in frame["parameters"]] == [("v", "1.5"), ("v", "-2.25")]
    listing = gdb.launched(scene.dump("spinning"), [f"clr {select}", "info registers"], scene.search).stdout
    theirs = dict(re.findall(r"^(x\d+|sp|pc) +(0x\w+)", listing, re.MULTILINE))
    assert frame["registers"] == {{"x29": "fp", "x30": "lr"}.get(name, name): value for name, value in theirs.items()}


def test_threads_equal_their_own_reports(front_end, scenes):
    everyone, throwing, grouped = front_end.complete(
        scenes.core, "clrthreads", "clrthreads -managedexception", "pstacks"
    )
    threads = by_os_id(everyone)
    for name, own in scenes.threads.items():
        thread = threads[own["os_id"]]
        assert (thread["name"], thread["id"], thread["background"]) == (name, own["id"], own["background"])
        assert (thread["status"], thread["gc_mode"]) == ("waiting", "preemptive")
    assert {thread["name"] for thread in throwing["threads"]} == IN_HANDLERS
    assert grouped["groups"][0]["threads"] == [scenes.os_id(name) for name in ("plain", "twin", "näme\x1b[31m")]


def test_exceptions_equal_the_debuggees_own_view(front_end, scenes):
    samples = scenes.exceptions.values()
    answers = front_end.complete(scenes.core, *(f"pe {scenes.handle_target(own['handle']):x}" for own in samples))
    for sample, answer in zip(samples, answers, strict=True):
        for (own, _), ours in zip(test_exceptions.flattened(sample), answer["exceptions"], strict=True):
            assert (int(ours["address"], 16), ours["type"]) == (scenes.handle_target(own["handle"]), own["type"])
            assert [(each["file"], each["line"] or 0) for each in ours["frames"]] == [
                (each["file"], each["line"]) for each in own["frames"]
            ]


def test_a_hijacked_return_address_is_put_back(cli, debugger, arm64, version):
    scene = arm64(version, "hijacked")
    (blocker,) = (
        each for each in cli.complete(scene.core, "clrstack -all")[0]["threads"] if each["name"] == "HoldUpTheCollector"
    )
    methods = [frame["method"] for frame in blocker["frames"]]
    assert methods[:2] == ["Stacks.Workouts.BlockOnceHijacked()", "Stacks.Workouts.HoldUpTheCollector()"]
    assert methods[-1].startswith("System.Threading.Thread.StartCallback")
    check_backtraces(cli, debugger, scene, scene.core)


@pytest.mark.parametrize("how", test_crashes.WAYS)
def test_the_cause_of_a_crash_is_the_one_that_the_runtime_printed(cli, arm64, version, how):
    kind, printed, blamed = test_crashes.WAYS[how]
    scene = arm64(version, f"crash-{how}")
    answer, stack = cli.complete(scene.core, "clrcrash", "clrstack -f -c 40")
    assert (answer["kind"], answer["thread"]["os_id"]) == (kind, scene.victim)
    assert stack["threads"][0]["os_id"] == scene.victim
    assert source_line("Failures.cs", blamed)[1] in [each["line"] for each in answer["thread"]["frames"]]
    assert re.search(printed, scene.stderr)
    assert re.search(printed, cli.run(scene.core, "clrcrash").stdout)
    if how == "native":
        assert (answer["signal"], answer["fault_address"]) == ("SIGSEGV", "0x8")
        assert answer["thread"]["frames"][0]["module"] == "libc.so.6"


def test_an_overflow_is_as_deep_as_the_runtime_counted(cli, arm64, version):
    scene = arm64(version, "crash-overflow")
    text = cli.run(scene.core, "clrstack").stdout
    ours = int(re.search(r"more times \((\d+) frames\)", text)[1]) + len(re.findall(r"Failures\.(Even|Odd)", text))
    repeats = int(re.search(r"Repeated (\d+) times", scene.stderr)[1])
    assert ours == 2 * repeats + len(re.findall(r"Failures\.(Even|Odd)", scene.stderr)) - 2 > 100000


@pytest.mark.parametrize("how", ["null", "native"])
def test_bt_goes_through_the_handlers_of_a_fault(cli, debugger, arm64, version, how):
    scene = arm64(version, f"crash-{how}")
    if how == "native" and "lldb version 14." in front_ends.run([debugger.program, "--version"]).stdout:
        # It cannot leave an interrupted function that has no frame.
        fault = cli.complete(scene.core, "clrcrash")[0]["thread"]["frames"][0]
        assert all_backtraces(debugger, scene, scene.core)[scene.victim][-1].pc == int(fault["ip"], 16)
        return
    frames = check_backtraces(cli, debugger, scene, scene.core)[scene.victim]
    assert source_line("Failures.cs", test_crashes.WAYS[how][2])[1] in [each.line for each in frames]


def test_a_signal_frame_that_leads_back_to_its_own_callee(cli, scenes):
    """A method's first instruction and a signal frame make a cycle in which no step alone looks wrong."""
    stack, regions = cli.complete(scenes.heap, "clrstack -f", "clrmaps -kind native-image")
    frames = stack["threads"][0]["frames"]
    newest, native = frames[:2]
    assert native["symbol"] == "SystemNative_Read"
    above = int(next(each for each in frames if each["kind"] == "managed")["sp"], 16)
    main = next(each for each in frames if "Program.Main" in (each["method"] or ""))
    vdso = int(next(each for each in regions["regions"] if each["name"] == "[vdso]")["start"], 16)

    editor = CoreEditor(scenes.heap, scenes.heap.with_name("cycle.core"))
    sp = int(native["sp"], 16)
    fp_lr_sp_pc = struct.pack("<4Q", sp, int(native["ip"], 16), sp, int(main["ip"], 16) - main["offset"])
    with open(editor.path, "r+b") as file:
        sp_pc = struct.pack("<2Q", int(newest["sp"], 16), int(newest["ip"], 16))
        file.seek(file.read(1 << 20).index(sp_pc) - 16)
        file.write(fp_lr_sp_pc)
    sigreturn = bytes.fromhex("681180d2 010000d4")
    editor.set_pointer(sp + 8, vdso + editor.read(vdso, 4096).index(sigreturn))
    saved_fp = 312 + 29 * 8
    editor.write(above + saved_fp, fp_lr_sp_pc)
    (answer,) = cli.answers(editor.path, "clrstack -f")
    editor.path.unlink()
    assert not answer["complete"]
    assert 1000 < len(answer["threads"][0]["frames"]) < 10000
